# SPDX-License-Identifier: GPL-2.0-or-later
"""The network interface of an Ethernet port. Node 2 sends to node 1."""

import re

import pytest
from functions import DRIVER, PF
from harness import PORT
from interfaces import (ETH0, Listener, changes, mac_of, on_all, on_vlan,
                        wait_for_link, with_mtu)
from protocols import arranged, guests, statistics
from transfers import (DATAGRAM_BYTES, FOUND_GOOD, OFFLOADS, STREAM_BYTES,
                       checked_in_software, offloads, reach, seen,
                       send_bad_checksum, send_datagrams, send_stream)

pytestmark = guests(link="roce", vfs="2")

IPV4, IPV6 = "10.11.1.1", "fd11:1::1"
STRANGER, GUEST = "02:00:00:00:00:01", "02:00:00:00:00:02"
OTHER_GROUP, GROUP = "03:00:00:00:00:01", "03:00:00:00:00:02"


def send_both(cluster, address=IPV4):
    send_stream(*cluster, address)
    for size in (1399, DATAGRAM_BYTES):
        send_datagrams(*cluster, address, size)


def test_ethtool_describes_it(cluster):
    node = cluster[0]
    firmware = node.run(f"cat {PORT}/../../fw_ver").strip()
    assert re.search(f"driver: hca\n.*firmware-version: {firmware}\n.*"
                     "bus-info: 0000:01:00.0",
                     node.run("ethtool --driver eth0"), re.DOTALL)
    rate = int(node.run(f"cat {PORT}/rate").split()[0])
    assert re.search(f"Speed: {rate}000Mb/s.*Full.*Link detected: yes",
                     node.run("ethtool eth0"), re.DOTALL)
    assert offloads(node, "eth0") == OFFLOADS


@pytest.mark.parametrize("address", [IPV4, IPV6])
def test_adapter_sums_and_cuts(cluster, address):
    receiver, sender = cluster
    with checked_in_software(receiver, "eth0"), changes(sender) as sent, \
            changes(receiver) as received:
        send_both(cluster, address)
    assert sent["tx_large_sends"] and sent["tx_checksums"]
    assert min(sent["tx_bytes"], received["rx_bytes"],
               sent["port_sent_bytes"]) > STREAM_BYTES
    assert not (sent["tx_errors"] or sent["tx_dropped"]
                or received["rx_errors"] or received["rx_checksums"])


def test_adapter_vouches_only_for_good_checksums(cluster):
    for address in (IPV4, IPV6):
        with seen(cluster[0], "eth0", *FOUND_GOOD):
            send_datagrams(*cluster, address, 1999)
    send_bad_checksum(*cluster, IPV4)


@pytest.mark.full
def test_kernel_sums_what_the_adapter_cannot(cluster):
    """It would not find the TCP header inside a tunnel."""
    with on_all(cluster, """
            ip link add tunnel type vxlan id 5 dstport 4789 \
                remote 10.11.1.$((3 - HCA_NODE)) dev eth0
            ip address add 10.12.0.$HCA_NODE/24 dev tunnel
            ip link set tunnel up""", "ip link delete tunnel"):
        with checked_in_software(cluster[0], "eth0"):
            send_stream(*cluster, "10.12.0.1")


@pytest.mark.full
def test_offloads_can_be_switched_off(cluster):
    with arranged(cluster[1], "ethtool --features eth0 tx off sg off",
                  "ethtool --features eth0 tx on sg on"), \
            changes(cluster[1]) as sent:
        send_stream(*cluster, IPV4)
    assert not (sent["tx_large_sends"] or sent["tx_checksums"])


@pytest.mark.parametrize("mtu, path_mtu", [(1500, 1024), (9600, 4096)])
def test_mtu(cluster, mtu, path_mtu):
    with with_mtu(cluster, mtu):
        reach(cluster[1], IPV4)
        output = cluster[1].run(
            f"ping -c 1 -W 60 -M do -s {mtu - 28} -p a55a01 {IPV4}")
        assert "wrong data" not in output
        send_stream(*cluster, IPV4)
        assert re.search(rf"active_mtu:\s+{path_mtu} ",
                         cluster[0].run("ibv_devinfo"))


def test_frame_above_the_mtu_is_dropped_and_counted(cluster):
    receiver, sender = cluster
    with with_mtu([receiver], 1500), changes(receiver) as counted:
        reach(sender, IPV4)
        assert sender.attempt(f"ping -c 1 -W 0.1 -s 1473 {IPV4}").status == 1
        sender.run(f"ping -c 1 -W 60 -s 1472 {IPV4}")
    assert counted["too_long"] == 1
    assert receiver.attempt("ip link set eth0 mtu 9601").status


@pytest.mark.parametrize("sender_tags, receiver_strips", [
    ("on", "off"), ("off", "on")])
def test_vlan(cluster, sender_tags, receiver_strips):
    """The adapter at one end must agree with the kernel at the other."""
    receiver, sender = cluster
    undo = "ethtool --features eth0 txvlan on rxvlan on"
    with on_vlan(cluster, 7, "egress-qos-map 0:5") as address, \
            arranged(sender, f"ethtool -K eth0 txvlan {sender_tags}", undo), \
            arranged(receiver, f"ethtool -K eth0 rxvlan {receiver_strips}",
                     undo), \
            changes(sender) as sent, changes(receiver) as received:
        dump = receiver.start("tcpdump -pnei eth0 -c 1 -Q in vlan and tcp")
        dump.wait_for_output("listening on")
        send_stream(*cluster, address)
        assert "vlan 7, p 5," in dump.wait()
    assert sent["tx_large_sends"]
    assert bool(sent["tx_vlan_tags"]) == (sender_tags == "on")
    assert bool(received["rx_vlan_tags"]) == (receiver_strips == "on")


def many(first_byte):
    """Adds, and deletes, more addresses than the driver makes rules for."""
    return [f"printf 'fdb {verb} {first_byte}:00:00:00:01:%02x dev eth0\\n'"
            f" {{1..130}} | bridge -batch -" for verb in ("add", "delete")]


def test_address_filters(cluster):
    receiver, sender = cluster
    own = mac_of(receiver)
    listener = Listener(receiver, sender,
                        {own, STRANGER, GUEST, OTHER_GROUP, GROUP})
    for setup, undo, heard in [
        (f"ip maddress add {GROUP} dev eth0",
         f"ip maddress delete {GROUP} dev eth0", {GROUP}),
        (f"bridge fdb add {GUEST} dev eth0",
         f"bridge fdb delete {GUEST} dev eth0", {GUEST}),
        ("ip link set eth0 allmulticast on",
         "ip link set eth0 allmulticast off", {GROUP, OTHER_GROUP}),
        ("ip link set eth0 promisc on", "ip link set eth0 promisc off",
         listener.addresses),
        (*many("03"), {GROUP, OTHER_GROUP}),
        (*many("02"), listener.addresses),
    ]:
        with arranged(receiver, setup, undo):
            listener.wait_to_hear({own} | heard)
        listener.wait_to_hear({own})


def queues_used(cluster):
    """By 100 UDP flows: the receiver's, and the sender's."""
    receiver, sender = cluster
    flows = 100
    reach(sender, IPV4)
    with changes(receiver) as received, changes(sender) as sent:
        before = statistics(receiver)["rx_bytes"]
        sender.run(f"for port in {{1..{flows}}}; do printf %1000s "
                   f">/dev/udp/{IPV4}/$((6000 + port)); done")
        receiver.wait_until(f"(($(cat {ETH0}/statistics/rx_bytes) >= "
                            f"{before + flows * 1042}))")
    # Neighbour discovery and ICMP errors come to less than one datagram.
    return [{queue for queue in range(4)
             if counts[f"queue{queue}_{way}_bytes"] > 2000}
            for counts, way in ((received, "rx"), (sent, "tx"))]


def four_channels(cluster):
    return on_all(cluster, "ethtool --set-channels eth0 combined 4",
                  "ethtool --set-channels eth0 combined 1")


def test_flows_spread_over_channels(cluster):
    with four_channels(cluster):
        assert queues_used(cluster) == [{0, 1, 2, 3}] * 2
        send_both(cluster)


def test_rss_settings(cluster):
    receiver = cluster[0]
    key = re.search(r"key:\n(\S+)", receiver.run("ethtool -x eth0"))[1]
    with four_channels(cluster):
        with arranged(receiver, "ethtool -X eth0 weight 0 1 0 1",
                      "ethtool -X eth0 default"):
            assert queues_used(cluster)[0] == {1, 3}
            assert receiver.attempt("ethtool -L eth0 combined 2").status
        with arranged(receiver, f"ethtool -X eth0 hkey {'00:' * 39}00",
                      f"ethtool -X eth0 hkey {key}"):
            assert queues_used(cluster)[0] == {0}
        with arranged(receiver, "ethtool -N eth0 rx-flow-hash udp4 sd",
                      "ethtool -N eth0 rx-flow-hash udp4 sdfn"):
            assert len(queues_used(cluster)[0]) == 1


@pytest.mark.full
def test_queues_are_replaced_under_traffic(cluster):
    churn = """while [ ! -e /tmp/enough ]; do
        ethtool -L eth0 combined 3; ethtool -G eth0 rx 16 tx 16; echo changed
        sleep 0.3; ethtool -L eth0 combined 1; ethtool -G eth0 rx 512 tx 256
        sleep 0.3; done; rm /tmp/enough"""
    jobs = [node.start(f"set -e; {churn}") for node in cluster]
    try:
        for job in jobs:
            job.wait_for_output("changed")
        send_stream(*cluster, IPV4)
    finally:
        for job in jobs:
            job.node.run("touch /tmp/enough")
            job.wait()


@pytest.mark.parametrize("fault", [
    "fail-work status=loc-prot-err type=raw opcode=send",
    "fail-work status=loc-prot-err type=raw opcode=recv", "overrun-cq"])
def test_failed_queue_is_replaced(cluster, fault):
    node = cluster[1]
    count = "dmesg | grep -c 'eth0: a queue has failed'"
    before = int(node.attempt(count).output)
    node.inject(f"{fault} count=1")
    node.wait_until(f"ping -c 1 -W 1 {IPV4} && (($({count}) > {before}))")
    assert node.show("faults")[0]["hits"] == 1


def test_link_follows_the_peer(cluster):
    watcher, peer = cluster
    events = watcher.start("stdbuf -oL ibv_asyncwatch")
    events.wait_for_output("async event FD")
    with arranged(peer, "ip link set eth0 down", "hca-setup adapter active"):
        events.wait_for_output("IBV_EVENT_PORT_ERR")
        assert "NO-CARRIER" in watcher.run("ip link show eth0")
        assert "Speed: Unknown" in watcher.run("ethtool eth0")
        for node, state in ((watcher, "Polling"), (peer, "Disabled")):
            assert re.search(f"DOWN\n.*{state}",
                             node.run(f"cat {PORT}/{{,phys_}}state"))
    events.wait_for_output("IBV_EVENT_PORT_ACTIVE")
    wait_for_link(cluster)
    send_stream(*cluster, IPV4)


@pytest.mark.full
def test_interface_outlives_a_reset(cluster):
    receiver = cluster[0]
    show = f"cat {ETH0}/{{ifindex,address,mtu}}"
    with arranged(receiver, f"ip link set eth0 address {GUEST}",
                  f"ip link set eth0 address {mac_of(receiver)}"), \
            on_vlan(cluster, 8) as address:
        before = receiver.run(show)
        receiver.run(f"echo 1 >{PF}/reset")
        wait_for_link(cluster)
        assert receiver.run(show) == before
        send_stream(*cluster, address)
    receiver.run("hca-setup active")
    cluster[1].run("ip neighbour flush dev eth0")


@pytest.mark.full
def test_driver_is_unbound_under_traffic(cluster):
    receiver, sender = cluster
    flood = sender.start(f"ping -f -s 8000 {IPV4}")
    flood.wait_for_output("\b")
    receiver.run(f"echo 0000:01:00.0 >{DRIVER}/unbind && [ ! -e {ETH0} ] && "
                 f"echo 0000:01:00.0 >{DRIVER}/bind")
    flood.kill()
    receiver.run("hca-setup adapter active")
    send_stream(*cluster, IPV4)


@pytest.mark.full
@guests(link="roce", checksum="off", lso="off", rss="off",
        **{"vlan-offload": "off", "max-sges": "3"})
def test_lesser_card(cluster):
    assert offloads(cluster[0], "eth0") == ()
    assert cluster[0].attempt("ethtool -L eth0 combined 2").status
    with on_vlan(cluster, 7) as address:
        send_both(cluster, address)


@pytest.mark.full
@pytest.mark.cluster(link="roce", cpus=2, iommu=True)
def test_a_channel_for_each_cpu_behind_an_iommu(cluster):
    assert re.search(r"Current.*Combined:\s+2\n",
                     cluster[0].run("ethtool -l eth0"), re.DOTALL)
    reach(cluster[1], IPV4)
    output = cluster[1].run(f"ping -A -c 600 -w 200 -s 30000 -p a5 {IPV4}")
    assert "wrong data" not in output
    assert "DMAR: [" not in cluster[0].run("dmesg") + cluster[1].run("dmesg")
