# SPDX-License-Identifier: GPL-2.0-or-later
"""Two nodes, and programs that run between them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...errors import SetupError
from ...run.channel import Process
from ...run.cluster import Cluster
from ...run.options import Options

RUN_TIMEOUT = 900
FEWEST_ITERATIONS = 5
ATTEMPTS = 3
# The client waits until the server listens on its port, of TCP or the CM.
PERFTEST = """
port=$1
shift
if [ "$HCA_NODE" = 1 ]; then
    "$@" --port=$port &
    until grep -qs ":$(printf %04X $port) 0*:0000 0A" /proc/net/tcp* ||
        rdma resource show cm_id | grep -q "LISTEN.*:$port"; do
        kill -0 $! || exit
        sleep 0.05
    done
    hca-barrier
    wait $!
else
    hca-barrier
    "$@" --port=$port node1
fi
"""
CHECK = """
if [ "$HCA_NODE" = 1 ]; then end=listen; else end=connect; fi
hca-check --$end node1 --exact --ops send,write,read --rounds 2 "$@"
"""


@dataclass(frozen=True)
class Effort:
    repeats: int
    scale: float
    sweeps: bool
    """Whether to run each size, for the plots."""

    def of(self, iterations: float) -> int:
        return max(round(iterations * self.scale), FEWEST_ITERATIONS)


@contextmanager
def booted(options: Options,
           prepare: Callable[[Cluster], None] | None = None
           ) -> Iterator[Cluster]:
    cluster = Cluster(options)
    failed = False
    try:
        if prepare:
            prepare(cluster)
        cluster.boot()
        yield cluster
    except SetupError as error:
        failed = True
        raise SetupError(
            f"{error}\nthe logs are in {cluster.directory}") from None
    finally:
        cluster.stop(keep_logs=failed)


def set_running(cluster: Cluster, running: bool) -> None:
    """A cluster that is stopped takes no CPU from the one that is measured."""
    for node in cluster.nodes:
        node.qmp("cont" if running else "stop")


@contextmanager
def in_its_turn(cluster: Cluster) -> Iterator[None]:
    set_running(cluster, True)
    yield
    set_running(cluster, False)


class Pair:
    """A script that runs on all nodes."""

    def __init__(self, cluster: Cluster, script: str, *words: object) -> None:
        self.cluster = cluster
        self.words = [str(word) for word in words]
        self.runs = [Process(node.port, ["sh", "-c", script, "-", *self.words])
                     for node in cluster.nodes]
        for run in self.runs:
            run.close_input()

    @property
    def ended(self) -> bool:
        return (any(run.status for run in self.runs)
                or all(run.status == 0 for run in self.runs))

    def kill(self) -> None:
        for run in self.runs:
            run.kill()

    def wait(self) -> str:
        """Returns the last node's output."""
        self.cluster.wait(lambda: self.ended, RUN_TIMEOUT)
        outputs = [run.output.decode(errors="replace") for run in self.runs]
        if any(run.status != 0 for run in self.runs):
            raise SetupError(
                "\n".join([f"{' '.join(self.words)} failed:", *outputs]))
        return outputs[-1]


def figures(output: str, pattern: str) -> list[float]:
    """The groups of a regular expression, in what a program has printed."""
    found = re.search(pattern, output, re.MULTILINE)
    if not found:
        raise SetupError(f"no result is in this output:\n{output}")
    return [float(group) for group in found.groups()]


def start_perftest(cluster: Cluster, program: str, size: int, iterations: int,
                   options: Sequence[str] = (), port: int = 18515) -> Pair:
    # Finding the peak takes time in the square of the iterations.
    return Pair(cluster, PERFTEST, port, program, "--CPU-freq",
                f"--size={size}", f"--iters={iterations}", *options,
                *["--noPeak"] * program.endswith("_bw"))


def perftest(cluster: Cluster, program: str, size: int, iterations: int,
             options: Sequence[str] = (), port: int = 18515) -> list[float]:
    """The columns of its result."""
    for _ in range(ATTEMPTS):
        output = start_perftest(cluster, program, size, iterations, options,
                                port).wait()
        line = re.search(rf"^ *{size}\s+\d+\s.*", output, re.MULTILINE)
        columns = [float(word) for word in line[0].split()] if line else []
        if columns and 0 < columns[4] < float("inf"):
            return columns
    raise SetupError(f"{program} could not calibrate its clock: measure on a "
                     "quieter machine")


def check_payloads(cluster: Cluster, size: int,
                   options: Sequence[str]) -> None:
    Pair(cluster, CHECK, "--max-size", size, *options).wait()
