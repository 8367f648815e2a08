# SPDX-License-Identifier: GPL-2.0-or-later
"""RoCE between network namespaces that share one adapter, as pods do."""

import re
from contextlib import ExitStack, contextmanager

import cx4
import pytest
from functions import CHECK, PF, Function
from harness import cm_listening
from protocols import arranged, guests

IPV4 = r"::ffff:10\.50\.0\.{}"
NATIVE = guests(link="roce", vfs="2")
on_each_model = pytest.mark.parametrize("model", [
    pytest.param("native", marks=NATIVE),
    pytest.param("cx4", marks=cx4.ROCE_WITH_NATIVE)])


def pod_on(function, number, kind, stack):
    """The function, as a namespace sees it that has a link on top of it."""
    pod, name = Function(function.node, function.index), f"pod{number}"
    stack.enter_context(arranged(pod.node, f"""
        ip netns add {name}
        ip link add {name} link {function.interface} type {kind}
        ip link set {name} netns {name}
        ip -n {name} address add 10.50.0.{number}/24 dev {name}
        ip -n {name} address add fd50::{number}/64 dev {name} nodad
        ip -n {name} link set {name} up""", f"""
        ip -n {name} link delete {name}
        ip netns delete {name}"""))
    pod.prefix = f"nsenter --net=/run/netns/{name} "
    pod.address = f"10.50.0.{number}"
    pod.wait_for_gid()
    return pod


@contextmanager
def pods_on(*functions, kind="macvlan mode bridge"):
    with ExitStack() as stack:
        yield [pod_on(function, number, kind, stack)
               for number, function in enumerate(functions, 1)]


def check_by_gid(pods, gid, version, options=""):
    """The GID is a pattern, in which {} stands for each pod's number."""
    jobs = []
    for number, (pod, role) in enumerate(zip(pods, ("listen", "connect")), 1):
        index = re.search(
            rf"GID\[ *(\d+)\]:\s+{gid.format(number)}, RoCE v{version}",
            pod.run(f"ibv_devinfo -v -d {pod.device}"))[1]
        jobs.append(pod.start(f"{CHECK} --device {pod.device} {options} "
                              f"--gid-index {index} --{role} 10.50.0.1"))
    for job in jobs:
        assert re.match(r"ok: bytes=[1-9]", job.wait())


def connect_through_the_cm(server, client):
    listener = server.start(f"ucmatose -b {server.address}")
    listener.wait_until(f"{server.prefix}{cm_listening()}")
    assert "test complete" in client.run(f"ucmatose -s {server.address}")
    listener.wait()


@on_each_model
def test_macvlans(cluster, model):
    pf = Function(cluster[0])
    with pods_on(pf, pf) as pods:
        check_by_gid(pods, IPV4, 2)
        # Linux solicits no neighbour until its link-local address has passed
        # duplicate detection, and an address handle waits only a second.
        for pod in pods:
            pod.node.wait_until(f"{pod.prefix}ip -6 address show scope link "
                                "-tentative | grep inet6")
        check_by_gid(pods, "fd50::{}", 2, "--transport ud")
        check_by_gid(pods, "fd50:[0:]+{}", 1)
        connect_through_the_cm(*pods)


@on_each_model
def test_ipvlans(cluster, model):
    pf = Function(cluster[0])
    with pods_on(pf, pf, kind="ipvlan mode l2") as pods:
        check_by_gid(pods, IPV4, 2)


@on_each_model
def test_macvlans_on_a_vlan(cluster, model):
    vlan = Function(cluster[0])
    with arranged(vlan.node, f"ip link add vlan7 link {vlan.interface} up "
                  "type vlan id 7", "ip link delete vlan7"):
        vlan.interface = "vlan7"
        with pods_on(vlan, vlan) as pods:
            check_by_gid(pods, IPV4, 2)


@NATIVE
def test_macvlans_of_two_functions(cluster):
    node = cluster[0]
    with arranged(node, f"""
            echo 1 >{PF}/sriov_numvfs
            ip link set eth0 vf 0 spoofchk off""", f"""
            ip link set eth0 vf 0 spoofchk on
            echo 0 >{PF}/sriov_numvfs"""):
        vf = Function(node, 0)
        node.run(f"ip link set {vf.interface} up")
        with pods_on(Function(node), vf) as pods:
            check_by_gid(pods, IPV4, 2)
            connect_through_the_cm(*pods)
