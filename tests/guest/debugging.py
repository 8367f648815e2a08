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
# Up to the caller of the DMA API. A frame after "?" is only a guess.
OVERLAP = re.compile(r"overlapping mappings(?:(?!end trace).*\n)+?"
                     r".*\] +dma_map_\w+\+.*\n(?:.*\] +\? .*\n)*(.*)")
# The iSER target syncs a descriptor before it has mapped it.
EARLY_SYNC = re.compile(
    r"has not allocated \[device address=0x0+\](?:(?!end trace).*\n)+?"
    r".*\] +isert_create_send_desc.*")
# The RDMA core inverts two locks, between removing an adapter and fork().
CORE_INVERSION = re.compile(
    r"WARNING: possible circular(?:.*\n){4}"
    r".*disassociation_lock.*rdma_umap_open(?:.*\n)*?.*</TASK>")
# It also leaks the task that is refused a context. hca.ko holds no task.
PART_OF_TASK = re.compile(r" (copy_process|prepare_creds|sched_setaffinity)\+")


def _is_ours(caller):
    """On-demand paging maps what the program has registered."""
    return "[hca]" in caller and "hca_tree_map" not in caller


def without_the_kernels_own(console):
    """Verbs let a page be registered twice, and NVMe maps small neighbours."""
    for harmless in CORE_INVERSION, EARLY_SYNC:
        console = harmless.sub("", console)
    return OVERLAP.sub(lambda report: report[0] * _is_ours(report[1]), console)


def is_only_a_peer(options, node):
    """rxe and siw have findings of their own, and no adapter beneath them."""
    return options.debug_kernel and node.model in options.soft_models


def has_lost_lockdep(node):
    return bool(CORE_INVERSION.search(node.vm.log("console")))


def findings(cluster):
    jobs = [node.start(" && ".join(
        [DMA_IS_ON, *[LOCKDEP_IS_ON] * (not has_lost_lockdep(node)), SCAN]))
        for node in cluster if not is_only_a_peer(cluster.options, node)]
    found = []
    for job in jobs:
        leaks = [leak for leak in job.wait(check=False).split("unreferenced ")
                 if leak and not PART_OF_TASK.search(leak)]
        if leaks or job.status:
            found.append(f"{job.node.name}: {job.command}: status "
                         f"{job.status}\n{''.join(leaks)}"[:6000])
    return found
