# SPDX-License-Identifier: GPL-2.0-or-later
"""The stock mlx5 driver with paging, tags, pacing and counters.

Signatures are in test_integrity.py, and UCX's tags in test_ucx.py.
"""

import re

import cx4
import pytest
from harness import tcp_listening
from hcavm.dev.bench.offloads import COMPARISONS
from hcavm.run.migration import migrate
from programs import counting
from protocols import arranged, guests
from scenarios import NEED_CX4, TAGS
from test_cx4_traffic import gid_of
from test_paging import ALL_CHURN, SHORT
from test_traffic import BASIC, OPERATIONS, SENDS, operations_seen

SWAP = "/var/tmp/swap"


def start_churn(cluster, options):
    return [node.start(f"hca-check --{role} node1 --churn --events {SHORT} "
                       f"--gid-index {gid_of(node)} {options}")
            for node, role in zip(cluster, ("listen", "connect"))]


def churned(cluster, options):
    """Returns the operations found right, and what was done to the pages."""
    with counting(cluster[0]) as one, counting(cluster[1]) as other:
        outputs = [job.wait() for job in start_churn(cluster, options)]
    print(*outputs, one["num_page_faults"], other["num_page_faults"])
    assert one["num_page_faults"] and other["num_page_faults"]
    return (set.intersection(*map(operations_seen, outputs)),
            set.intersection(*(set(re.findall(r" [1-9]\d* (\w+)", output))
                               for output in outputs)))


@cx4.on_each_link
@pytest.mark.parametrize("options, expected", [
    ("--paging explicit --ops all", OPERATIONS["rc"]),
    ("--paging implicit --srq --qps 4", BASIC),
    pytest.param("--paging explicit --transport xrc --wr", BASIC,
                 marks=pytest.mark.full),
    pytest.param("--paging implicit --transport ud --grh --rounds 30", SENDS,
                 marks=pytest.mark.full),
], ids=lambda value: value if isinstance(value, str) else "")
def test_traffic_under_churn(cluster, kind, options, expected):
    assert churned(cluster, options) == (expected, ALL_CHURN)


def swap_space(node):
    return arranged(node, f"""
        fallocate -l 64M {SWAP}
        chmod 600 {SWAP}
        mkswap {SWAP}
        swapon {SWAP}""", f"swapoff {SWAP}; rm {SWAP}")


def swapped_out(node):
    return int(node.run("awk '/pswpout/ { print $2 }' /proc/vmstat"))


@cx4.on_each_link
def test_traffic_while_swapping(cluster, kind):
    before = [swapped_out(node) for node in cluster]
    with swap_space(cluster[0]), swap_space(cluster[1]):
        assert churned(cluster, "--paging explicit --swap")[0] == BASIC
    assert all(swapped_out(node) > pages
               for node, pages in zip(cluster, before))


@pytest.mark.full
@guests(models=("cx4",), **{"memory-faults": "off"})
@pytest.mark.parametrize("paging", ["explicit", "implicit"])
def test_older_scheme_of_faults(cluster, paging):
    assert churned(cluster, f"--paging {paging} --ops all") == (
        OPERATIONS["rc"], ALL_CHURN)


@pytest.mark.full
@cx4.INFINIBAND
def test_migration_under_churn(cluster):
    jobs = start_churn(cluster, "--paging implicit --until /tmp/enough")
    for node, job in zip(cluster, jobs):
        job.wait_until("rdma statistic show mr | grep 'page_faults [1-9]'")
        migrate(node.vm)
    cluster[0].run("touch /tmp/enough")
    assert all(operations_seen(job.wait()) == BASIC for job in jobs)
    cluster[0].run("rm /tmp/enough")


@cx4.INFINIBAND
@pytest.mark.parametrize("name", TAGS)
def test_tags(cluster, name):
    assert cluster[0].run(f"hca-verbs {name}") == f"ok {name}\n"


@cx4.INFINIBAND
@pytest.mark.parametrize("path", [path for path, *_ in COMPARISONS])
def test_timed_path_delivers_its_data(cluster, path):
    assert float(cluster[0].run(f"hca-offloads {path} 32 2")) > 0


@cx4.ROCE_WITH_NATIVE
@pytest.mark.parametrize("name", NEED_CX4)
def test_raw_packet_offloads(cluster, name):
    assert cluster[0].run(f"hca-verbs {name}") == f"ok {name}\n"


@cx4.INFINIBAND
def test_counters_of_one_qp(cluster):
    """Two programs write at once, and each one's QP has a counter set."""
    server, client = cluster
    auto = "rdma statistic qp set link mlx5_0/1 auto"
    with arranged(server, f"{auto} pid on", f"{auto} off"):
        for port, size in ((18515, 1), (18516, 2)):
            command = f"ib_write_bw -p {port} -n {size}00 --wait_destroy 600"
            server.start(command).wait_until(tcp_listening(port))
            client.start(f"{command} node1")
        server.wait_until("test $(rdma statistic qp show | grep -c "
                          "'rx_write_requests [12]00 ') = 2")
        cluster.end_jobs()
