# SPDX-License-Identifier: GPL-2.0-or-later
"""The adapter as cables, peers and its driver come and go."""

import re

import pytest
from functions import PF
from harness import cm_listening, tcp_listening

PINGPONG = "ibv_rc_pingpong -n 50"


def port_file(name, port=1):
    return f"/sys/class/infiniband/*/ports/{port}/{name}"


def exchange(cluster, server, port=1):
    command = f"{PINGPONG} -i {port}"
    for output in cluster.pair(command, f"{command} {server}"):
        assert "50 iters in" in output


@pytest.fixture
def reloaded(cluster):
    """A node whose driver is loaded afresh once the test is done with it."""
    node, = cluster
    yield node
    # Without its adapter, opensm may wait for ever for a MAD's answer.
    node.wait_until("! pkill -KILL opensm")
    node.run("modprobe -r hca")
    cluster.vms.set_up([node.vm], "native", "link")


@pytest.mark.cluster(nodes=1)
def test_adapter_without_a_cable_carries_loopback_traffic(cluster):
    node, = cluster
    assert node.run(f"cat {port_file('state')}") == "4: ACTIVE\n"
    exchange(cluster, "localhost")
    rping = "hca-rping -C 20 -S 1001 -a node1"
    cluster.pair(f"{rping} -s", f"{rping} -c", ready=cm_listening())


@pytest.mark.cluster(nodes=1, sm=False)
def test_twenty_loads_leave_nothing_behind(cluster, reloaded):
    node = reloaded
    for _ in range(20):
        assert all(node.holdings())
        node.run("modprobe -r hca")
        assert node.holdings() == [0, 0]
        node.run("modprobe hca")
    cluster.vms.set_up([node.vm], "native", "link", "sm", "active")
    exchange(cluster, "localhost")


@pytest.mark.cluster(nodes=1, sm=False)
def test_driver_unloads_under_an_open_context(cluster, reloaded):
    cluster.vms.set_up([reloaded.vm], "sm", "active")
    reloaded.start(PINGPONG).wait_until(tcp_listening(18515))
    reloaded.run("rmmod hca")
    assert reloaded.holdings() == [0, 0]


@pytest.mark.cluster(nodes=1, sm=False)
def test_broken_rule_is_noticed_unless_declared(cluster):
    node = cluster[0]
    registers = node.run(f"head -c18 {PF}/resource")
    read_one_byte = {"command-line": f"xp /1bx {registers}"}
    before = node.device_property("broken-rules")

    node.qmp("human-monitor-command", **read_one_byte)
    assert cluster.complaints(set()) == ["node1: broken rule register-access"]
    node.qmp("human-monitor-command", **read_one_byte)
    assert cluster.complaints({"register-access"}) == []
    assert node.device_property("broken-rules") == before + 2


@pytest.mark.cluster(hca={"ports": "2"})
class TestTwoPorts:
    def test_guids_differ(self, cluster):
        gids = [node.run(f"cat {port_file('gids/0', port)}")
                for node in cluster for port in (1, 2)]
        assert len(set(gids)) == 4

    @pytest.mark.parametrize("port, name", [(1, "node1"), (2, "node1-port2")])
    def test_each_port_carries_traffic(self, cluster, port, name):
        assert re.search(rf"from {name} ",
                         cluster[1].run(f"ping -c1 -w200 {name}"))
        exchange(cluster, name, port)

    @pytest.mark.parametrize("victim", [1, 0], ids=["node2", "node1"])
    def test_peer_dies_and_comes_back(self, cluster, victim):
        survivor = cluster[1 - victim]
        cluster[victim].vm.kill()
        for port in (1, 2):
            survivor.wait_until(f"grep DOWN {port_file('state', port)}")

        cluster.vms.boot([cluster[victim].vm])
        cluster.vms.set_up([survivor.vm], "active")
        # The peer has a new GUID, and so a new link-layer address.
        survivor.run("ip neighbour flush all")
        cluster[1].run("ping -c1 -w200 node1")
        for port in (1, 2):
            exchange(cluster, "node1", port)
