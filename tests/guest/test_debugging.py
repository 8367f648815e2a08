# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug kernel's findings fail a run; its harmless overlaps do not."""

import pytest
from debugging import without_harmless_overlaps, without_the_kernels_own
from harness import KERNEL_WARNING
from hcavm.run.kernel_watch import warnings_in
from launcher import run_vm

OVERLAP = "WARNING: CPU: 0 PID: 9 at debug.c:601 add_dma_entry+0x3/0x5"
OTHER = "WARNING: CPU: 1 PID: 8 at cq.c:20 hca_destroy_cq+0x3/0x5 [hca]"
STACK = "Call Trace:"
MAP = " dma_map_page_attrs+0x6/0xe"
GUESS = " ? hca_pin+0x6/0x6 [hca]"
CORE = " ib_umem_get+0x5/0x8 [ib_uverbs]"
PIN = " hca_pin+0x1/0x6 [hca]"
PAGING = " hca_tree_map+0x1/0x6 [hca]"
OURS = " post_buffers.isra.0+0x1/0x6 [hca]"
EXT4 = "WARNING: CPU: 0 PID: 7 at inode.c:3586 ext4_dirty_folio+0x2/0x4 [ext4]"
UNMAP = " ib_umem_odp_unmap_dma_pages+0x1/0x2 [ib_uverbs]"
END = "---[ end trace 0000000000000000 ]---"
CONSOLES = {
    "registered-twice": ([OVERLAP, STACK, MAP, GUESS, CORE, PIN], False),
    "paging": ([OVERLAP, STACK, MAP, PAGING], False),
    "two-cpus": ([OVERLAP, OVERLAP, STACK, MAP, CORE, STACK, MAP, CORE],
                 False),
    "our-buffer": ([OVERLAP, STACK, MAP, GUESS, OURS], True),
    "ours-beside-one": ([OVERLAP, OVERLAP, STACK, MAP, CORE, STACK, MAP, OURS],
                        True),
    "warning-inside-one": ([OVERLAP, OTHER, STACK, MAP, CORE], True),
    "stack-inside-one": ([OVERLAP, STACK, STACK, MAP, CORE], True),
    "soft-lockup": (["watchdog: BUG: soft lockup - CPU#1 stuck for 56s!"],
                    True),
    "hard-lockup": (["watchdog: Watchdog detected hard LOCKUP on cpu 1"],
                    True),
    "rcu-stall": (["rcu: INFO: rcu_sched detected stalls on CPUs/tasks:"],
                  True),
}


def sifted(lines):
    return without_harmless_overlaps(
        "".join(f"[    1.000000] {line}\r\n" for line in lines))


@pytest.mark.parametrize("lines, finding", CONSOLES.values(), ids=CONSOLES)
def test_overlap_is_judged_wherever_a_test_ends(lines, finding):
    whole = sifted(lines)
    assert bool(KERNEL_WARNING.search(whole)) == finding
    for end in range(len(lines)):
        assert whole.startswith(sifted(lines[:end]))


@pytest.mark.parametrize("lines, finding", [
    ([EXT4, STACK, UNMAP, END], False),
    ([EXT4, STACK, OURS, END], True),
    ([EXT4, STACK, OURS, END, OVERLAP, STACK, UNMAP, END], True),
    ([EXT4, OTHER, STACK, UNMAP, END], True)],
    ids=["core", "ours", "ours-before-the-core", "warning-inside"])
def test_only_the_core_may_dirty_an_unlocked_page(lines, finding):
    left = without_the_kernels_own(sifted(lines))
    assert bool(KERNEL_WARNING.search(left)) == finding


@pytest.mark.parametrize("name", ["soft-lockup", "hard-lockup", "rcu-stall",
                                  "warning-inside-one"])
def test_launcher_finds_one_warning(name):
    assert len(warnings_in([OVERLAP, *CONSOLES[name][0]])) == 1


@pytest.mark.full
@pytest.mark.parametrize("command, options, status", [
    ("hca-check --rounds 1 --max-size 100", (), 0),
    ("echo '<2>BUG: KASAN: on purpose' >/dev/kmsg", (), 123),
    ("echo '<2>BUG: KASAN: on purpose' >/dev/kmsg",
     ("--strict-ignore", "kernel-warning"), 0)])
def test_report_fails_the_run(no_cluster, command, options, status):
    done = run_vm("--debug-kernel", *options, "--", "sh", "-c", command)
    assert done.returncode == status, done.stderr
    assert ("kernel-warning: BUG: KASAN" in done.stderr) == bool(status)
