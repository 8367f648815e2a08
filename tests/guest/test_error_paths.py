# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver under bad requests, and under commands that fail."""

import itertools
import re

import pytest
from functions import DRIVER, PF
from scenarios import await_objects

pytestmark = pytest.mark.cluster(nodes=1)

CHECK = "hca-check --rounds 1 --max-size 100"
PROGRAMS = {
    f"{CHECK} --ops all --srq": (
        "alloc-doorbell", "alloc-pd", "create-cq", "create-srq", "create-qp",
        "modify-qp", "create-key"),
    f"{CHECK} --transport xrc": ("alloc-xrcd", "create-srq", "create-qp"),
    f"{CHECK} --transport ud --multicast": ("attach-multicast",),
    f"{CHECK} --paging implicit": ("create-key",),
}


def failing_in_turn(node, command, selector=""):
    """Runs it again and again, each time with a later command failing."""
    for nth in itertools.count(1):
        node.inject(f"fail-command {selector} nth={nth}")
        job = node.attempt(command)
        fault, = node.show("faults")
        node.clear_faults()
        if not fault["hits"]:
            assert nth > 1 and job.status == 0, str(job)
            return
        yield job


def test_bad_data_of_an_unprivileged_user(cluster):
    node, = cluster
    before = node.device_property("objects")
    output = node.run("hca-abi")
    counts = re.findall(r"(\d+) of \d+ refused", output)
    assert len(counts) == 11 and "0" not in counts, output
    await_objects(node, before)
    node.run(CHECK)


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_creation_fails_in_turn(cluster, program):
    node, = cluster
    before = node.device_property("objects")
    for opcode in PROGRAMS[program]:
        for job in failing_in_turn(node, program, f"opcode={opcode}"):
            # It asks for a QP again, with less room for inline data.
            retried = opcode == "create-qp" and "ok: bytes" in job.output
            assert job.status == (0 if retried else 1), str(job)
            await_objects(node, before)


@pytest.mark.full
@pytest.mark.cluster(nodes=1, sm=False, debug_kernel=True)
def test_each_command_of_probe_fails_in_turn(cluster):
    node, = cluster
    name = PF.rpartition("/")[2]
    unbind = f"[ ! -e {PF}/driver ] || echo {name} >{DRIVER}/unbind"
    node.run(unbind)
    refusals = 0
    for job in failing_in_turn(node, f"echo {name} >{DRIVER}/bind"):
        refusals += bool(job.status)
        node.run(unbind)
        assert node.holdings() == [0, 0]
    assert refusals > 10
    cluster.vms.set_up([node.vm], "native", "link", "sm", "active")
    node.run(CHECK)
