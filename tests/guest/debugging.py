# SPDX-License-Identifier: GPL-2.0-or-later
"""Asks the debug kernel for its findings, and sorts out harmless ones."""

import re

KMEMLEAK = "/sys/kernel/debug/kmemleak"
# It reports what is 5 seconds old, and has not changed since the scan before.
SCAN = (f"echo scan >{KMEMLEAK} && sleep 5 && echo scan >{KMEMLEAK} && "
        f"cat {KMEMLEAK} && echo clear >{KMEMLEAK}")
# Both switch themselves off, after a report or when they run out of room.
LOCKDEP_IS_ON = "grep -q 'debug_locks: *1' /proc/lockdep_stats"
DMA_IS_ON = "grep -q N /sys/kernel/debug/dma-api/disabled"
DETECTORS_ARE_ON = (
    "grep -qx 1 /proc/sys/kernel/soft_watchdog && "
    "grep -qx 1 /proc/sys/kernel/nmi_watchdog && "
    "grep -qx 0 /sys/module/rcupdate/parameters/rcu_cpu_stall_suppress")
OVERLAP_OR_STACK = re.compile(r"WARNING:(?=.* add_dma_entry\+)|Call Trace:")
# A frame of hca.ko that calls the DMA API; one after "?" is only a guess.
# On-demand paging does not count, as it maps what the program has registered.
OUR_MAPPING = re.compile(r"\] +dma_map_\w+\+.*\n(?:.*\] +\? .*\n)*"
                         r".*\] +(?!hca_tree_map)\w[\w.]*\+.*\[hca\]")
# The iSER target syncs a descriptor before it has mapped it.
EARLY_SYNC = re.compile(
    r"has not allocated \[device address=0x0+\](?:(?!end trace).*\n)+?"
    r".*\] +isert_create_send_desc.*")
# The RDMA core inverts two locks, between removing an adapter and fork(). And
# at a signature's error, mlx5_ib takes one that is not safe from interrupts.
BAD_LOCKING = re.compile(
    r"WARNING: (possible circular|inconsistent lock|SOFTIRQ-safe)(.*\n){4,5}"
    r".*(disassociation_lock.*rdma_umap_open|xa_lock.* at: mlx5_ib_poll_cq)"
    r"(.*\n)*?.*</TASK>")
# The core leaks the task that is refused a context. hca.ko holds no task.
PART_OF_TASK = re.compile(r" (copy_process|prepare_creds|sched_setaffinity)\+")
# The core's paging dirties a file's page without its lock, and ext4 notices if
# it has just written that page back.
UNLOCKED_PAGE = re.compile(
    r"WARNING: .* ext4_dirty_folio\+.*\n(?:(?!.*(end trace|WARNING:)).*\n)*?"
    r".*\] +ib_umem_odp_unmap_dma_pages\+")
# mlx4_ib says this when a subnet manager answers a join after its timeout.
LATE_JOIN = re.compile(r"WARNING: Got MAD response to existing MGID")


def without_harmless_overlaps(console):
    """Verbs let a page be registered twice, and NVMe maps small neighbours.

    The reports of two CPUs mix, and a test may end in the middle of one. So
    this goes by lines: each overlap excuses one stack, wherever that begins.
    """
    stacks_excused = 0

    def excuse(mark):
        nonlocal stacks_excused
        if mark[0] == "WARNING:":
            stacks_excused += 1
        elif stacks_excused:
            stacks_excused -= 1
        else:
            return mark[0]
        return ""

    return OUR_MAPPING.sub(r"\g<0> WARNING: hca.ko mapped this",
                           OVERLAP_OR_STACK.sub(excuse, console))


def without_the_kernels_own(console):
    console = UNLOCKED_PAGE.sub("", LATE_JOIN.sub("", console))
    return EARLY_SYNC.sub("", BAD_LOCKING.sub("", console))


def is_only_a_peer(options, node):
    """rxe and siw have findings of their own, and no adapter beneath them."""
    return options.debug_kernel and node.model in options.soft_models


def has_lost_lockdep(node):
    return bool(BAD_LOCKING.search(node.vm.log("console")))


def findings(cluster):
    jobs = [node.start(" && ".join(
        [DMA_IS_ON, DETECTORS_ARE_ON,
         *[LOCKDEP_IS_ON] * (not has_lost_lockdep(node)), SCAN]))
        for node in cluster if not is_only_a_peer(cluster.options, node)]
    found = []
    for job in jobs:
        leaks = [leak for leak in job.wait(check=False).split("unreferenced ")
                 if leak and not PART_OF_TASK.search(leak)]
        if leaks or job.status:
            found.append(f"{job.node.name}: {job.command}: status "
                         f"{job.status}\n{''.join(leaks)}"[:6000])
    return found
