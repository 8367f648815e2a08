# SPDX-License-Identifier: GPL-2.0-or-later
"""What the adapter's own thread is for: the big lock, and a spare core."""

from ... import host
from ...run.cluster import Cluster
from ...run.machine import DEVICE_ID
from ...run.options import Options
from .guests import Effort, Pair, booted, perftest
from .results import Results
from .speed import MIB

SETUP = "threads"
MODELS = ("native", "cx4")
BIG_LOCK = "longest under the big lock"
EARLY = "posts that return before the copy"
# Each way in which a doorbell is served: streams, copies, replies, interrupts.
DOORBELLS = (("ib_write_bw", 64, 200000, ()), ("ib_write_bw", MIB, 2000, ()),
             ("ib_send_lat", 64, 20000, ()),
             ("ib_send_lat", 64, 2000, ("--events",)))
WRITES = 2000


def _longest_stretch(cluster: Cluster, effort: Effort) -> float:
    for node in cluster.nodes:
        node.qmp("qom-set", path=DEVICE_ID, property="time-big-lock",
                 value=True)
    for program, size, iterations, options in DOORBELLS:
        perftest(cluster, program, size, effort.of(iterations), options)
    return max(int(node.qmp("qom-get", path=DEVICE_ID, property="big-lock-ns"))
               for node in cluster.nodes) / 1000


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring the adapter's thread")
    writes = effort.of(WRITES)
    for model in MODELS:
        with booted(Options(nodes=2, models=(model,))) as cluster:
            for _ in range(effort.repeats):
                results.add(SETUP, f"{BIG_LOCK}, {model}", "us",
                            _longest_stretch(cluster, effort))
        with booted(Options(models=(model,))) as cluster:
            for _ in range(effort.repeats):
                early = int(Pair(cluster, 'hca-posting "$1"', writes).wait())
                results.add(SETUP, f"{EARLY}, {model}", "%",
                            100 * early / writes)
