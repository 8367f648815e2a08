# SPDX-License-Identifier: GPL-2.0-or-later
"""Raw packet QPs, flow rules and RSS, as programs use them."""

import re

import pytest
from protocols import guests
from scenarios import NEED_ETHERNET, run_scenario

pytestmark = guests(link="roce", vfs="2")

PINGS = 5


@pytest.mark.parametrize("name", NEED_ETHERNET)
def test_raw_scenario(cluster, name):
    run_scenario(cluster[0], name)


def test_tcpdump_sniffs_roce(cluster):
    """libpcap captures from an RDMA device with a sniffer rule."""
    node1, node2 = cluster
    sniffer = node1.start(
        f"tcpdump -i hca_0 -n -l -A -c {2 * PINGS} "
        "'udp dst port 4791 and greater 1000' 2>&1")
    sniffer.wait_for_output("listening on")
    cluster.pair(f"ibv_rc_pingpong -g 3 -s 1000 -n {PINGS}",
                 f"ibv_rc_pingpong -g 3 -s 1000 -n {PINGS} node1")
    seen = sniffer.wait()
    for source in 1, 2:
        assert len(re.findall(rf"IP 10\.11\.1\.{source}\.\d+ >", seen)) == PINGS
    assert "{" * 1000 in seen


def test_raw_ethernet_latency(cluster):
    """Each frame is answered, so it ends only if all of them arrive."""
    macs = [node.run("cat /sys/class/net/eth0/address").strip()
            for node in cluster]
    command = "raw_ethernet_lat -F -n 100 -s 512"
    server = cluster[0].start(
        f"stdbuf -oL {command} --server -B {macs[0]} -E {macs[1]}")
    server.wait_for_output("#bytes")
    report = cluster[1].run(f"{command} --client -B {macs[1]} -E {macs[0]}")
    server.wait()
    assert re.search(r"^ *512 +100 ", report, re.MULTILINE)
    cluster[1].run("ping -c 1 -W 30 node1")
