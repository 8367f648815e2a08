# SPDX-License-Identifier: GPL-2.0-or-later
"""Stock perftest on each set-up, and what the host itself can do."""

from collections.abc import Sequence
from dataclasses import dataclass

from ... import host
from ...build import host_tools
from ...run.cluster import Cluster
from ...run.options import Options
from .guests import Effort, booted, check_payloads, perftest
from .results import Results

MIB = 1 << 20
SIZES = [64 << shift for shift in range(0, 15, 2)]
WRITE = "write bandwidth, 1 MiB"
READ = "read bandwidth, 1 MiB"
LATENCY = "send latency, 64 B"
LATENCY_99 = "send latency, 64 B, 99th percentile"
RATE = "write rate, 64 B"
# Columns of perftest's results.
MIB_PER_SECOND = 3
MILLIONS_PER_SECOND = 4
MEDIAN = 4
PERCENTILE_99 = 7
WORST = 3


@dataclass(frozen=True)
class Setup:
    options: Options
    slowness: float = 1
    """Its runs are so many times shorter."""
    sweeps: bool = False
    latency: bool = True
    perftest: Sequence[str] = ()
    checker: Sequence[str] | None = ()
    """None for the kernel's software, which is not ours to check."""


SETUPS = {
    "native": Setup(Options(nodes=2), sweeps=True),
    "cx4": Setup(Options(nodes=2, models=("cx4",)), sweeps=True),
    "switch": Setup(Options(nodes=2, switch=True), 3),
    "roce": Setup(Options(nodes=2, link="roce")),
    "vfs": Setup(Options(nodes=2, vfs=1), perftest=("-d", "hca_1", "-x", "0"),
                 checker=("--device", "hca_1", "--grh")),
    "strict": Setup(Options(nodes=2, strict=True), latency=False),
    "rxe": Setup(Options(nodes=2, models=("rxe",)), 100, sweeps=True,
                 checker=None),
    "iwarp": Setup(Options(nodes=2, link="iwarp"), 10,
                   perftest=("--rdma_cm",)),
    "siw": Setup(Options(nodes=2, models=("siw",)), 100,
                 perftest=("--rdma_cm",), checker=None),
}


def measure_host(results: Results) -> None:
    for line in host.run(host_tools.limits()).splitlines():
        name, value = line.split()
        results.add("host", name, "us" if name == "wake-up" else "MiB/s",
                    float(value))


def _headline(cluster: Cluster, name: str, effort: Effort,
              results: Results) -> None:
    setup = SETUPS[name]

    def run(program: str, size: int, iterations: int) -> list[float]:
        return perftest(cluster, program, size,
                        effort.of(iterations / setup.slowness), setup.perftest)

    for measure, program in ((WRITE, "ib_write_bw"), (READ, "ib_read_bw")):
        results.add(name, measure, "MiB/s",
                    run(program, MIB, 5000)[MIB_PER_SECOND])
    # Between two siw nodes, ib_send_lat now and then hangs.
    if setup.latency and "iwarp" not in setup.options.links:
        columns = run("ib_send_lat", 64, 50000)
        results.add(name, LATENCY, "us", columns[MEDIAN])
        results.add(name, LATENCY_99, "us", columns[PERCENTILE_99])
        results.add(name, RATE, "msg/s",
                    run("ib_write_bw", 64, 500000)[MILLIONS_PER_SECOND] * 1e6)


def _sweep(cluster: Cluster, name: str, effort: Effort,
           results: Results) -> None:
    slowness = SETUPS[name].slowness
    for size in SIZES:
        iterations = 2e9 / (size + 16384) / slowness
        columns = perftest(cluster, "ib_write_bw", size, effort.of(iterations))
        results.add(name, f"bandwidth/{size}", "MiB/s",
                    columns[MIB_PER_SECOND])
        columns = perftest(cluster, "ib_send_lat", size,
                           effort.of(iterations / 8))
        results.add(name, f"latency/{size}", "us", columns[MEDIAN])


def measure(name: str, effort: Effort, results: Results) -> None:
    setup = SETUPS[name]
    host.say(f"measuring {name}")
    with booted(setup.options) as cluster:
        for _ in range(effort.repeats):
            if name == "native":
                measure_host(results)
            _headline(cluster, name, effort, results)
        if setup.sweeps:
            _sweep(cluster, name, effort, results)
        if setup.checker is not None:
            for size in SIZES if setup.sweeps else (64, MIB):
                check_payloads(cluster, size, setup.checker)
