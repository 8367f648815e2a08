# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of Ethernet ports do with interfaces and GID tables."""

import re
from contextlib import ExitStack, contextmanager
from ipaddress import IPv6Address

from harness import cm_listening, eventually
from protocols import arranged, statistics

ETH0 = "/sys/class/net/eth0"
MTU = 9000
BROADCAST = "ff:ff:ff:ff:ff:ff"
EXPERIMENTAL = "88b5"  # an EtherType


@contextmanager
def on_all(nodes, setup, undo):
    with ExitStack() as stack:
        for node in nodes:
            stack.enter_context(arranged(node, setup, undo))
        yield


def with_mtu(nodes, mtu):
    return on_all(nodes, f"ip link set eth0 mtu {mtu}",
                  f"ip link set eth0 mtu {MTU}")


@contextmanager
def on_vlan(nodes, vlan, options=""):
    """Yields node 1's address on it."""
    with on_all(nodes, f"""
            ip link add vlan{vlan} link eth0 type vlan id {vlan} {options}
            ip address add 10.12.{vlan}.$HCA_NODE/24 dev vlan{vlan}
            ip link set vlan{vlan} up""", f"ip link delete vlan{vlan}"):
        yield f"10.12.{vlan}.1"


def mac_of(node):
    return node.run(f"cat {ETH0}/address").strip()


def wait_for_link(nodes):
    for node in nodes:
        node.wait_until(f"grep up {ETH0}/operstate")


@contextmanager
def changes(node):
    """Yields a dictionary, which in the end has what each counter gained."""
    before, gained = statistics(node), {}
    yield gained
    gained |= {name: value - before.get(name, 0)
               for name, value in statistics(node).items()}


def gids(node, device=None, port=1):
    """The indices in a port's table, by address and version of RoCE."""
    device = device or node.rdma_device
    found = re.findall(r"GID\[ *(\d+)\]:\s+(\S+), RoCE v(\d)",
                       node.run(f"ibv_devinfo -v -d {device} -i {port}"))
    return {(str(IPv6Address(gid).ipv4_mapped or IPv6Address(gid)),
             int(version)): int(index) for index, gid, version in found}


def gid_index(node, address, version=2, **where):
    eventually(lambda: (address, version) in gids(node, **where), True)
    return gids(node, **where)[address, version]


def rping(cluster, address):
    command = f"hca-rping -C 10 -S 5001 -a {address}"
    cluster.pair(f"{command} -s", f"{command} -c", cm_listening())


def send_frames(node, destinations, source, interface="eth0", prefix=""):
    """The shortest ones, of a type that no kernel takes."""
    frames = "".join(f"{destination}{source}{EXPERIMENTAL}{'00' * 46}"
                     for destination in destinations).replace(":", "")
    escaped = re.sub("..", r"\\x\g<0>", frames)
    node.run(f"printf '{escaped}' >/tmp/frames && "
             f"{prefix}socat -u -b 60 OPEN:/tmp/frames INTERFACE:{interface}")


class Listener:
    """Finds out which of some addresses the receiver's adapter lets in."""

    def __init__(self, receiver, sender, addresses):
        self.sender = sender
        self.source = mac_of(sender)
        self.addresses = addresses
        self.dump = receiver.start(
            "tcpdump --no-promiscuous-mode --immediate-mode -lqtnei eth0 "
            f"ether proto 0x{EXPERIMENTAL}")
        self.dump.wait_for_output("listening on")

    def heard(self):
        """The broadcast comes last, and always arrives."""
        start = len(self.dump.output)
        send_frames(self.sender, [*self.addresses, BROADCAST], self.source)
        lines = self.dump.wait_for_output(
            rf"(?s)\A.{{{start}}}(.*){BROADCAST}")[1]
        return sorted(re.findall(r"> ([\w:]{17})", lines))

    def wait_to_hear(self, addresses):
        eventually(self.heard, sorted(addresses))
