# SPDX-License-Identifier: GPL-2.0-or-later
"""Half an hour of checked traffic, under faults that are chosen at random."""

import random
import re
import time

import pytest
from endless import Traffic, between_pfs
from memory import heap_kib

SECONDS = 30 * 60
SLACK_KIB = 2048
# A reliable connection must hide each of these. A count leaves it retries.
FAULTS = (
    "drop type=rc rate={rate}% count=5 dir={way}",
    "corrupt type=rc rate={rate}% count=5 dir={way}",
    "duplicate type=rc rate={rate}% dir={way}",
    "reorder type=rc rate={rate}% by={rate} count=5 dir={way}",
    "delay type=rc rate={rate}% time={rate}ms count=5 dir={way}",
    "rnr rate={rate}0% count=20",
    "delay-command time={rate}ms rate=50%",
)
# Objects come and go beside the traffic, and half of these runs meet an error.
VICTIM = "hca-check --transport uc --rounds 1 --max-size 1000"


def slab_kib(node):
    return int(re.search(r"SUnreclaim: +(\d+)",
                         node.run("cat /proc/meminfo"))[1])


def strike(dice, node):
    """Returns whether the victim is to fail."""
    rules = [f"{fault} seed={dice.randrange(1 << 30)}".format(
        rate=dice.randint(1, 5), way=dice.choice(("in", "out")))
        for fault in dice.sample(FAULTS, 2)]
    doomed = dice.random() < 0.5
    node.inject(";".join(
        rules + ["fail-work type=uc status=loc-prot-err nth=3"] * doomed))
    return doomed


@pytest.mark.full
def test_soak(cluster):
    seed = random.randrange(1 << 30)
    print("seed", seed)
    dice = random.Random(seed)
    traffic = Traffic(between_pfs(cluster),
                      options="--ops all --qps 4 --max-size 200000")
    samples, hits, end = [], 0, time.monotonic() + SECONDS
    while time.monotonic() < end:
        node = dice.choice(cluster.nodes)
        doomed = strike(dice, node)
        assert node.attempt(VICTIM).status == doomed
        traffic.await_progress()
        hits += sum(fault["hits"] for fault in node.show("faults"))
        node.clear_faults()
        samples.append([measure(node) for measure in (heap_kib, slab_kib)
                        for node in cluster])
    traffic.finish()

    # The first quarter is for caches to fill.
    quarter = len(samples) // 4
    growth = [min(kibs[-quarter:]) - min(kibs[quarter:2 * quarter])
              for kibs in zip(*samples)]
    print(f"{len(samples)} sets of faults, {hits} hits; heaps and slabs grew "
          f"by {growth} KiB; {traffic.jobs[0].output.splitlines()[-1]}")
    assert hits > len(samples)
    assert max(growth) < SLACK_KIB
