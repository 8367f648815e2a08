# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's examples, ping and perftest, between two nodes."""

import re

import pytest
from harness import cm_listening, eventually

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
    command = f"hca-rping -C 20 -S 1001 -a {address}"
    for output in cluster.pair(f"{command} -s", f"{command} -c",
                               ready=cm_listening()):
        assert "ok: pings=20" in output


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
    return sizes_reported(client, iterations)


def sizes_reported(client, iterations):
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
    """The server listens a second time only after telling the client to ask.

    A request that comes too early is refused, and perftest's client then
    crashes. So it is lost until the server listens, and the CM repeats it.
    """
    second = "sidr-req" if "UD" in command else "req nth=2 count=all"
    cluster[1].inject(f"drop class=cm attribute={second}")
    command += " -R -s 1001 -F -n 200"
    server = cluster[0].start(command)
    server.wait_until(cm_listening())
    client = cluster[1].start(f"{command} node1")
    eventually(lambda: cluster[1].show("faults")[0]["hits"] > 0, True)
    server.wait_until(cm_listening())
    cluster[1].clear_faults()
    assert sizes_reported(client.wait(), 200) == [1001]
    server.wait()
