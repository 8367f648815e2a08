# SPDX-License-Identifier: GPL-2.0-or-later
"""What operators do with hca-cx4, beyond the recipes of the guide."""

import json
import re

import pytest
from checker import check_traffic
from endless import Traffic
from functions import PF, Function, check, isolated_on_roce, set_vfs
from harness import eventually
from hcavm.run.migration import migrate
from hotplug import health, plug, reboot, restore, unplug
from interfaces import BROADCAST, EXPERIMENTAL, changes, mac_of, send_frames
from protocols import PACKAGES, statistics

ADDRESS = "0000:01:00.0"
ASSIGNED, FORGED = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
TOOLS = (*PACKAGES, "mstflint")


def card(link, **hca):
    return pytest.mark.cluster(models=("cx4",), packages=TOOLS, link=link,
                               hca=hca)


on_roce = card("roce", vfs="2")
later_card = card("infiniband,infiniband", vfs="2", speed="ndr", **{
    "device-id": "0x1021", "zero-vf-guids": "on"})


@pytest.fixture
def vfs(cluster):
    """Two on node 1, and one on node 2."""
    cluster.spent = True
    set_vfs(cluster[0], 2)
    set_vfs(cluster[1], 1)
    found = [isolated_on_roce(node, index) for node, index in (
        (cluster[0], 0), (cluster[0], 1), (cluster[1], 0))]
    for function in found:
        function.run(f"ip link set {function.interface} mtu 9000")
    return found


def answers(function, address, seconds=60):
    job = function.start(f"ping -c 1 -W {seconds} {address}")
    job.wait(check=False)
    return job.status == 0


def mac_in(function):
    return json.loads(
        function.run(f"ip -j link show {function.interface}"))[0]["address"]


def first_heard(listener, send):
    """The source and destination of the first frame that it is let see."""
    dump = listener.start(f"tcpdump -c 1 -qtnei {listener.interface} "
                          f"ether proto 0x{EXPERIMENTAL}")
    dump.wait_for_output("listening on")
    send()
    return dump.wait_for_output(r"(\S+) > ([\w:]{17})").groups()


@on_roce
def test_legacy_settings_confine_a_vf(cluster, vfs):
    first, second, remote = vfs
    node, peer = cluster
    own = mac_in(first)

    def forge():
        for source in (FORGED, own):
            send_frames(node, [BROADCAST], source, first.interface,
                        first.prefix)

    assert first_heard(remote, forge)[0] == FORGED
    first.administer(f"mac {own} spoofchk on")
    assert first_heard(remote, forge)[0] == own

    def send_past():
        send_frames(peer, [mac_of(node), mac_in(second), FORGED, BROADCAST],
                    mac_of(peer))

    assert first_heard(first, send_past)[1] == BROADCAST
    first.administer("trust on")
    eventually(lambda: first_heard(first, send_past)[1], FORGED)

    first.administer("vlan 20")
    assert not answers(first, second.address, seconds=1)
    second.administer("vlan 20")
    check((first, second))
    first.administer("state disable")
    first.wait_for("state", "DOWN")
    assert not answers(second, first.address, seconds=1)


@on_roce
def test_vf_recovers_with_its_pf(cluster):
    node = cluster[0]
    cluster.spent = True
    set_vfs(node, 1)
    node.inject("fatal")
    eventually(lambda: health(node)["recover"], 1)
    node.wait_until(f"devlink health show pci/$(basename $(readlink {PF}/"
                    "virtfn0)) reporter fw_fatal | grep 'healthy.*recover 1'")
    assert [row["state"] for row in node.show("functions")[:2]] == [
        "RUNNING", "RUNNING"]


@on_roce
def test_vepa_sends_all_to_the_wire(cluster, vfs):
    first, second, _ = vfs
    assert answers(first, second.address)
    cluster[0].run("bridge link set dev eth0 hwmode vepa")
    assert not answers(first, second.address, seconds=1)


@pytest.mark.cluster(models=("cx4",), link="roce", hca={"vfs": "2"}, nodes=1,
                     debug_kernel=True)
@pytest.mark.full
def test_offloaded_rules_forward_mirror_and_drop(cluster):
    node, = cluster
    cluster.spent = True
    node.run(f"devlink dev eswitch set pci/{ADDRESS} mode switchdev")
    set_vfs(node, 2)
    first, second = (Function(node, index).isolate() for index in (0, 1))
    one, two = re.findall(r"netdev (\w+) flavour pcivf",
                          node.run("devlink port"))
    for source, target in ((one, two), (two, one)):
        node.run(f"ip link set {source} up && tc qdisc add dev {source} "
                 f"ingress && tc filter add dev {source} ingress prio 3 "
                 "flower skip_sw action mirred egress mirror dev eth0 "
                 f"action mirred egress redirect dev {target}")
    for function in (first, second):
        function.wait_for_gid()
    with changes(node) as counted:
        check((first, second))
    assert counted["tx_bytes_phy"] > 1000000
    node.run(f"tc filter add dev {one} ingress prio 1 protocol ip flower "
             "skip_sw ip_proto icmp action drop")
    assert first.start(f"ping -c 3 -i 0.01 -W 1 {second.address}").wait(
        check=False).count(" 0 received")
    node.wait_until(f"tc -s filter show dev {one} ingress prio 1 | "
                    "grep 'Sent hardware 294 bytes 3 pkt'")
    check((first, second))


@on_roce
def test_rate_of_a_vf(cluster, vfs):
    first, _, remote = vfs
    first.administer("max_tx_rate 80")
    command = "ib_write_bw -F --rdma_cm --report_gbits -n 100 -d"
    server = remote.start(f"{command} {remote.device}")
    server.wait_until(f"{remote.prefix}rdma resource show cm_id | grep LISTEN")
    output = first.run(f"{command} {first.device} {remote.address}")
    assert 0 < float(re.search(r"65536 +100 +\S+ +(\S+)", output)[1]) <= 0.09


@on_roce
def test_flow_tables_and_stored_settings_migrate(cluster, vfs):
    first, _, remote = vfs
    node = cluster[0]
    for function in (first, remote):
        function.administer("vlan 20")
    node.run(f"mstconfig -y -d {ADDRESS} set NUM_OF_VFS=1")
    traffic = Traffic((first, remote))
    migrate(node.vm)
    traffic.finish()
    assert node.run(f"cat {PF}/sriov_totalvfs") == "2\n"
    reboot(node)
    assert node.run(f"cat {PF}/sriov_totalvfs") == "1\n"
    migrate(node.vm)
    assert re.search(r"NUM_OF_VFS +2 +1 +1\b",
                     node.run(f"mstconfig -e -d {ADDRESS} query"))
    assert node.attempt(f"echo 2 >{PF}/sriov_numvfs").status
    set_vfs(node, 1)
    assert node.attempt(f"mstconfig -y -d {ADDRESS} set NUM_OF_VFS=3").status


@pytest.mark.cluster(models=("cx4",), packages=TOOLS, link="roce", nodes=1)
@pytest.mark.full
def test_link_type_changes_at_a_reboot(cluster):
    node, = cluster
    cluster.spent = True
    node.run(f"mstconfig -y -d {ADDRESS} set LINK_TYPE_P1=IB")
    assert Function(node).read("link_layer") == "Ethernet"
    reboot(node)
    assert Function(node).read("link_layer") == "InfiniBand"
    assert node.run(f"cat {PF}/class") == "0x020700\n"
    assert node.run("hca-check --rounds 2").startswith("ok: ")


@on_roce
def test_firmware_stays(cluster):
    node = cluster[0]
    node.run("mkdir -p /lib/firmware; head -c 1M /dev/zero >/lib/firmware/x")
    for command in (f"mstflint -y -d {ADDRESS} -i /lib/firmware/x burn",
                    f"mstflint -d {ADDRESS} read_image /tmp/image",
                    f"devlink dev flash pci/{ADDRESS} file x"):
        assert 0 < node.attempt(command).status < 128
    assert "12.28.0000" in node.run(f"mstflint -d {ADDRESS} query")


@on_roce
def test_counters_of_kinds_and_lengths(cluster):
    node, peer = cluster
    group = "01:00:5e:00:00:01"
    with changes(node) as received, changes(peer) as sent:
        send_frames(peer, [BROADCAST] * 90 + [group] * 60
                    + [mac_of(node)] * 30, mac_of(peer))
        peer.run("ping -c 5 -i 0.01 -s 3000 node1")
    # The kernels send a few of their own.
    for counts, way in ((sent, "tx"), (received, "rx")):
        for name, count in (("broadcast_phy", 90), ("multicast_phy", 60),
                            ("vport_broadcast_packets", 90),
                            ("vport_multicast_packets", 60),
                            ("vport_unicast_packets", 35),
                            ("prio0_packets", 185)):
            assert count <= counts[f"{way}_{name}"] < count + 20, name
    assert 180 <= received["rx_64_bytes_phy"] < 200
    assert received["rx_2048_to_4095_bytes_phy"] == 5


@on_roce
def test_pause_storm_stops_a_port(cluster):
    node, peer = cluster
    with changes(node) as counted:
        peer.inject("pause-storm dir=out")
        node.wait_until("ethtool -S eth0 | grep 'rx_global_pause: [1-9]'")
        assert node.attempt("ping -c 1 -W 1 node2").status
        peer.inject("clear")
        node.wait_until("ping -c 1 -W 1 node2")
    assert counted["rx_global_pause_duration"] > 900000
    assert statistics(peer)["tx_pause_ctrl_phy"] >= counted["rx_global_pause"]


@on_roce
def test_checked_traffic_hides_a_failing_cable(cluster):
    node = cluster[0]
    with changes(node) as counted:
        node.inject("link failing ber=1e-6")
        check_traffic(*cluster, "--rounds 3 --ack-timeout 12")
    assert counted["rx_crc_errors_phy"] and counted["rx_pcs_symbol_err_phy"]


def check_each_port(cluster):
    for device in ("mlx5_0", "mlx5_1"):
        check_traffic(*cluster, f"--rounds 2 --device {device}")


@card("roce,infiniband", vfs="1")
def test_two_pfs_migrate_fail_and_are_replugged(cluster):
    node = cluster[1]
    cluster.spent = True
    node.run(f"echo 1 >{PF[:-1]}1/sriov_numvfs")
    migrate(node.vm)
    check_each_port(cluster)
    node.inject("fatal port=2")
    states = {row["function"]: row["state"] for row in node.show("functions")}
    assert states["pf"] == "RUNNING" != states["pf2"]
    check_traffic(*cluster, "--rounds 2 --device mlx5_0")
    node.wait_until(f"devlink health show pci/{ADDRESS[:-1]}1 reporter "
                    "fw_fatal | grep 'recover 1'")
    restore(node)
    unplug(node)
    assert node.run("ls /sys/class/infiniband") == ""
    plug(node)
    restore(node)
    for each in cluster:
        each.run("ip neighbour flush all")
    check_each_port(cluster)


@later_card
@pytest.mark.full
def test_later_card_with_two_infiniband_ports(cluster):
    node = cluster[0]
    assert node.run(f"cat {PF}/device {PF}/current_link_speed "
                    "/sys/class/infiniband/*/ports/1/rate").splitlines() == [
        "0x1021", "32.0 GT/s PCIe", *["400 Gb/sec (4X NDR)"] * 2]
    check_each_port(cluster)
    for address in (ADDRESS, ADDRESS[:-1] + "1"):
        assert "28.28.0000" in node.run(f"mstflint -d {address} query")
        assert "IB-NDR" in node.run(f"mstlink -d {address} -m -c")
        assert "LINK_TYPE_P2" in node.run(f"mstconfig -d {address} query")
    node.inject("fail-command opcode=alloc-pd port=2")
    node.run("hca-check --rounds 1 --device mlx5_0")
    assert node.attempt("hca-check --rounds 1 --device mlx5_1").status


@later_card
@pytest.mark.full
def test_vf_starts_without_a_guid(cluster):
    node = cluster[0]
    cluster.spent = True
    set_vfs(node, 1)
    function = Function(node, 0)
    guid = f"cat {function.path}/infiniband/*/node_guid"
    assert node.run(guid) == "0000:0000:0000:0000\n"
    function.administer("node_guid 52:00:00:00:00:77:00:01")
    function.administer("port_guid 52:00:00:00:00:77:00:02")
    function.rebind()
    assert node.run(guid) == "5200:0000:0077:0001\n"
