# SPDX-License-Identifier: GPL-2.0-or-later
"""Each way in which the stock mlx5 driver can receive frames."""

import re

import cx4
import pytest
from interfaces import changes, wait_for_link, with_mtu
from protocols import arranged
from transfers import send_datagrams, send_stream

pytestmark = cx4.ROCE_WITH_NATIVE
FLAGS = "ethtool --set-priv-flags eth0"


def receive_checked_traffic(cluster):
    """Returns what the driver's counters gained."""
    wait_for_link(cluster)
    with changes(cluster[0]) as counted:
        send_stream(*cluster, "10.11.1.1")
        send_datagrams(*cluster, "10.11.1.1", 1401)
    assert counted["rx_packets"] > 100
    assert counted["rx_wqe_err"] == 0
    return counted


def test_striding_is_the_default(cluster):
    assert re.search(r"rx_striding_rq\s*: on",
                     cluster[0].run("ethtool --show-priv-flags eth0"))
    assert receive_checked_traffic(cluster)["rx_mpwqe_filler_cqes"] > 0


def test_one_frame_to_a_stride(cluster):
    with with_mtu(cluster, 1500):
        assert receive_checked_traffic(cluster)["rx_mpwqe_filler_cqes"] == 0


@pytest.mark.parametrize("striding, compression", [
    ("on", "on"), ("off", "on"), ("off", "off")])
def test_private_flags(cluster, striding, compression):
    with with_mtu(cluster, 1500), arranged(
            cluster[0],
            f"{FLAGS} rx_striding_rq {striding} rx_cqe_compress {compression}",
            f"{FLAGS} rx_striding_rq on rx_cqe_compress off"):
        counted = receive_checked_traffic(cluster)
    assert (counted["rx_cqe_compress_pkts"] > 0) == (compression == "on")
