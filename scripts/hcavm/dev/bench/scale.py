# SPDX-License-Identifier: GPL-2.0-or-later
"""Many objects, long transfers and idleness."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ... import host
from ...errors import SetupError
from ...run.channel import Process
from ...run.cluster import Cluster
from ...run.machine import DEVICE_ID
from ...run.node import Node
from ...run.options import Options
from .guests import RUN_TIMEOUT, Effort, booted, perftest, start_perftest
from .results import Results
from .speed import (MEDIAN, MIB, MIB_PER_SECOND, MILLIONS_PER_SECOND,
                    PERCENTILE_99, WORST)

SETUP = "scale"
ACTIVE_QPS = 1000
IDLE_QPS = 65536
OBJECTS = (1000, 100000)
MEBIBYTES = (100, 8192)
IDLE_SECONDS = 10
PSNS = 1 << 24
# Four are in flight on each QP, so that perftest itself takes turns.
MANY = (f"--qp={ACTIVE_QPS}", "--tx-depth=4")
MESSAGE = 65536


class Grower:
    """hca-scale, which holds its objects until it is closed."""

    def __init__(self, cluster: Cluster, kind: str) -> None:
        self._cluster = cluster
        self._run = Process(cluster.nodes[1].port, ["hca-scale", kind])

    def microseconds_each(self, number: int) -> float:
        self._run.output.clear()
        self._run.write(f"{number}\n".encode())
        self._cluster.wait(lambda: self._run.status is not None
                           or self._run.output.endswith(b"\n"), RUN_TIMEOUT)
        answer = re.fullmatch(rb"\d+ (\S+)\n", self._run.output)
        if not answer:
            raise SetupError(f"hca-scale failed: {self._run.output.decode()}")
        return float(answer[1]) * 1e6 / number

    def close(self) -> None:
        self._run.close_input()
        self._cluster.wait(lambda: self._run.status is not None, RUN_TIMEOUT)


def _one_active_qp(cluster: Cluster, effort: Effort, results: Results,
                   company: str) -> None:
    for _ in range(effort.repeats):
        results.add(SETUP, f"latency, {company}", "us", perftest(
            cluster, "ib_send_lat", 64, effort.of(50000))[MEDIAN])
        results.add(SETUP, f"rate, {company}", "msg/s", 1e6 * perftest(
            cluster, "ib_write_bw", 64, effort.of(500000))[
                MILLIONS_PER_SECOND])


def _many_objects(cluster: Cluster, effort: Effort, results: Results) -> None:
    node = cluster.nodes[1]
    few, many = OBJECTS
    _one_active_qp(cluster, effort, results, "alone")
    before = node.heap_bytes()
    qps = Grower(cluster, "qps")
    results.add(SETUP, f"qps/{few}", "us each", qps.microseconds_each(few))
    qps.microseconds_each(IDLE_QPS)
    results.add(SETUP, "memory of an idle QP", "B",
                (node.heap_bytes() - before) / IDLE_QPS)
    _one_active_qp(cluster, effort, results, "among idle QPs")
    results.add(SETUP, f"qps/{many}", "us each", qps.microseconds_each(many))
    qps.close()
    for kind, numbers in (("regions", OBJECTS), ("mebibytes", MEBIBYTES)):
        grower = Grower(cluster, kind)
        for number in numbers:
            results.add(SETUP, f"{kind}/{number}", "us each",
                        grower.microseconds_each(number))
        grower.close()


def _received(node: Node) -> dict[int, int]:
    rows = node.qmp("qom-get", path=DEVICE_ID, property="show-qps")["rows"]
    return {row["qp"]: row["recv-psn"] for row in rows
            if row["type"] == "rc" and "recv-psn" in row}


@contextmanager
def _endless(cluster: Cluster, program: str, size: int,
             *options: str) -> Iterator[None]:
    """Yields once the last QP has been reached."""
    server = cluster.nodes[0]
    pair = start_perftest(cluster, program, size, 10000000, options, 18516)
    first: dict[int, int] = {}
    while not any(first.get(qp, psn) != psn
                  for qp, psn in list(_received(server).items())[-1:]):
        first = _received(server)
        if cluster.wait(lambda: pair.ended, 0.5):
            pair.wait()
    yield
    if pair.ended:
        raise SetupError(f"{program} ended early:\n{pair.wait()}")
    pair.kill()
    while _received(server):
        time.sleep(0.1)


def _active_qps(cluster: Cluster, effort: Effort, results: Results) -> None:
    for _ in range(effort.repeats):
        results.add(SETUP, "one active QP", "MiB/s", perftest(
            cluster, "ib_write_bw", MESSAGE, effort.of(100000))[
                MIB_PER_SECOND])
        results.add(SETUP, "many active QPs", "MiB/s", perftest(
            cluster, "ib_write_bw", MESSAGE, effort.of(100), MANY)[
                MIB_PER_SECOND])
    with _endless(cluster, "ib_write_bw", MESSAGE, *MANY):
        before = _received(cluster.nodes[0])
        time.sleep(2)
        shares = [(psn - before[qp]) % PSNS
                  for qp, psn in _received(cluster.nodes[0]).items()]
    results.add(SETUP, "least share of the greatest", "%",
                100 * min(shares) / max(shares))


def _long_transfers(cluster: Cluster, results: Results) -> None:
    # It sleeps between its messages, and leaves the guest's CPU to the pings.
    with _endless(cluster, "ib_read_bw", 1024 * MIB, "--events",
                  "--tx-depth=2"):
        columns = perftest(cluster, "ib_send_lat", 64, 2000)
        results.add(SETUP, "send behind 1 GiB, 99th percentile", "ms",
                    columns[PERCENTILE_99] / 1000)
        results.add(SETUP, "send behind 1 GiB, worst", "ms",
                    columns[WORST] / 1000)
        waits = []
        for node in cluster.nodes * 500:
            start = time.perf_counter()
            node.qmp("query-status")
            waits.append((time.perf_counter() - start) * 1000)
    waits.sort()
    results.add(SETUP, "monitor behind 1 GiB, 99th percentile", "ms",
                waits[len(waits) * 99 // 100])
    results.add(SETUP, "monitor behind 1 GiB, worst", "ms", waits[-1])


def _cpu_seconds(pid: int, vcpus: set[int]) -> float:
    """Of all threads but the vCPUs'."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in tasks if int(task.name) not in vcpus) / 1e9


def _percent_of_a_core(node: Node, *others: int) -> list[float]:
    vcpus = {cpu["thread-id"] for cpu in node.qmp("query-cpus-fast")}
    pids = (node.pid, *others)
    before = [_cpu_seconds(pid, vcpus) for pid in pids]
    time.sleep(IDLE_SECONDS)
    return [100 / IDLE_SECONDS * (_cpu_seconds(pid, vcpus) - earlier)
            for pid, earlier in zip(pids, before)]


def _idleness(results: Results) -> None:
    with booted(Options(nodes=2, switch=True)) as cluster:
        process = cluster.switches[0].process
        assert process
        qemu, switch = _percent_of_a_core(cluster.nodes[1], process.pid)
    # The main thread also serves the guest's timers.
    with booted(Options(nodes=2, models=("rxe",))) as cluster:
        bare, = _percent_of_a_core(cluster.nodes[1])
    for name, percent in (("idle QEMU", qemu),
                          ("idle QEMU without an adapter", bare),
                          ("idle adapter", max(qemu - bare, 0)),
                          ("idle switch", switch)):
        results.add(SETUP, name, "% of a core", percent)


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring scale")
    with booted(Options(nodes=2, memory=4096)) as cluster:
        _active_qps(cluster, effort, results)
        _long_transfers(cluster, results)
        _many_objects(cluster, effort, results)
    _idleness(results)
