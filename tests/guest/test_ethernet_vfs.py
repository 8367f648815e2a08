# SPDX-License-Identifier: GPL-2.0-or-later
"""VFs on an Ethernet port."""

import json

import pytest
from captures import tshark
from functions import Function, check, isolated_on_roce, rping, set_vfs
from harness import eventually
from interfaces import BROADCAST, EXPERIMENTAL, gids, mac_of, send_frames
from protocols import guests, statistics

VFS = 2
pytestmark = guests(link="roce", vfs=str(VFS))

ASSIGNED, FORGED = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
DEFAULTS = "mac 00:00:00:00:00:00 vlan 0 spoofchk on state auto"


@pytest.fixture(autouse=True)
def vfs(cluster):
    for node in cluster:
        set_vfs(node, VFS)
    yield
    cluster.end_jobs()
    for node in cluster:
        for index in range(VFS):
            node.run(f"ip link set eth0 vf {index} {DEFAULTS}")
        set_vfs(node, 0)
        node.run("ip -all netns delete && ip neighbour flush all")


def link_of(function):
    return json.loads(function.run(f"ip -j link show {function.interface}"))[0]


def listed(node, index):
    link, = json.loads(node.run("ip -json -s link show eth0"))
    return link["vfinfo_list"][index]


def answers(function, address, seconds=60):
    job = function.start(f"ping -c 1 -W {seconds} {address}")
    job.wait(check=False)
    return job.status == 0


def test_functions_are_switched_inside_the_adapter(cluster):
    node = cluster[0]
    pf = Function(node)
    first, second = (isolated_on_roce(node, index) for index in (0, 1))
    assert len({link_of(each)["address"] for each in (pf, first, second)}) == 3
    assert (first.address, 2) not in gids(node)
    before = statistics(node)["port_sent_bytes"]
    check((first, second), (pf, first))
    rping((first, second))
    sent = listed(node, 1)["stats"]["tx"]["tx_bytes"]
    assert statistics(node)["port_sent_bytes"] - before < sent / 10


def tags_of_roce(cluster, capture, *pairs):
    """Of the packets that checked traffic and rping put on the cable."""
    with cluster[0].recording(capture):
        check(*pairs)
        rping(*pairs)
    return set(map(tuple, tshark(capture, "infiniband", "vlan.id",
                                 "vlan.priority")))


def test_roce_across_nodes_on_a_vlan(cluster, tmp_path):
    """Node 1's VF is confined to it, and node 2's joins it by itself."""
    confined = isolated_on_roce(cluster[0], 0)
    confined.administer("vlan 20 qos 4")
    joined = isolated_on_roce(cluster[1], 1)
    assert not answers(joined, confined.address, seconds=1)
    joined.run(f"""ip -batch - <<EOF
        address flush dev {joined.interface}
        link add vlan20 link {joined.interface} type vlan id 20
        address add {joined.address}/24 dev vlan20
        link set vlan20 up\nEOF""")
    joined.wait_for_gid()
    assert tags_of_roce(cluster, tmp_path / "capture.pcap",
                        (confined, joined)) == {("20", "4"), ("20", "0")}
    assert listed(cluster[0], 0)["vlan_list"] == [{"vlan": 20, "qos": 4}]


def test_pf_assigns_a_mac(cluster):
    node = cluster[0]
    function = isolated_on_roce(node, 0)
    own = link_of(function)["address"]
    change = f"{function.prefix}ip link set {function.interface} address"
    assert "already in use" in node.attempt(f"{change} {mac_of(node)}").output

    function.administer(f"mac {ASSIGNED}")
    eventually(lambda: link_of(function)["address"], ASSIGNED)
    assert listed(node, 0)["address"] == ASSIGNED
    assert "not permitted" in node.attempt(f"{change} {FORGED}").output
    node.wait_until(f"{function.prefix}ibv_devinfo -v -d {function.device} | "
                    "grep fe80::ff:fe00:a,")
    function.wait_for_gid()
    rping((function, Function(cluster[1])))

    function.administer("mac 00:00:00:00:00:00")
    eventually(lambda: link_of(function)["address"], own)
    node.run(f"{change} {FORGED}")


def test_spoof_check(cluster):
    node, peer = cluster
    function = isolated_on_roce(node, 0)
    own = link_of(function)["address"]

    def first_source_heard():
        dump = peer.start(
            f"tcpdump -c 1 -pqtnei eth0 ether proto 0x{EXPERIMENTAL}")
        dump.wait_for_output("listening on")
        for source in (FORGED, own):
            send_frames(node, [BROADCAST], source, function.interface,
                        function.prefix)
        return dump.wait_for_output(r"(\S+) > ff:")[1]

    assert first_source_heard() == own
    assert listed(node, 0)["stats"]["tx"]["dropped"] == 1
    function.administer("spoofchk off")
    assert not listed(node, 0)["spoofchk"]
    assert first_source_heard() == FORGED


@pytest.mark.full
def test_link_state(cluster):
    node = cluster[0]
    first, second = isolated_on_roce(node, 0), isolated_on_roce(node, 1)
    first.administer("state disable")
    first.wait_for("state", "DOWN")
    assert "NO-CARRIER" in link_of(first)["flags"]
    assert listed(node, 0)["link_state"] == "disable"

    first.administer("state enable")
    try:
        node.run("ip link set eth0 down")
        second.wait_for("state", "DOWN")
        second.administer("state enable")
        for function in (first, second):
            function.wait_for("state", "ACTIVE")
        rping((first, second))
    finally:
        node.run("hca-setup adapter active")


@pytest.mark.full
def test_bad_settings_are_refused(cluster):
    node = cluster[0]
    before = listed(node, 0)
    for setting in ("0 mac 01:00:5e:00:00:01", "0 vlan 4095", "0 vlan 1 qos 8",
                    "0 vlan 1 proto 802.1ad", f"{VFS} vlan 1"):
        job = node.attempt(f"ip link set eth0 vf {setting}")
        assert "RTNETLINK" in job.output, str(job)
    assert listed(node, 0) == before
