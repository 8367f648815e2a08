# SPDX-License-Identifier: GPL-2.0-or-later
"""The checks of the debug kernel that do not speak up by themselves."""

KMEMLEAK = "/sys/kernel/debug/kmemleak"
# It reports what is 5 seconds old, and has not changed since the scan before.
SCAN = (f"echo scan >{KMEMLEAK} && sleep 5 && echo scan >{KMEMLEAK} && "
        f"cat {KMEMLEAK} && echo clear >{KMEMLEAK}")
# Both switch themselves off, after a report or when they run out of room.
STILL_ON = ("grep -q 'debug_locks: *1' /proc/lockdep_stats && "
            "grep -q N /sys/kernel/debug/dma-api/disabled")


def findings(cluster):
    jobs = [node.start(f"{STILL_ON} && {SCAN}") for node in cluster]
    return [f"the debug kernel complains: {job}"[:6000] for job in jobs
            if job.wait(check=False) or job.status]
