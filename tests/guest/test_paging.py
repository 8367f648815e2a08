# SPDX-License-Identifier: GPL-2.0-or-later
"""On-demand paging between nodes. hca-verbs has the cases of one node."""

import re

import pytest
from harness import tcp_listening
from hcavm.run.migration import migrate
from protocols import guests
from test_traffic import BASIC, OPERATIONS, SENDS, operations_seen

COUNTERS = "/sys/class/infiniband/hca_0/ports/1/hw_counters"
SHORT = "--rounds 6 --max-size 300000"


def faults(node):
    node.run(f"echo 0 >{COUNTERS}/lifespan")
    return int(node.run(f"cat {COUNTERS}/num_page_faults"))


def churned(cluster, options):
    """Returns the operations found right, and what was done to the pages."""
    before = [faults(node) for node in cluster]
    outputs = cluster.pair(f"hca-check --listen node1 --churn {options}",
                           f"hca-check --connect node1 --churn {options}",
                           ready=tcp_listening(18600))
    assert all(faults(node) > count for node, count in zip(cluster, before))
    print(*outputs, sep="")
    return (set.intersection(*map(operations_seen, outputs)),
            set.intersection(*(set(re.findall(r" [1-9]\d* (\w+)", output))
                               for output in outputs)))


ALL_CHURN = {"remapped", "discarded", "evicted"}
TRAFFIC = pytest.mark.parametrize("options, expected", [
    ("--paging explicit --ops all --iova", OPERATIONS["rc"]),
    ("--paging implicit --srq --qps 4 --events", BASIC),
    ("--paging explicit --transport xrc --wr", BASIC),
    ("--paging implicit --transport ud --grh --rounds 30", SENDS),
    ("--paging explicit --transport ud --srq --rounds 30", SENDS),
], ids=lambda value: value if isinstance(value, str) else "")


@TRAFFIC
def test_traffic_under_churn(cluster, options, expected):
    assert churned(cluster, f"{SHORT} {options}") == (expected, ALL_CHURN)


def test_churn_on_a_lossy_link(cluster):
    for node in cluster:
        node.inject("drop rate=0.2% seed=5")
    options = f"{SHORT} --paging explicit --seed 4"
    assert churned(cluster, options) == (BASIC, ALL_CHURN)
    assert all(node.show("faults")[0]["hits"] for node in cluster)


@guests(link="roce", vfs="2")
@pytest.mark.parametrize("transport", ["rc", "ud"])
def test_churn_on_roce(cluster, transport):
    options = f"{SHORT} --paging implicit --ops all --transport {transport}"
    rounds = "--rounds 30" if transport == "ud" else ""
    assert churned(cluster, f"{options} {rounds}") == (OPERATIONS[transport],
                                                       ALL_CHURN)


def test_huge_pages_under_churn(cluster):
    for node in cluster:
        node.write("/proc/sys/vm/nr_hugepages", "24")
    try:
        assert churned(cluster, f"{SHORT} --paging explicit --huge-pages") == (
            BASIC, {"remapped", "discarded"})
    finally:
        for node in cluster:
            node.write("/proc/sys/vm/nr_hugepages", "0")


@pytest.mark.parametrize("tool", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])
def test_perftest(cluster, tool):
    before = [faults(node) for node in cluster]
    command = f"{tool} --odp --iters 200"
    output = cluster.pair(command, f"{command} node1")[1]
    assert re.search(r"^\s*65536\s+200\s", output, re.MULTILINE), output
    for node, count in zip(cluster, before):
        shown = re.search(r"num_page_faults (\d+)",
                          node.run("rdma statistic show link hca_0/1"))
        assert int(shown[1]) > count


@pytest.mark.cluster(nodes=1, cpus=2)
def test_churn_from_another_cpu(cluster):
    output = cluster[0].run(
        f"hca-check --paging implicit --churn --ops all {SHORT}")
    assert operations_seen(output) == OPERATIONS["rc"]


@pytest.mark.full
@TRAFFIC
def test_long_churn(cluster, options, expected):
    assert churned(cluster, f"{options} --rounds 60") == (expected, ALL_CHURN)


@pytest.mark.full
def test_migration_under_churn(cluster):
    command = "hca-check --paging implicit --churn --ops all --rounds 1000000"
    jobs = [cluster[0].start(f"{command} --listen node1")]
    jobs[0].wait_until(tcp_listening(18600))
    jobs.append(cluster[1].start(f"{command} --connect node1"))

    def await_faults():
        for node, job in zip(cluster, jobs):
            job.wait_until(f"[ $(cat {COUNTERS}/num_page_faults) "
                           f"-gt {faults(node) + 1000} ]")

    for node in cluster:
        await_faults()
        migrate(node.vm)
    await_faults()


@pytest.mark.full
@pytest.mark.cluster(nodes=1, cpus=2, iommu=True)
def test_iommu_and_a_fatal_error(cluster):
    node = cluster[0]
    command = f"hca-check --paging implicit --churn {SHORT}"
    assert operations_seen(node.run(command)) == BASIC
    job = node.start(f"{command} --rounds 1000000 --timeout 10")
    job.wait_until(f"[ $(cat {COUNTERS}/num_page_faults) "
                   f"-gt {faults(node) + 100} ]")
    node.inject("fatal")
    job.wait(check=False)
    node.wait_until('devlink health | grep "state healthy error 1 recover 1"')
    node.run("hca-setup restore")
    node.wait_until("hca-setup active")
    assert operations_seen(node.run(command)) == BASIC
    assert "fault addr" not in node.run("dmesg")
