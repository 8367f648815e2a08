# SPDX-License-Identifier: GPL-2.0-or-later
"""Stock mlx5 drivers, with each other and with every other model."""

import re

import cx4
import pytest
from disks import NVME_DISK, check_disk, nvme_host, nvme_target
from functions import Function, check, rping, set_vfs
from harness import cm_listening, tcp_listening
from interfaces import gid_index, on_vlan
from peers import perftest
from peers import rping as rping_between
from protocols import carried_by_rdma
from test_traffic import BASIC, OPERATIONS, SENDS, WRITES, operations_seen
from transfers import checked_in_software, send_datagrams, send_stream

PERFTESTS = ("ib_send_bw -s 10001", "ib_write_bw -s 100001",
             "ib_read_bw -s 10001 -o 16", "ib_write_lat -s 64",
             "ib_atomic_bw -A FETCH_AND_ADD -o 16")
OF_SOFT_ROCE = {"rc": BASIC, "uc": WRITES, "ud": SENDS}


def gid_of(node):
    if node.cluster.options.infiniband_ports:
        return 0
    return gid_index(node, f"10.11.1.{node.vm.number}")


def checked(cluster, options, settings=""):
    """Both ends send. Returns the operations that both found right."""
    jobs = [node.start(f"{settings} hca-check --{role} node1 --events "
                       "--rounds 6 --max-size 300000 "
                       f"--gid-index {gid_of(node)} "
                       f"--device {node.rdma_device} {options}")
            for node, role in zip(cluster, ("listen", "connect"))]
    return set.intersection(*(operations_seen(job.wait()) for job in jobs))


@cx4.with_each_peer
def test_checked_traffic(cluster, kind):
    operations, ops = ((OF_SOFT_ROCE, "basic") if kind == "soft-roce"
                       else (OPERATIONS, "all"))
    for transport, expected in operations.items():
        options = f"--transport {transport} --ops {ops}"
        assert checked(cluster, options) == expected


@cx4.on_each_link
@pytest.mark.parametrize("options, expected", [
    ("--wr --cq-ex --srq --qps 4", BASIC),
    ("--mtu 256 --grh", BASIC),
    ("--transport ud --multicast", SENDS),
], ids=lambda value: value if isinstance(value, str) else "")
def test_variation(cluster, kind, options, expected):
    assert checked(cluster, options) == expected


@cx4.on_each_link
def test_regions_at_other_addresses(cluster, kind):
    """As on a card: libmlx5 would copy short data from a CQE to the IOVA."""
    assert checked(cluster, "--iova", "MLX5_SCATTER_TO_CQE=0") == BASIC


@cx4.with_each_peer
def test_rping(cluster, kind):
    for server, client in (cluster, cluster[::-1]):
        rping_between(server, client, "ipv4", 10)


@cx4.with_each_peer
def test_perftest(cluster, kind):
    server, client = cluster[::-1]
    for command in PERFTESTS:
        # On a busy host, ACKs are late (-u).
        perftest(server, client, f"{command} -u 17", tcp_listening(18515),
                 f"-x {gid_of(server)}", f"-x {gid_of(client)} {server.name}")


@cx4.with_each_peer
@pytest.mark.parametrize("target", [
    2, pytest.param(1, marks=pytest.mark.full)])
def test_nvme_over_fabrics(cluster, kind, target):
    server, client = cluster if target == 1 else cluster[::-1]
    with nvme_target(server), nvme_host(client, server):
        check_disk(server, client, NVME_DISK)


@cx4.on_each_link
def test_ip(cluster, kind):
    """The receiver's kernel judges the sums and segments of the sender."""
    interface = "ib0" if kind == "infiniband" else "eth0"
    for receiver, sender in (cluster, cluster[::-1]):
        address = f"10.11.1.{receiver.vm.number}"
        send_stream(receiver, sender, address)
        send_datagrams(receiver, sender, address, 1401)
    with checked_in_software(receiver, interface):
        send_stream(receiver, sender, address)


@cx4.ROCE_WITH_NATIVE
def test_vlan(cluster):
    with on_vlan(cluster, 9) as address:
        send_stream(*cluster, address)
        command = f"hca-rping -C 10 -a {address}"
        cluster.pair(f"{command} -s", f"{command} -c", cm_listening())


@cx4.INFINIBAND
@pytest.mark.parametrize("command", [
    "ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_write_lat"])
def test_perftest_on_dc(cluster, command):
    with carried_by_rdma(cluster[0], **{
            "sent" if "read" in command else "received": 200 * 10001}):
        perftest(*cluster, f"{command} -c DC -s 10001 -d mlx5_0",
                 tcp_listening(18515), "", "node1")


@cx4.INFINIBAND
def test_virtual_functions(cluster):
    vfs = []
    for node in cluster:
        guid = f"52:00:00:00:00:c4:00:{node.vm.number:02x}"
        set_vfs(node, 1)
        vf = Function(node, 0)
        for setting in (f"node_guid {guid}", f"port_guid {guid}",
                        "state auto"):
            vf.administer(setting)
        vfs.append(vf.rebind().isolate())
        assert re.sub(":", "", vfs[-1].read("gids/0")).endswith(
            guid.replace(":", ""))
    try:
        for vf in vfs:
            vf.wait_for_carrier()
        rping(vfs)
        check(vfs)
        check(vfs, options="--paging implicit --events")
        vfs[0].run(f"hca-verbs --device {vfs[0].device} tag/rendezvous")
    finally:
        cluster.end_jobs()
        for node in cluster:
            set_vfs(node, 0)
            node.run("ip -all netns delete")
