# SPDX-License-Identifier: GPL-2.0-or-later
"""Each kind of QP and of memory, at sizes that nothing was tuned for."""

from collections.abc import Sequence
from dataclasses import replace

from ... import host
from ...run.cluster import Cluster
from .guests import Effort, Pair, booted, figures, perftest
from .results import Results
from .speed import MIB_PER_SECOND, TWO

SETUP = "features"
MODELS = ("native", "cx4")
SMALL, LARGE = 1500, 300001
PLAIN = "RC"
# The options of ib_send_bw, its sizes, and the models that have the feature.
FEATURES: dict[str, tuple[Sequence[str], Sequence[int], Sequence[str]]] = {
    PLAIN: ((), (SMALL, LARGE), MODELS),
    "UC": (("--connection=UC",), (LARGE,), MODELS),
    "UD": (("--connection=UD",), (SMALL,), MODELS),
    "XRC": (("--connection=XRC",), (SMALL, LARGE), MODELS),
    "DC": (("--connection=DC",), (SMALL, LARGE), ("cx4",)),
    "SRQ": (("--use-srq",), (SMALL, LARGE), MODELS),
    "paging": (("--odp",), (SMALL, LARGE), MODELS),
}
CONNECTIONS = (100, 1000)
CONNECT = """
if [ "$HCA_NODE" = 1 ]; then
    cmtime -c "$1" &
    until ss -ltn | grep -q :7471; do sleep 0.05; done
    hca-barrier
    wait $!
else
    hca-barrier
    cmtime -c "$1" -s node1
fi
"""
RAW_FRAME = 1400
RAW = """
[ "$HCA_NODE" = 2 ] || exit 0
mac=/sys/class/net/eth0/address
raw_ethernet_bw --CPU-freq --noPeak --client --size="$1" --iters="$2" \
    --source_mac="$(cat $mac)" --dest_mac="$(hca-on node1 cat $mac)"
"""


def name_of(feature: str, size: int, model: str) -> str:
    return f"{feature}, {size} B, {model}"


def _sends(cluster: Cluster, model: str, effort: Effort,
           results: Results) -> None:
    for feature, (options, sizes, models) in FEATURES.items():
        for size in sizes if model in models else ():
            columns = perftest(cluster, "ib_send_bw", size,
                               effort.of(2e9 / (size + 32768)), options)
            results.add(SETUP, name_of(feature, size, model), "MiB/s",
                        columns[MIB_PER_SECOND])


def _connections(cluster: Cluster, model: str, results: Results) -> None:
    for number in CONNECTIONS:
        each, = figures(Pair(cluster, CONNECT, number).wait(),
                        r"^full connect\s+(\d+)")
        results.add(SETUP, f"connections/{number}, {model}", "us each", each)


def _raw_packets(cluster: Cluster, model: str, effort: Effort,
                 results: Results) -> None:
    rate, = figures(Pair(cluster, RAW, RAW_FRAME, effort.of(100000)).wait(),
                    rf"^ *{RAW_FRAME}\s+\d+\s+\S+\s+(\S+)")
    results.add(SETUP, name_of("raw packets", RAW_FRAME, model), "MiB/s", rate)


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring the kinds of QP and of memory")
    for model in MODELS:
        options = replace(TWO, models=(model,))
        with booted(options) as cluster:
            for _ in range(effort.repeats):
                _sends(cluster, model, effort, results)
                _connections(cluster, model, results)
        with booted(replace(options, link="roce")) as cluster:
            for _ in range(effort.repeats):
                _raw_packets(cluster, model, effort, results)
