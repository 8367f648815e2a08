# SPDX-License-Identifier: GPL-2.0-or-later
"""UCX's one-sided operations and tagged messages, with checked data."""

import re

import cx4
import pytest
from hcavm.dev import middleware
from programs import UCX_COMPLAINT, counting, install
from protocols import guests

# Of 32 and 64 bits: four that may fetch or not, and two swaps.
ALL_ATOMICS = 20
PLAIN_ATOMICS = 3
FULL = pytest.mark.full


def run_pair(cluster, command):
    """Returns the program's output, and the counters of the target."""
    target, initiator = cluster
    install(cluster, middleware.program("ucx"))
    with counting(target) as counters:
        output = initiator.run(
            "cd $(mktemp -d) && mkfifo replies && "
            f"{command.format('initiator')} <replies | "
            f"hca-on {target.name} {command.format('target')} >replies")
    assert not UCX_COMPLAINT.search(output), output
    return output, counters


def run_checked(cluster, command):
    output, counters = run_pair(cluster, command)
    counts = re.search(r"all equal: (?P<gets>\d+) gets, (?P<atomics>\d+) "
                       r"atomics of (?P<kinds>\d+) kinds", output).groupdict()
    return {name: int(count) for name, count in counts.items()}, counters


@pytest.mark.parametrize("link, transport, kinds", [
    pytest.param("infiniband", "rc_mlx5", ALL_ATOMICS,
                 marks=[cx4.INFINIBAND, FULL]),
    pytest.param("infiniband", "dc_mlx5", ALL_ATOMICS,
                 marks=[cx4.INFINIBAND, FULL]),
    pytest.param("infiniband", "rc_verbs", PLAIN_ATOMICS,
                 marks=[cx4.INFINIBAND, FULL]),
    pytest.param("roce", "rc_mlx5", ALL_ATOMICS, marks=[cx4.ROCE, FULL]),
])
def test_uct(cluster, link, transport, kinds):
    done, counters = run_checked(cluster,
                                 f"hca-ucx {{}} uct mlx5_0 {transport}")
    assert done["kinds"] == kinds
    assert counters["rx_atomic_requests"] == done["atomics"]
    # A remote flush is a read, and one follows each kind of atomic.
    assert counters["rx_read_requests"] >= done["gets"] + kinds


@pytest.mark.parametrize("link, transports", [
    pytest.param("infiniband", "default", marks=cx4.INFINIBAND),
    pytest.param("infiniband", "rc_x", marks=[cx4.INFINIBAND, FULL]),
    pytest.param("infiniband", "dc_x", marks=[cx4.INFINIBAND, FULL]),
    pytest.param("roce", "default", marks=[cx4.ROCE, FULL]),
    pytest.param("roce", "rc_x", marks=[cx4.ROCE, FULL]),
])
def test_ucp(cluster, link, transports):
    choice = "" if transports == "default" else f"UCX_TLS={transports}"
    done, counters = run_checked(cluster, f"env {choice} hca-ucx {{}} ucp")
    assert done["kinds"] == ALL_ATOMICS
    assert counters["rx_atomic_requests"] == done["atomics"]
    # UCP flushes remotely only while something is under way.
    assert counters["rx_read_requests"] > done["gets"]


@cx4.INFINIBAND
@pytest.mark.parametrize("settings", [
    "", pytest.param("UCX_IB_MLX5_DEVX=n", marks=FULL)])
def test_adapter_matches_tags(cluster, settings):
    output, counters = run_pair(
        cluster, f"env UCX_RC_TM_ENABLE=y {settings} hca-ucx {{}} tags")
    print({name: n for name, n in counters.items() if "_tag_" in name})
    assert "all equal: 120 tagged messages" in output
    assert counters["rx_tag_matched"] > counters["rx_tag_rendezvous"] > 0
    assert counters["rx_tag_unexpected"]


@FULL
@pytest.mark.parametrize("link", [
    pytest.param("infiniband", marks=guests()),
    pytest.param("roce", marks=guests("roce", vfs="2"))])
def test_ucp_on_native(cluster, link):
    """With the manual's setting. UCP does its atomics in software here."""
    done, counters = run_checked(cluster,
                                 "env UCX_FENCE_MODE=weak hca-ucx {} ucp")
    assert done["kinds"] == ALL_ATOMICS
    assert counters["rx_write_requests"]
    assert counters["rx_read_requests"] >= done["gets"]
