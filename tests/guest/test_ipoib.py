# SPDX-License-Identifier: GPL-2.0-or-later
"""IPoIB in both modes, and its offloads. Node 2 sends to node 1."""

import re
import struct
from contextlib import ExitStack, contextmanager

import pytest
from harness import tcp_listening
from protocols import IPOIB, MIB, arranged, digest, fill, guests

pytestmark = guests()

RECEIVER = {4: "10.11.1.1", 6: "[fd00::1]"}
PORT = 5000
DATAGRAM_MTU = 2044
CONNECTED_MTU = 65520
STREAM_BYTES = 2 * MIB + 1
# UDP may drop: this much fits the socket, however late the receiver reads.
DATAGRAM_BYTES = 40001
OFFLOADS = ("rx-checksumming", "tx-checksumming", "tcp-segmentation-offload")

# The kernel's trace events for what it gives to the driver, and takes from it.
EVENTS = "/sys/kernel/tracing/events/net"
TO_BE_SUMMED = ("net_dev_start_xmit", "ip_summed == 3")
TO_BE_CUT = ("net_dev_start_xmit", f"gso_size > 0 && len > {2 * DATAGRAM_MTU}")
FOUND_GOOD = ("napi_gro_receive_entry", "ip_summed == 1")
BEYOND_ANY_DATAGRAM = ("netif_receive_skb_entry", "len > 32768")


@contextmanager
def in_mode(cluster, mode, mtu):
    with ExitStack() as stack:
        for node in cluster:
            address = "fd00::$HCA_NODE/64 dev ib0"
            stack.enter_context(arranged(node, f"""
                echo {mode} >{IPOIB}/mode
                ip link set ib0 mtu {mtu}
                ip address add {address} nodad""", f"""
                ip address delete {address}
                echo datagram >{IPOIB}/mode
                ip link set ib0 mtu {DATAGRAM_MTU}"""))
        yield


@contextmanager
def seen(node, event, condition):
    """The kernel must trace a packet on ib0 that meets the condition."""
    with arranged(node, f"""
            : >{EVENTS}/../../trace
            echo 'name == "ib0" && {condition}' >{EVENTS}/{event}/filter
            echo 1 >{EVENTS}/{event}/enable""",
                  f"echo 0 >{EVENTS}/{event}/enable"):
        yield
    node.run(f"grep -q {event}: {EVENTS}/../../trace")


def reach(sender, version):
    """IPoIB holds only three packets while it looks for a path."""
    sender.wait_until(f"ping -c 1 -W 5 {RECEIVER[version].strip('[]')}")


def send_stream(cluster, version):
    receiver, sender = cluster
    sent = fill(sender, "/tmp/sent", STREAM_BYTES)
    reach(sender, version)
    cluster.pair(
        f"socat -u TCP{version}-LISTEN:{PORT},reuseaddr CREATE:/tmp/received",
        f"socat -u -b 262144 OPEN:/tmp/sent TCP:{RECEIVER[version]}:{PORT}",
        tcp_listening(PORT))
    assert digest(receiver, "/tmp/received") == sent


def send_datagrams(cluster, version, size):
    receiver, sender = cluster
    sent = fill(sender, "/tmp/sent", DATAGRAM_BYTES)
    job = receiver.start(
        f"socat -u -b 65536 UDP{version}-RECV:{PORT},reuseaddr,rcvbuf={MIB},"
        f"readbytes={DATAGRAM_BYTES} - | md5sum")
    job.wait_until(f"grep -q ':{PORT:04X} ' /proc/net/udp /proc/net/udp6")
    reach(sender, version)
    sender.run(f"socat -u -b {size} OPEN:/tmp/sent "
               f"UDP-SENDTO:{RECEIVER[version]}:{PORT}")
    assert job.wait() == sent


def send_both(cluster, version=4):
    send_stream(cluster, version)
    for size in (1999, DATAGRAM_BYTES):
        send_datagrams(cluster, version, size)


def offloads(node):
    features = node.run("ethtool --show-features ib0")
    return tuple(name for name in OFFLOADS if f"\n{name}: on" in features)


def checksum_errors(node):
    output = node.run("nstat -asz '*InCsumErrors'")
    return sum(map(int, re.findall(r"InCsumErrors +(\d+)", output)))


@contextmanager
def checked_in_software(receiver):
    """The receiver's kernel judges the sums, and must find none wrong."""
    before = checksum_errors(receiver)
    with arranged(receiver, "ethtool --features ib0 rx off",
                  "ethtool --features ib0 rx on"):
        yield
    assert checksum_errors(receiver) == before


@pytest.mark.parametrize("version", [4, 6])
def test_datagram_mode(cluster, version):
    with in_mode(cluster, "datagram", DATAGRAM_MTU):
        send_both(cluster, version)


@pytest.mark.parametrize("version", [4, 6])
def test_connected_mode(cluster, version):
    with in_mode(cluster, "connected", CONNECTED_MTU):
        with seen(cluster[0], *BEYOND_ANY_DATAGRAM):
            send_both(cluster, version)


def test_offloads_are_on(cluster):
    assert offloads(cluster[0]) == OFFLOADS


def test_adapter_fills_in_checksums(cluster):
    receiver, sender = cluster
    with checked_in_software(receiver), seen(sender, *TO_BE_SUMMED):
        send_datagrams(cluster, 4, 1999)


def test_adapter_cuts_large_sends(cluster):
    receiver, sender = cluster
    with checked_in_software(receiver), seen(sender, *TO_BE_CUT):
        send_stream(cluster, 4)


def test_adapter_vouches_for_good_checksums(cluster):
    with seen(cluster[0], *FOUND_GOOD):
        send_datagrams(cluster, 4, 1999)


def test_adapter_does_not_vouch_for_a_bad_checksum(cluster):
    receiver, sender = cluster
    datagram = struct.pack("!4H4s", PORT, PORT, 12, 0xbad, b"data")
    escaped = "".join(f"\\x{byte:02x}" for byte in datagram)
    before = checksum_errors(receiver)
    reach(sender, 4)
    sender.run(f"printf '{escaped}' | socat -u - IP4-SENDTO:node1:17")
    receiver.wait_until("nstat -as UdpInCsumErrors | grep Udp")
    assert checksum_errors(receiver) == before + 1


@pytest.mark.full
@pytest.mark.parametrize("left", [
    pytest.param(OFFLOADS[:2], marks=guests(lso="off"), id="lso"),
    pytest.param((), marks=guests(checksum="off"), id="checksum")])
def test_works_without_offload(cluster, left):
    assert offloads(cluster[1]) == left
    send_both(cluster)
    assert checksum_errors(cluster[0]) == 0
