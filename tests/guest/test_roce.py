# SPDX-License-Identifier: GPL-2.0-or-later
"""RoCE between our own adapters."""

import re
from ipaddress import IPv6Address
from pathlib import Path

import pytest
from captures import tshark
from checker import check_traffic
from disks import CONFIG, NVME_DISK, check_disk, nvme_host, nvme_target
from harness import PORT, cm_listening, eventually
from interfaces import changes, gid_index, gids, mac_of, on_all, on_vlan, rping
from protocols import PACKAGES, arranged, guests, numbers
from test_traffic import (BASIC, OPERATIONS, SENDS, between_nodes,
                          operations_seen)

pytestmark = guests(link="roce", vfs="2")

SHORT = "--events --rounds 4 --max-size 300000"
GIDS = 128


def check_between(cluster, address, version, options):
    """{} in the address stands for each node's number."""
    jobs = []
    for node, role in zip(cluster, ("listen", "connect")):
        index = gid_index(node, address.format(node.vm.number), version)
        jobs.append(node.start(f"hca-check --{role} node1 {SHORT} "
                               f"--gid-index {index} {options}"))
    return set.intersection(*(operations_seen(job.wait()) for job in jobs))


def test_port(cluster):
    node = cluster[0]
    assert re.search(r"PORT_ACTIVE.*active_mtu:\s+4096.*link_layer:\s+Ethernet"
                     rf".*pkey_tbl_len:\s+1\n.*gid_tbl_len:\s+{GIDS}\n",
                     node.run("ibv_devinfo -v"), re.DOTALL)
    assert "netdev eth0" in node.run("rdma link")
    assert node.run(f"cat {PORT}/pkeys/0") == "0xffff\n"


@pytest.mark.parametrize("transport", OPERATIONS)
def test_every_operation(cluster, transport):
    options = f"--transport {transport} --ops all --events"
    counters = f"{PORT}/counters/port_xmit_packets"
    before, = numbers(cluster[0], counters)
    assert between_nodes(cluster, options) == OPERATIONS[transport]
    assert numbers(cluster[0], counters)[0] > before + 100


@pytest.mark.parametrize("address, version", [
    ("fd11:1::{}", 2), ("10.11.1.{}", 1)])
def test_kind_of_gid(cluster, address, version):
    assert check_between(cluster, address, version, "") == BASIC
    assert check_between(cluster, address, version, "--transport ud") == SENDS


@pytest.mark.parametrize("address, version", [
    ("10.11.1.{}", 2), ("fd11:1::{}", 2), ("fd11:1::{}", 1)])
def test_multicast(cluster, address, version):
    options = "--transport ud --multicast"
    assert check_between(cluster, address, version, options) == SENDS


def test_loopback(cluster):
    with changes(cluster[0]) as counted:
        assert operations_seen(cluster[0].run(f"hca-check {SHORT}")) == BASIC
    assert counted["port_sent_bytes"] < counted["function_sent_bytes"] / 100


@pytest.mark.parametrize("address", ["10.11.1.1", "fd11:1::1"])
def test_rping(cluster, address):
    rping(cluster, address)


def test_connection_manager_on_version_1(cluster):
    port = f"{CONFIG}/rdma_cm/hca_0/ports/1"
    with on_all(cluster, f"""
            mountpoint -q {CONFIG} || mount -t configfs none {CONFIG}
            mkdir -p {port}
            echo 'IB/RoCE v1' >{port}/default_roce_mode""", f"""
            echo 'RoCE v2' >{port}/default_roce_mode
            rmdir {CONFIG}/rdma_cm/hca_0"""):
        rping(cluster, "10.11.1.1")


def test_datagrams_through_the_connection_manager(cluster):
    """The server makes its address handle from a completion."""
    for output in cluster.pair("udaddy -C 5", "udaddy -C 5 -s node1",
                               cm_listening()):
        assert "data transfers complete" in output


def test_on_a_vlan(cluster):
    with on_vlan(cluster, 9) as address:
        assert check_between(cluster, "10.12.9.{}", 2, "") == BASIC
        rping(cluster, address)


def test_gid_table_follows_addresses_and_vlans(cluster):
    node = cluster[0]

    def entries(address):
        return {(address, 1), (address, 2)}

    def gained():
        return {key for key in gids(node)
                if key not in before and not key[0].startswith("fe80")}

    before = gids(node)
    assert before.keys() >= entries("10.11.1.1") | entries("fd11:1::1")
    with arranged(node, "ip address add 10.13.0.1/24 dev eth0",
                  "ip address delete 10.13.0.1/24 dev eth0"), \
            on_vlan([node], 9) as address:
        eventually(gained, entries("10.13.0.1") | entries(address))
        index = gid_index(node, address)
        assert node.run(f"cat {PORT}/gid_attrs/ndevs/{index}") == "vlan9\n"
    eventually(gained, set())


def test_full_gid_table(cluster):
    node = cluster[0]
    before = gids(node)
    with arranged(node, f"""
            printf 'address add 10.13.0.%d/32 dev eth0\\n' {{1..{GIDS // 2}}} |
                ip -batch -""", "ip address flush dev eth0 to 10.13.0.0/24"):
        eventually(lambda: len(gids(node)), GIDS)
        last = max(gids(node), key=gids(node).get)
        assert gid_index(node, *last) == GIDS - 1
        assert operations_seen(node.run(
            f"hca-check {SHORT} --gid-index {GIDS - 1}")) == BASIC
    eventually(lambda: gids(node), before)


def test_gids_follow_a_new_mac(cluster):
    node, peer = cluster
    forget = "ip neighbour flush dev eth0"
    before = gids(node)
    with arranged(node, "ip link set eth0 address 02:00:00:00:00:05",
                  f"ip link set eth0 address {mac_of(node)}"):
        gid_index(node, "fe80::ff:fe00:5")
        gid_index(node, "10.11.1.1")
        peer.run(forget)
        rping(cluster, "10.11.1.1")
    eventually(lambda: gids(node).keys(), before.keys())
    peer.run(forget)


def test_address_reaches_the_wire(cluster, tmp_path):
    sender, receiver = cluster
    capture = tmp_path / "capture.pcap"
    sender.write("/tmp/datagram.py",
                 Path(__file__).with_name("roce_datagram.py").read_text())
    target = IPv6Address("::ffff:10.12.9.2")
    gid = ":".join(re.findall("....", target.packed.hex()))
    with on_vlan(cluster, 9) as address, changes(receiver) as counted:
        gid_index(receiver, str(target.ipv4_mapped))
        index = gid_index(sender, address)
        with sender.recording(capture):
            sender.run(
                f"python3 /tmp/datagram.py {index} {gid} 104 33 {0x1234} 3")
    assert tshark(capture, "infiniband", "eth.dst", "vlan.id", "vlan.priority",
                  "ip.dsfield", "ip.ttl", "udp.srcport") == [
        [mac_of(receiver), "9", "3", "0x68", "33", str(0xc000 | 0x1234)]]
    assert counted["unknown_qp"] == 1


def test_nvme_over_fabrics(cluster):
    server, client = cluster
    with nvme_target(server), nvme_host(client, server):
        check_disk(server, client, NVME_DISK)


@pytest.mark.cluster(packages=PACKAGES, models=("native", "rxe"))
@pytest.mark.parametrize("target", [
    "rxe", pytest.param("native", marks=pytest.mark.full)])
def test_nvme_with_soft_roce(cluster, target):
    server, client = cluster if target == "native" else cluster[::-1]
    with nvme_target(server), nvme_host(client, server):
        check_disk(server, client, NVME_DISK)


THREE_MIXED_NODES = pytest.mark.cluster(nodes=3, memory=384,
                                        link="infiniband,roce")


@THREE_MIXED_NODES
def test_each_port_of_a_mixed_adapter(cluster):
    assert cluster[0].run(f"cat {PORT}/../[12]/link_layer").split() == [
        "InfiniBand", "Ethernet"]
    for address in ("10.11.1.1", "10.11.2.1"):
        rping(cluster, address)
    check_traffic(cluster[0], cluster[1], f"{SHORT} --port 1")


@THREE_MIXED_NODES
def test_switch_carries_traffic_only_to_its_node(cluster):
    one, bystander, other = cluster
    with changes(bystander) as overheard, changes(one) as received:
        check_traffic(one, other, f"{SHORT} --port 2")
    assert (overheard["port_received_bytes"]
            < received["port_received_bytes"] / 100)


@THREE_MIXED_NODES
def test_multicast_reaches_every_member(cluster):
    *members, sender = cluster
    command = "stdbuf -oL mckey -m 239.1.2.3 -b 10.11.2.$HCA_NODE -C 5"
    jobs = [node.start(command) for node in members]
    for job in jobs:
        job.wait_for_output("receiving data transfers")
    sender.run(f"{command} -s")
    for job in jobs:
        assert "data transfers complete" in job.wait()
