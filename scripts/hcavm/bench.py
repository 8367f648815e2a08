# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/bench.sh: stock perftest on each model."""

import argparse
import re
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from . import host
from .channel import Process
from .cluster import Cluster
from .errors import EXIT_SETUP, SetupError
from .options import Options

SUBJECT = "native"
RUN_TIMEOUT = 600
FEWEST_ITERATIONS = 5
# The client waits until the server listens on port 18515, of TCP or the CM.
SCRIPT = """
if [ "$HCA_NODE" = 1 ]; then
    "$@" &
    until grep -qs ':4853 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 ||
        rdma resource show cm_id | grep -q LISTEN; do
        kill -0 $! || exit
        sleep 0.1
    done
    hca-barrier
    wait $!
else
    hca-barrier
    "$@" node1
fi
"""


@dataclass(frozen=True)
class Figure:
    """A column of perftest's result line."""

    column: int
    unit: str
    factor: float = 1
    higher_is_better: bool = True


BANDWIDTH = Figure(3, "MiB/s")
RATE = Figure(4, "msg/s", factor=1e6)
MEDIAN_LATENCY = Figure(4, "us", higher_is_better=False)


@dataclass(frozen=True)
class Measure:
    name: str
    program: str
    size: int
    figure: Figure
    iterations: tuple[int, int]
    """Enough to fill a second or two, on the adapter and on the baseline."""
    target: float | None = None
    """How many times better than the baseline the adapter must be."""


@dataclass(frozen=True)
class Comparison:
    baseline: str
    options: Sequence[str]
    measures: Sequence[Measure]


WRITE = ("write bandwidth, 1 MiB", "ib_write_bw", 1 << 20, BANDWIDTH)
READ = ("read bandwidth, 1 MiB", "ib_read_bw", 1 << 20, BANDWIDTH)
LATENCY = ("send latency, 64 B", "ib_send_lat", 64, MEDIAN_LATENCY)
SMALL_WRITES = ("write rate, 64 B", "ib_write_bw", 64, RATE)

# By the adapter's link.
COMPARISONS = {
    "infiniband": Comparison("rxe", (), (
        Measure(*WRITE, (4000, 60), target=50),
        Measure(*READ, (4000, 60)),
        Measure(*LATENCY, (10000, 1000), target=10),
        Measure(*SMALL_WRITES, (200000, 10000)))),
    # Between two siw nodes, ib_send_lat now and then hangs.
    "iwarp": Comparison("siw", ("--rdma_cm",), (
        Measure(*WRITE, (2000, 100), target=5),
        Measure(*READ, (2000, 100)))),
}


def run_once(cluster: Cluster, measure: Measure, options: Sequence[str],
             iterations: int) -> float:
    command = [measure.program, "--CPU-freq", f"--size={measure.size}",
               f"--iters={iterations}", *options]
    if measure.figure.higher_is_better:
        # Finding the peak takes time in the square of the iterations.
        command.append("--noPeak")
    runs = [Process(node.port, ["sh", "-c", SCRIPT, "sh", *command])
            for node in cluster.nodes]
    for run in runs:
        run.close_input()
    cluster.wait(lambda: any(run.status for run in runs)
                 or all(run.status == 0 for run in runs), RUN_TIMEOUT)
    outputs = [run.output.decode(errors="replace") for run in runs]
    line = re.search(rf"^ *{measure.size}\s+{iterations}\s.*", outputs[-1],
                     re.MULTILINE)
    if not line or any(run.status != 0 for run in runs):
        raise SetupError("\n".join([f"{' '.join(command)} failed:", *outputs]))
    value = float(line[0].split()[measure.figure.column])
    if not 0 < value < float("inf"):
        raise SetupError(f"{measure.program} could not calibrate its clock: "
                         "measure on a quieter machine")
    return value * measure.figure.factor


def measure_model(link: str, model: str, repeats: int,
                  scale: float) -> list[list[float]]:
    """The samples of each of the link's measures, in their order."""
    comparison = COMPARISONS[link]
    cluster = Cluster(Options(nodes=2, models=(model,),
                              link=link if model == SUBJECT else None))
    samples = []
    try:
        cluster.boot()
        for measure in comparison.measures:
            host.say(f"{model}: {measure.name}")
            iterations = max(
                round(measure.iterations[model != SUBJECT] * scale),
                FEWEST_ITERATIONS)
            samples.append([
                run_once(cluster, measure, comparison.options, iterations)
                for _ in range(repeats)])
    except SetupError as error:
        raise SetupError(
            f"{error}\nthe logs are in {cluster.directory}") from None
    finally:
        cluster.stop(keep_logs=sys.exc_info()[0] is SetupError)
    return samples


def advantage(figure: Figure, subject: Sequence[float],
              baseline: Sequence[float]) -> float:
    ratio = statistics.median(subject) / statistics.median(baseline)
    return ratio if figure.higher_is_better else 1 / ratio


def summary(figure: Figure, samples: Sequence[float]) -> str:
    median = statistics.median(samples)
    spread = (max(samples) - min(samples)) / median
    return f"{median:,.1f} {figure.unit} ({spread:.0%})"


def report(link: str, subject: Sequence[Sequence[float]],
           baseline: Sequence[Sequence[float]]) -> bool:
    """Print the table; return whether every target is met."""
    comparison = COMPARISONS[link]
    rows = [("median (spread)", f"{SUBJECT} {link}", comparison.baseline,
             "better by", "target")]
    all_met = True
    for measure, ours, theirs in zip(comparison.measures, subject, baseline):
        ratio = advantage(measure.figure, ours, theirs)
        verdict = ""
        if measure.target:
            met = ratio >= measure.target
            all_met &= met
            verdict = f"{measure.target:g}x: {'met' if met else 'MISSED'}"
        rows.append((measure.name, summary(measure.figure, ours),
                     summary(measure.figure, theirs), f"{ratio:.1f}x",
                     verdict))
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    return all_met


def compare(link: str, repeats: int, scale: float) -> bool:
    subject, baseline = (measure_model(link, model, repeats, scale)
                         for model in (SUBJECT, COMPARISONS[link].baseline))
    return report(link, subject, baseline)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="bench.sh", allow_abbrev=False,
        description="Runs perftest between two guests, on the adapter and "
        "then on the kernel's software RDMA, and compares InfiniBand with "
        "Soft-RoCE and iWARP with siw. It needs two idle cores.",
        epilog="The exit status is 1 if a target is missed, and "
        f"{EXIT_SETUP} if a measurement fails.")
    parser.add_argument("--link", choices=COMPARISONS,
                        help="make only this comparison")
    parser.add_argument("--repeats", type=int, default=3, metavar="N",
                        help="runs of each measure (default 3)")
    parser.add_argument("--scale", type=float, default=1, metavar="FACTOR",
                        help="multiplies the length of each run (default 1)")
    given = parser.parse_args()
    if given.repeats < 1 or not 0 < given.scale <= 100:
        parser.error("--repeats must be at least 1, and --scale above 0 and "
                     "at most 100")
    try:
        met = [compare(link, given.repeats, given.scale)
               for link in COMPARISONS if given.link in (None, link)]
    except SetupError as error:
        host.say(str(error))
        return EXIT_SETUP
    except KeyboardInterrupt:
        return 130
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
