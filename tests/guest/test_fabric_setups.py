# SPDX-License-Identifier: GPL-2.0-or-later
"""Fabrics that need boots of their own: other shapes, sizes and cables."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from captures import tshark
from checker import check_traffic
from endless import Traffic, between_pfs
from fabrics import counters, fields, ibsim_examples, lid_of
from harness import PORT, GuestCluster, eventually, tcp_listening
from hcavm import host
from hcavm.build import host_tools
from hcavm.dev.topologies import fat_tree
from hcavm.run.migration import migrate
from hcavm.run.options import Options
from launcher import run_vm, wait_until

BRIEF = "--events --rounds 4 --ops all"
TWO_ON_A_SWITCH = {"switch": True, "memory": 384}


@contextmanager
def booted(prepare=None, **options):
    cluster = GuestCluster(Options(**options))
    try:
        if prepare:
            prepare(cluster)
        cluster.vms.boot()
        yield cluster
        assert not cluster.complaints(set())
    finally:
        cluster.vms.stop(keep_logs=False)


def test_ibsim_example_with_capture_and_drawing(no_cluster, tmp_path):
    """Its second adapter has a link on port 2 alone."""
    capture, picture = tmp_path / "all.pcap", tmp_path / "fabric.dot"
    done = run_vm("--topology", ibsim_examples()[0], "--memory", 384,
                  "--adapter", "Hca2", "--adapter", "Hca1",
                  "--capture", capture, "--draw", picture, "--", "sh", "-c",
                  "[ $HCA_NODE = 2 ] || ping -c 1 -W 60 node2")
    assert done.returncode == 0, done.stderr
    assert picture.read_text().count('label="Active"') == 4
    assert not tshark(capture, "_ws.malformed || !infiniband")
    assert tshark(capture, "icmp", "icmp.type") == [["8"], ["0"]]


@pytest.mark.cluster(**TWO_ON_A_SWITCH)
def test_node_dies_and_comes_back(cluster):
    node1, node2 = cluster
    node2.vm.kill()
    node1.wait_until("iblinkinfo --switches-only | grep -c LinkUp | grep -x 1")
    cluster.vms.boot([node2.vm])
    node1.wait_until("ping -c 1 -W 1 node2")
    check_traffic(node1, node2, BRIEF)


@pytest.mark.cluster(**TWO_ON_A_SWITCH)
def test_stopped_node_costs_only_its_own_packets(cluster):
    node1, node2 = cluster
    switch = re.search(r"lid (\d+)", node1.run("ibswitches"))[1]
    node1.run("ping -c 1 -W 60 node2")
    # While ports come up, the switch discards what is sent to them.
    before = counters(node1, f"{switch} 1")["PortXmitDiscards"]
    node2.qmp("stop")
    try:
        node1.run("dd if=/dev/zero bs=2000 count=2000 >/dev/udp/node2/9")
        node1.wait_until(f"perfquery -D {switch} 2 | "
                         r"grep 'HOQLifetimeLimitDiscards:\.*[1-9]'")
        assert counters(node1, f"{switch} 1")["PortXmitDiscards"] == before
    finally:
        node2.qmp("cont")
    node1.wait_until("ping -c 1 -W 1 node2")


@pytest.mark.parametrize("link", [
    pytest.param(link, marks=pytest.mark.cluster(**TWO_ON_A_SWITCH, link=link))
    for link in (None, "roce")])
def test_busy_route_needs_no_switch(cluster, link):
    """It survives a migration, and ends when its peer dies."""
    def shortcuts(node):
        maps = Path(f"/proc/{node.vm.pid}/maps").read_text()
        return maps.count("hca-cable") - 1

    node1, node2 = cluster
    switch = cluster.vms.switches[0].process
    traffic = Traffic(between_pfs(cluster), options="--max-size 300000")
    eventually(lambda: min(map(shortcuts, cluster)) >= 2, True)
    migrate(node2.vm)
    traffic.await_progress()
    eventually(lambda: min(map(shortcuts, cluster)) >= 2, True)
    switch.send_signal(signal.SIGSTOP)
    try:
        traffic.await_progress()
    finally:
        switch.send_signal(signal.SIGCONT)
    traffic.finish()

    server = node2.start("ib_write_bw -F -s 1048576 -D 600")
    server.wait_until(tcp_listening(18515))
    client = node1.start("stdbuf -oL ib_write_bw -F -s 1048576 -D 600 node2")
    client.wait_for_output("#bytes")
    eventually(lambda: shortcuts(node1) >= 2, True)
    node2.vm.kill()
    cluster.spent = True
    client.wait_for_output("Failed status 12")  # Retries exceeded.
    eventually(lambda: shortcuts(node1), 0)


@pytest.mark.full
def test_three_nodes_with_two_subnets(no_cluster):
    done = run_vm("--nodes", 3, "--memory", 384, "--hca", "ports=2", "--",
                  "sh", "-ec", "ping -c 1 -W 60 node3; "
                  "ping -c 1 -W 60 node3-port2; ibswitches -P 2")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count('"switch2"') == 3


@pytest.mark.full
def test_standby_takes_over(no_cluster):
    with booted(nodes=2, **TWO_ON_A_SWITCH) as cluster:
        node1, node2 = cluster
        node2.write("/tmp/standby.conf", "sminfo_polling_timeout 1000\n")
        node2.start("opensm --config /tmp/standby.conf")
        node1.wait_until(f"sminfo {lid_of(node2)} | grep STANDBY")
        node1.run("pkill -KILL opensm")
        node1.wait_until(f"grep -x {lid_of(node2):#x} {PORT}/sm_lid")
        node1.wait_until("sminfo | grep MASTER")
        node1.wait_until("ip neighbour flush all; ping -c 1 -W 1 node2")
        check_traffic(node1, node2, BRIEF)


@pytest.mark.full
def test_keys_lanes_and_capture_signals(no_cluster, tmp_path):
    capture = tmp_path / "all.pcap"
    with booted(nodes=2, sm=False, capture=capture,
                **TWO_ON_A_SWITCH) as cluster:
        node1, node2 = cluster
        node1.write("/tmp/opensm.conf", "qos TRUE\nlmc 1\nm_key 0x77\n"
                    "m_key_protection_level 2\nm_key_lease_period 0\n")
        node1.start("opensm --config /tmp/opensm.conf --timeout 1000")
        node2.wait_until("ping -c 1 -W 1 node1")
        assert node2.attempt("smpquery -t 50 -D nodeinfo 0,1").status
        port = fields(node2.run("smpquery -y 0x77 -D portinfo 0,1 0"))
        assert int(port["MkeyViolations"]) > 0
        cluster.pair("ib_send_lat -S 3 -n 5", "ib_send_lat -S 3 -n 5 node1")
        lanes = tshark(capture, "infiniband.lrh.sl == 3", "infiniband.lrh.vl")
        assert {int(lane, 0) for lane, in lanes} == {3}
        assert "| 0| 1| 2| 3| 4| 5| 6| 7|" in node2.run(
            "smpquery -y 0x77 -D sl2vl 0,1 1")

        def ping_is_recorded():
            before = len(tshark(capture, "icmp"))
            node2.run("ping -c 1 -W 60 node1")
            return len(tshark(capture, "icmp")) > before

        cluster.vms.switches[0].process.send_signal(signal.SIGUSR1)
        wait_until(lambda: not ping_is_recorded())
        cluster.vms.switches[0].process.send_signal(signal.SIGUSR2)
        wait_until(ping_is_recorded)


@pytest.mark.full
def test_fat_tree_is_routed(no_cluster, tmp_path):
    topology = tmp_path / "fat-tree.net"
    topology.write_text(fat_tree(648))
    with booted(nodes=2, topology=topology,
                adapters=("host0", "host647")) as cluster:
        node1, node2 = cluster
        assert node1.run("ibhosts | wc -l") == "648\n"
        node1.wait_until("iblinkinfo --switches-only | grep -c Active "
                         f"| grep -x {54 * 36}")
        tables = node1.run("dump_fts -n | grep 'valid lids dumped'")
        assert tables.split("\n")[:-1] == ["702 valid lids dumped "] * 54
        trace = node1.run(f"ibtracert {lid_of(node1)} {lid_of(node2)}")
        assert trace.count("-> switch") == 3
        check_traffic(node1, node2, BRIEF)


def cost_of_discovery(adapters, directory):
    """The switch's ports, seconds of CPU and peak KiB, from its start on."""
    topology = directory / f"{adapters}.net"
    topology.write_text(fat_tree(adapters))
    with booted(topology=topology, sm=False, cold=True) as cluster:
        found = cluster[0].run("ibnetdiscover -t 10000 | grep -c '^Ca'", 1200)
        assert int(found) == adapters
        process = Path(f"/proc/{cluster.vms.switches[0].process.pid}")
        seconds = int((process / "schedstat").read_text().split()[0]) / 1e9
        peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())
    ports = adapters + 36 * topology.read_text().count("Switch")
    print(f"{adapters} hosts, {ports} ports: {seconds:.2f} s, {peak[1]} KiB")
    return ports, seconds, int(peak[1])


@pytest.mark.full
def test_cost_grows_linearly(no_cluster, tmp_path):
    """Were it quadratic, each port would cost 15 times as much."""
    small, large = (cost_of_discovery(size, tmp_path) for size in (648, 6480))
    growth = large[0] / small[0]
    assert large[1] / small[1] < 4 * growth
    assert large[2] / small[2] < 1.2 * growth


@pytest.fixture
def processes():
    """Starts programs, which end with the test."""
    with ExitStack() as stack:
        def start(*command):
            process = stack.enter_context(subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command]))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def namespaces(processes):
    """For each of two networks, joined by a veth pair, the way into it."""
    host.install(["iproute2"])
    holders, ways = [], []
    for _ in range(2):
        # An ordinary user makes both within one user namespace.
        start = ways[0] if ways else host.as_root()
        holders.append(processes(*start, "unshare", "--net", "sleep",
                                 "infinity"))
        holder = Path(f"/proc/{holders[-1].pid}")
        wait_until(lambda: (holder / "comm").read_text() == "sleep\n")
        as_root = [f"--user={holder}/ns/user", "--preserve-credentials"]
        ways.append(["nsenter", f"--net={holder}/ns/net",
                     *as_root * bool(host.as_root())])
    host.run(*ways[0], "ip", "link", "add", "name", "wire", "type", "veth",
             "peer", "name", "wire", "netns", str(holders[1].pid))
    for number, way in enumerate(ways, 1):
        host.run(*way, "ip", "address", "add", f"192.0.2.{number}/24", "dev",
                 "wire")
        host.run(*way, "ip", "link", "set", "wire", "up")
    return ways


@pytest.mark.full
@pytest.mark.parametrize("between", ["cable", "switch"])
def test_tcp_between_namespaces(no_cluster, namespaces, processes, between,
                                tmp_path):
    key = tmp_path / "key"
    key.touch(0o600)
    key.write_bytes(os.urandom(32))

    def prepare(cluster):
        cables = [f"{end}:192.0.2.1:7471:secret={key}"
                  for end in ("tcp-listen", "tcp")]
        if between == "switch":
            near = str(cluster.vms.directory / "near.sock")
            processes(*namespaces[0], host_tools.switch(), near, cables[0])
            cables[0] = near
        for node, way, cable in zip(cluster, namespaces, cables):
            node.vm.confined = False  # nsenter needs its capabilities.
            node.vm.command = way + [
                re.sub(r"cable1=[^,]*", f"cable1={cable}", word)
                for word in node.vm.command]

    with booted(prepare, nodes=2, memory=384, cold=True) as cluster:
        check_traffic(*cluster, BRIEF)
        print(cluster.pair("ib_write_bw -s 1048576 -n 200",
                           "ib_write_bw -s 1048576 -n 200 node1")[1])
        sent = host.run(*namespaces[1], "grep", "wire", "/proc/net/dev")
        assert int(sent.split()[9]) > 200 * 1048576
