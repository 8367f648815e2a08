# SPDX-License-Identifier: GPL-2.0-or-later
"""IPoIB in both modes, and its offloads. Node 2 sends to node 1."""

from contextlib import ExitStack, contextmanager

import pytest
from protocols import IPOIB, arranged, guests
from transfers import (DATAGRAM_BYTES, FOUND_GOOD, OFFLOADS, TO_BE_SUMMED,
                       checked_in_software, checksum_errors, offloads, seen,
                       send_bad_checksum, send_datagrams, send_stream)

pytestmark = guests()

RECEIVER = {4: "10.11.1.1", 6: "fd00::1"}
DATAGRAM_MTU = 2044
CONNECTED_MTU = 65520

TO_BE_CUT = ("net_dev_start_xmit", f"gso_size > 0 && len > {2 * DATAGRAM_MTU}")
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


def send_both(cluster, version=4):
    send_stream(*cluster, RECEIVER[version])
    for size in (1999, DATAGRAM_BYTES):
        send_datagrams(*cluster, RECEIVER[version], size)


@pytest.mark.parametrize("version", [4, 6])
def test_datagram_mode(cluster, version):
    with in_mode(cluster, "datagram", DATAGRAM_MTU):
        send_both(cluster, version)


@pytest.mark.parametrize("version", [4, 6])
def test_connected_mode(cluster, version):
    with in_mode(cluster, "connected", CONNECTED_MTU):
        with seen(cluster[0], "ib0", *BEYOND_ANY_DATAGRAM):
            send_both(cluster, version)


def test_offloads_are_on(cluster):
    assert offloads(cluster[0], "ib0") == OFFLOADS


def test_adapter_fills_in_checksums(cluster):
    receiver, sender = cluster
    with checked_in_software(receiver, "ib0"), \
            seen(sender, "ib0", *TO_BE_SUMMED):
        send_datagrams(*cluster, RECEIVER[4], 1999)


def test_adapter_cuts_large_sends(cluster):
    receiver, sender = cluster
    with checked_in_software(receiver, "ib0"), \
            seen(sender, "ib0", *TO_BE_CUT):
        send_stream(*cluster, RECEIVER[4])


def test_adapter_vouches_for_good_checksums(cluster):
    with seen(cluster[0], "ib0", *FOUND_GOOD):
        send_datagrams(*cluster, RECEIVER[4], 1999)


def test_adapter_does_not_vouch_for_a_bad_checksum(cluster):
    send_bad_checksum(*cluster, RECEIVER[4])


@pytest.mark.full
@pytest.mark.parametrize("left", [
    pytest.param(OFFLOADS[:2], marks=guests(lso="off"), id="lso"),
    pytest.param((), marks=guests(checksum="off"), id="checksum")])
def test_works_without_offload(cluster, left):
    assert offloads(cluster[1], "ib0") == left
    send_both(cluster)
    assert checksum_errors(cluster[0]) == 0
