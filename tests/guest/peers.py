# SPDX-License-Identifier: GPL-2.0-or-later
"""Traffic on Ethernet between our node 1 and a peer of any model."""

import re
from contextlib import contextmanager

import pytest
from harness import cm_listening
from interfaces import changes

ADDRESSES = {"ipv4": "10.11.1.{}", "ipv6": "fd11:1::{}"}
ITERATIONS = 200
DROPS = ("port_too_short", "too_long", "malformed", "bad_icrc",
         "wrong_address", "send_discards")

either_family = pytest.mark.parametrize("family", ADDRESSES)


def address_of(node, family):
    return ADDRESSES[family].format(node.vm.number)


def in_roles(cluster, server):
    return cluster.nodes if server == "native" else cluster.nodes[::-1]


@contextmanager
def link(cluster, lossy):
    """Our adapter must find no fault in the frames of either end."""
    ours = cluster[0]
    if lossy:
        ours.inject("drop rate=1% dir=out seed=1\ndrop rate=1% dir=in seed=2")
    with changes(ours) as counted:
        yield
    assert [name for name in DROPS if counted[name]] == []
    assert all(rule["hits"] for rule in ours.show("faults"))
    assert len(ours.show("faults")) == 2 * lossy


def rping(server, client, family, count):
    address = address_of(server, family)
    command = f"hca-rping -C {count} -S 20001 -a {address}"
    listener = server.start(f"{command} -s")
    listener.wait_until(cm_listening())
    client.run(f"{command} -c")
    listener.wait()


def perftest(server, client, command, ready, at_server, at_client):
    # With -F, a failure to time the CPU on a busy host is not fatal.
    command += f" -F -n {ITERATIONS}"
    listener = server.start(f"{command} {at_server}")
    listener.wait_until(ready)
    output = client.run(f"{command} {at_client}")
    assert re.search(rf"^ *\d+\s+{ITERATIONS}\s", output, re.MULTILINE), output
    listener.wait()
