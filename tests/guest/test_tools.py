# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's examples, ping and perftest, between two nodes."""

import re

import pytest
from harness import cm_listening

EVERY_SIZE = [1 << power for power in range(1, 24)]
UP_TO_MTU = [size for size in EVERY_SIZE if size <= 4096]


@pytest.mark.parametrize("wait", ["", "-e"], ids=["polling", "events"])
@pytest.mark.parametrize("transport", ["rc", "uc", "ud", "srq", "xsrq"])
def test_pingpong(cluster, transport, wait):
    command = f"ibv_{transport}_pingpong -n 100 {wait}"
    server, client = cluster.pair(command, f"{command} node1")
    done = "success" if transport == "xsrq" else "100 iters in"
    assert done in server and done in client


def test_rping(cluster):
    address = cluster[0].run("getent hosts node1").split()[0]
    command = f"rping -V -v -C 20 -S 1001 -a {address}"
    _, client = cluster.pair(f"{command} -s", f"{command} -c",
                             ready=cm_listening())
    assert client.count("ping data: rdma-ping-") == 20


@pytest.mark.parametrize("size", [56, 30000])
def test_ping_over_ipoib(cluster, size):
    assert " dev ib" in cluster[1].run(
        "ip route get $(getent hosts node1 | cut -d' ' -f1)")
    output = cluster[1].run(f"ping -A -c 5 -w 120 -s {size} -p a55a01 node1")
    assert re.search(r" [5-9] received|\d\d received", output)
    assert "wrong data" not in output


def perftest(cluster, command, iterations, **ready):
    """Returns the sizes for which the client reports all iterations."""
    # With -F, a failure to time the CPU on a busy host is not fatal.
    command = f"{command} -F -n {iterations}"
    _, client = cluster.pair(command, f"{command} node1", **ready)
    return [int(size) for size in
            re.findall(rf"^ *(\d+)\s+{iterations}\s", client, re.MULTILINE)]


@pytest.mark.parametrize("kind", ["bw", "lat"])
@pytest.mark.parametrize("command, sizes", [
    ("ib_send_{} -a", EVERY_SIZE),
    ("ib_write_{} -a", EVERY_SIZE),
    ("ib_read_{} -a", EVERY_SIZE),
    ("ib_send_{} -a -c UD", UP_TO_MTU),
    ("ib_atomic_{} -A FETCH_AND_ADD", [8]),
    ("ib_atomic_{} -A CMP_AND_SWAP", [8]),
], ids=lambda value: value.replace("_{}", "") if isinstance(value, str)
    else "")
def test_perftest_at_every_size(cluster, command, sizes, kind):
    assert perftest(cluster, command.format(kind), 5) == sizes


@pytest.mark.parametrize("command", [
    "ib_send_bw -c UC",
    "ib_write_bw -c UC",
    "ib_send_lat -c UC",
    "ib_send_bw -c XRC",
    "ib_write_bw -c XRC",
    "ib_read_lat -c XRC",
    "ib_send_bw --use-srq",
    "ib_send_lat --use-srq",
    "ib_send_bw -e",
    "ib_send_lat -e",
    "ib_read_bw -e",
    "ib_write_bw -b",
])
def test_perftest_variation(cluster, command):
    assert perftest(cluster, f"{command} -s 10001", 200) == [10001]


@pytest.mark.parametrize("command", [
    "ib_send_bw", "ib_send_lat", "ib_write_bw", "ib_read_bw",
    "ib_send_lat -c UD"])
def test_perftest_with_rdma_cm(cluster, command):
    def run():
        return perftest(cluster, f"{command} -R -s 1001", 200,
                        ready=cm_listening())

    try:
        sizes = run()
    except AssertionError as failure:
        # The client may ask before the server listens for the second time.
        # With UD it is told "no such service", and does not ask again.
        if "RDMA_CM_EVENT_UNREACHABLE; error: 1." not in str(failure):
            raise
        cluster.end_jobs()
        sizes = run()
    assert sizes == [1001]
