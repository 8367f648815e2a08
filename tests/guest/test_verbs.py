# SPDX-License-Identifier: GPL-2.0-or-later
"""The scenarios of hca-verbs, on one node with two CPUs and no cable."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster(nodes=1, cpus=2)

SCRIBBLING = "process/scribbles-on-its-rings"
SCENARIOS = [
    f"{source.stem}/{name}"
    for source in sorted(Path(__file__).with_name("verbs").glob("*.c"))
    for table in re.findall(r"const Scenario \w+\[\] = {(.*?)};",
                            source.read_text(), re.DOTALL)
    for name in re.findall(r'"(.+?)"', table)]


def run_scenario(node, name):
    """Each leaves its objects behind, for the kernel to take back."""
    before = node.device_property("objects")
    assert node.run(f"hca-verbs {name}") == f"ok {name}\n"
    assert node.device_property("objects") == before


def test_every_scenario_has_a_test(cluster):
    assert cluster[0].run("hca-verbs --list").split() == SCENARIOS


@pytest.mark.parametrize("name", [n for n in SCENARIOS if n != SCRIBBLING])
def test_scenario(cluster, name):
    run_scenario(cluster[0], name)


@pytest.mark.breaks("ring-producer", "wqe-layout")
def test_scribbling_harms_no_other_process(cluster):
    run_scenario(cluster[0], SCRIBBLING)
