# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks of guests with several CPUs, for emulation and for KVM."""

import re

from harness import eventually
from programs import counting

OPERATIONS = {"send", "write-imm", "read", "fetch-add"}
BLUE_FLAME_WAYS = ["sse", "avx128", "avx256", "lanes"]
BLUE_FLAME_WORD = re.compile(
    r"hca_doorbell function 0 offset 0x\w*[89a-f][0-3][08] handle (\d+)")


def share_queues(node, mode, messages):
    """Twice as many threads as CPUs, on the same QPs, CQs and SRQ."""
    # A short run can end before a second CPU has had its turn.
    eventually(lambda: _cpus_in_checked_run(node, mode, messages) > 1, True)


def _cpus_in_checked_run(node, mode, messages):
    cpus = node.cluster.options.cpus
    objects = node.device_property("objects")
    with counting(node) as gained:
        output = node.run(f"hca-threads {mode} {2 * cpus} {messages}")
    print(output, gained)
    seen = {name: int(count)
            for name, count in re.findall(r"([\w-]+)=(\d+)", output)}
    assert all(seen[name] for name in OPERATIONS)
    assert sum(seen[name] for name in OPERATIONS) == messages
    assert gained["rx_atomic_requests"] == seen["fetch-add"]
    assert gained["rx_read_requests"] == seen["read"]
    if node.model == "native":  # mlx5 keeps keys for later.
        eventually(lambda: node.device_property("objects"), objects)
    return seen["cpus"]


def copy_to_blue_flame(node):
    """Each word of each vector must reach the register, in its place."""
    wide = not node.attempt("grep -qw avx512f /proc/cpuinfo").status
    ways = BLUE_FLAME_WAYS + ["avx512"] * wide
    start = len(node.vm.log("qemu"))
    node.qmp("trace-event-set-state", name="hca_doorbell", enable=True)
    try:
        output = node.run(f"hca-blueflame {' '.join(ways)}")
    finally:
        node.qmp("trace-event-set-state", name="hca_doorbell", enable=False)
    copies = dict(re.findall(r"ok (\w+): (.*)", output))
    assert list(copies) == ways
    arrived = " ".join(BLUE_FLAME_WORD.findall(node.vm.log("qemu")[start:]))
    for words in copies.values():
        assert words in arrived
