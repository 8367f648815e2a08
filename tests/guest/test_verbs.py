# SPDX-License-Identifier: GPL-2.0-or-later
"""The scenarios of hca-verbs, on one node with two CPUs and no cable."""

import re
import time
from pathlib import Path

import pytest
from harness import BROKEN_RULE, TIMEOUT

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
    deadline = time.monotonic() + TIMEOUT
    while (left := node.device_property("objects")) != before:
        assert time.monotonic() < deadline, f"{left - before} objects leaked"
        time.sleep(0.1)


def test_every_scenario_has_a_test(cluster):
    assert cluster[0].run("hca-verbs --list").split() == SCENARIOS


@pytest.mark.parametrize("name", [n for n in SCENARIOS if n != SCRIBBLING])
def test_scenario(cluster, name):
    run_scenario(cluster[0], name)


@pytest.mark.breaks("ring-producer", "cq-consumer", "wqe-layout",
                    "doorbell-access", "doorbell-owner")
def test_scribbling_harms_no_other_process(cluster):
    run_scenario(cluster[0], SCRIBBLING)
    noticed = set(BROKEN_RULE.findall(cluster[0].vm.log("qemu")))
    assert noticed & {"ring-producer", "wqe-layout"}, "no ring was hit"
    assert "doorbell-access" in noticed


def test_vectors_are_spread_over_cpus(cluster):
    run_scenario(cluster[0], "cq/every-vector")
    lines = cluster[0].run("grep hca-comp /proc/interrupts").splitlines()
    served = [[int(count) > 0 for count in line.split()[1:3]]
              for line in lines]
    assert served == [[True, False], [False, True]], lines
