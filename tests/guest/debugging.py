# SPDX-License-Identifier: GPL-2.0-or-later
"""Asks the debug kernel for its findings, and sorts out harmless ones."""

import re

KMEMLEAK = "/sys/kernel/debug/kmemleak"
# It reports what is 5 seconds old, and has not changed since the scan before.
SCAN = (f"echo scan >{KMEMLEAK} && sleep 5 && echo scan >{KMEMLEAK} && "
        f"cat {KMEMLEAK} && echo clear >{KMEMLEAK}")
# Both switch themselves off, after a report or when they run out of room.
STILL_ON = ("grep -q 'debug_locks: *1' /proc/lockdep_stats && "
            "grep -q N /sys/kernel/debug/dma-api/disabled")
# Up to the caller of the DMA API. A frame after "?" is only a guess.
OVERLAP = re.compile(r"overlapping mappings(?:(?!end trace).*\n)+?"
                     r".*\] +dma_map_\w+\+.*\n(?:.*\] +\? .*\n)*(.*)")


def without_others_overlaps(console):
    """Verbs let a page be registered twice, and NVMe maps small neighbours."""
    return OVERLAP.sub(lambda report: report[0] * ("[hca]" in report[1]),
                       console)


def findings(cluster):
    jobs = [node.start(f"{STILL_ON} && {SCAN}") for node in cluster]
    return [f"the debug kernel complains: {job}"[:6000] for job in jobs
            if job.wait(check=False) or job.status]
