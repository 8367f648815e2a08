# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults between nodes, injected from inside the guests.

hca-verbs has the cases of one node, and test_recovery.py those that end in a
reset.
"""

import json
import re

import pytest
from harness import PORT, tcp_listening
from protocols import guests, statistics

ROCE = guests(link="roce", vfs="2")
on_both_links = pytest.mark.parametrize("link", [
    "infiniband", pytest.param("roce", marks=ROCE)])
PING = "ping -c 1 -W 1 node2"


@pytest.fixture
def nodes(cluster):
    cluster[0].wait_until(PING)
    yield cluster.nodes
    for node in cluster:
        node.clear_faults()
    if not cluster.hung:
        await_state(cluster, "ACTIVE")
        cluster[0].wait_until(PING)


def await_state(nodes, state):
    for node in nodes:
        node.wait_until(f"grep {state} {PORT}/state")


def watch_events(node):
    watch = node.start("stdbuf -oL ibv_asyncwatch")
    watch.wait_for_output("async event FD")
    return watch


def hits(node):
    return [fault["hits"]
            for fault in json.loads(node.run("hca-ctl faults --json"))]


@on_both_links
def test_cable_is_pulled_and_restored(nodes, link):
    watches = [watch_events(node) for node in nodes]
    nodes[0].run("hca-ctl link down --node 2 --port 1")
    for watch in watches:
        watch.wait_for_output("IBV_EVENT_PORT_ERR")
    assert (hits(nodes[0]), hits(nodes[1])) == ([], [1])
    assert nodes[0].attempt(PING).status
    nodes[1].run("hca-ctl link up")
    for watch in watches:
        watch.wait_for_output("(?s)PORT_ERR.*IBV_EVENT_PORT_ACTIVE")


def echoes_received(node):
    counters = node.run("nstat -asz IcmpInEchos")
    return int(re.search(r"IcmpInEchos\s+(\d+)", counters)[1])


@pytest.fixture
def unswept(nodes):
    """opensm resets a link on which it has lost the other end."""
    nodes[0].attempt("pkill -STOP opensm")
    yield
    nodes[0].clear_faults()
    nodes[0].attempt("pkill -CONT opensm")


@on_both_links
def test_one_way_and_silent_links(nodes, unswept, link):
    node1, node2 = nodes
    before = echoes_received(node2)
    node1.run("hca-ctl link one-way lose=in")
    assert node1.attempt(PING).status
    node2.wait_until(
        f"nstat -asz IcmpInEchos | grep -w {before + 1}")
    node1.run("hca-ctl link up && hca-ctl link silent")
    assert node1.attempt(PING).status
    assert echoes_received(node2) == before + 1
    assert "ACTIVE" in node1.run(f"cat {PORT}/state")


@pytest.mark.parametrize("link", [
    pytest.param("infiniband", marks=pytest.mark.full),
    pytest.param("roce", marks=ROCE)])
def test_slow_link(nodes, link):
    nodes[0].run("hca-ctl link slow speed=qdr width=1x")
    for node in nodes:
        node.wait_until(f"grep '^10 Gb/sec (1X QDR)' {PORT}/rate")
    nodes[0].wait_until(PING)
    nodes[0].run("hca-ctl link up")
    nodes[1].wait_until(f"grep '4X EDR' {PORT}/rate")


@ROCE
def test_roce_hides_harmed_packets(cluster, nodes):
    before = statistics(nodes[1])
    nodes[0].run("hca-ctl 'drop opcode=write nth=20;"
                 "corrupt opcode=send nth=9;"
                 "duplicate rate=5% type=rc; reorder rate=2% protocol=rdma;"
                 "delay time=1ms rate=2% dir=in type=rc'")
    cluster.pair("hca-check --listen node1", "hca-check --connect node1",
                 ready=tcp_listening(18600))
    assert all(hits(nodes[0]))
    spoiled = [name for name, value in statistics(nodes[1]).items()
               if "icrc" in name and value == before[name] + 1]
    assert spoiled


@ROCE
def test_plain_frames_are_harmed(nodes):
    def ping(rule):
        nodes[0].run(f"hca-ctl 'clear; {rule} protocol=icmp dir=in'")
        return nodes[0].attempt("ping -c 2 -i 0.2 -W 1 node2").output

    assert "100% packet loss" in ping("drop")
    assert "100% packet loss" in ping("corrupt")
    assert "DUP!" in ping("duplicate")
    assert "wrong data byte" in ping("corrupt-data seed=1")
    assert float(re.search(r"= ([\d.]+)/", ping("delay time=150ms"))[1]) > 149


def test_management_class_is_selected(nodes):
    lid = nodes[1].show("ports")[0]["lid"]
    nodes[0].run("hca-ctl drop class=perf")
    assert nodes[0].attempt(f"perfquery --timeout 100 {lid}").status
    nodes[0].run(f"smpquery nodeinfo {lid}")
    nodes[0].run("hca-ctl clear")
    nodes[0].run(f"perfquery {lid}")


def test_remote_error_is_explained_by_the_other_node(cluster, nodes):
    server = nodes[0].start("ibv_rc_pingpong --size 1000")
    server.wait_until(tcp_listening(18515))
    assert nodes[1].attempt("ibv_rc_pingpong --size 1017 node1").status
    assert ("node1 says: a message of at least 1017 bytes overran the "
            "receive's 1000 bytes by 17") in nodes[1].run("hca-ctl why")


def test_guest_reads_its_own_files_only(nodes, tmp_path):
    on_host = tmp_path / "host.faults"
    on_host.write_text("rnr\n")
    assert nodes[0].attempt(f"hca-ctl load {on_host}").status == 1
    refused = nodes[0].attempt(f"hca-ctl --run-dir {tmp_path} faults")
    assert (refused.status, "for the host" in refused.output) == (2, True)

    nodes[0].write("/tmp/rules", "rnr qp=77 node=2\n")
    nodes[0].run("cd /tmp && yes '# more than one frame' | head -5000 >>rules;"
                 "hca-ctl --node 1 load rules")
    assert (hits(nodes[0]), hits(nodes[1])) == ([], [0])


def test_long_output_reaches_the_guest(nodes):
    nodes[0].inject("rnr qp=77;" * 1000)
    assert hits(nodes[0]) == [0] * 1000
