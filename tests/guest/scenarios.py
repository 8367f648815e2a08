# SPDX-License-Identifier: GPL-2.0-or-later
"""The scenarios that hca-verbs has, and how to run one."""

import re
from pathlib import Path

from harness import eventually

SCENARIOS = [
    f"{source.stem}/{name}"
    for source in sorted(Path(__file__).with_name("verbs").glob("*.c"))
    for table in re.findall(r"const Scenario \w+\[\] = {(.*?)};",
                            source.read_text(), re.DOTALL)
    for name in re.findall(r'"(.+?)"', table)]
NEED_ETHERNET = [name for name in SCENARIOS if name.startswith("raw/")]
TAGS = [name for name in SCENARIOS if name.startswith("tag/")]
NEED_CX4 = [name for name in SCENARIOS if name.startswith("card/")]
LOSS = "loss/work-is-flushed"


def run_scenario(node, name):
    """Each leaves its objects behind, for the kernel to take back."""
    before = node.device_property("objects")
    assert node.run(f"hca-verbs {name}") == f"ok {name}\n"
    await_objects(node, before)


def await_objects(node, count):
    eventually(lambda: node.device_property("objects"), count)
