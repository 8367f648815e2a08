# SPDX-License-Identifier: GPL-2.0-or-later
"""Virtual functions on two nodes, under opensm."""

import ipaddress
import json
import re

import pytest
from functions import (DRIVER, PF, Background, Function, active, check,
                       copy_over_ipoib, isolated, leave_namespaces, rping,
                       set_vfs, subnet_records)
from hcavm.host import CHECKOUT

VFS = 4
pytestmark = pytest.mark.cluster(vfs=VFS)

PARTITIONS = "/etc/opensm/partitions.conf"
DEFAULT_PARTITION = "Default=0x7fff,ipoib:ALL=full;\n"


@pytest.fixture(autouse=True)
def tidy(cluster):
    yield
    cluster.end_jobs()
    for node in cluster:
        leave_namespaces(node)
        set_vfs(node, cluster.options.vfs)
        # A VF that was made anew has another QP behind the same address.
        node.run("ip neighbour flush all")


def short_gid(function):
    """As saquery prints it."""
    return str(ipaddress.ip_address(function.read("gids/0")))


def listed(node, index):
    """What `ip link` says of a VF."""
    link, = json.loads(node.run(f"cd {PF}/net && ip -json -s link show *"))
    return link["vfinfo_list"][index]


def test_vfs_share_the_lid_and_have_their_own_guids(cluster):
    node = cluster[1]
    functions = [Function(node), *(Function(node, i) for i in range(VFS))]
    assert {each.read("state") for each in functions} == {"4: ACTIVE"}
    assert len({each.read("lid") for each in functions}) == 1
    gids = {short_gid(each) for each in functions}
    assert len(gids) == len(functions)
    for gid in gids:
        # The VF asks the subnet administrator through its own QP1.
        assert f"{gid}\n" in node.run(
            f"saquery -C {functions[-1].device} --sgid-to-dgid {gid}-{gid}")
    capabilities = node.run(f"lspci -vs {functions[0].pci}")
    assert "(SR-IOV)" in capabilities and "(ARI)" in capabilities


def test_subnet_management_belongs_to_the_pf(cluster):
    node = cluster[1]
    query = "smpquery -D nodeinfo 0 -C"
    assert "Channel Adapter" in node.run(f"{query} {Function(node).device}")
    assert node.attempt(f"{query} {Function(node, 0).device}").status != 0


def test_vf_keeps_a_description_of_its_own(cluster):
    node = cluster[1]
    pf, vf = (f"/sys/class/infiniband/{each.device}/node_desc"
              for each in (Function(node), Function(node, 0)))
    before = node.run(f"cat {pf}")
    node.write(vf, "tenant")
    assert node.run(f"cat {vf} {pf}") == "tenant\n" + before


def test_too_many_vfs_are_refused(cluster):
    job = cluster[0].attempt(f"echo {VFS + 1} >{PF}/sriov_numvfs")
    assert "out of range" in job.output


def test_traffic_between_several_pairs_at_once(cluster):
    near = isolated(cluster[0], 0, 1, 2, 3)
    far = isolated(cluster[1], 0, 1, 2)
    pairs = [(near[0], near[1]), (near[2], far[0]), (far[1], near[3]),
             (far[2], Function(cluster[1]))]
    copy_over_ipoib(*pairs)
    rping(*pairs)
    rping(*(pair[::-1] for pair in pairs))
    check(*pairs, options="--ops all")
    check(*pairs, options="--transport ud --grh")


def test_counters_count_one_function(cluster):
    node = cluster[1]
    busy, idle = Function(node, 0), Function(node, 1)

    def counts(vf):
        stats = listed(node, vf.index)["stats"]
        return (stats["tx"]["tx_bytes"], stats["rx"]["bytes"],
                4 * int(vf.read("counters/port_xmit_data")),
                4 * int(vf.read("counters/port_rcv_data")))

    before = counts(busy), counts(idle)
    output = node.run(f"hca-check --device {busy.device} --events --ops send "
                      "--rounds 2 --max-size 300000")
    moved = int(re.search(r"bytes=(\d+)", output)[1])
    for old, new in zip(before[0], counts(busy)):
        assert moved <= new - old < 2 * moved
    for old, new in zip(before[1], counts(idle)):
        assert new - old < moved / 100


def test_new_guids_are_used(cluster):
    node = cluster[1]
    vf, old = Function(node, 0), listed(node, 0)
    vf.administer("node_guid 02:00:00:00:00:00:aa:01")
    vf.administer("port_guid 02:00:00:00:00:00:aa:02")
    new = listed(node, 0)
    assert new["node guid"] == "02:00:00:00:00:00:aa:01"
    assert new["port guid"] == "02:00:00:00:00:00:aa:02"
    vf.wait_for("gids/0", ":0200:0000:0000:aa02")
    vf = vf.rebind()
    assert node.run(f"cat {vf.port}/../../node_guid") == (
        "0200:0000:0000:aa01\n")
    rping((*isolated(node, 0), Function(cluster[0])))
    vf.administer(f"node_guid {old['node guid']}")
    vf.administer(f"port_guid {old['port guid']}")


def test_link_state_concerns_one_vf(cluster):
    peer = Function(cluster[0])
    vf, other = isolated(cluster[1], 1, 2)
    vf.administer("state disable")
    assert listed(vf.node, 1)["link_state"] == "disable"
    vf.wait_for("state", "DOWN")
    assert peer.node.attempt(f"ping -c 1 -W 1 {vf.address}").status == 1
    check((other, peer))
    vf.administer("state auto")
    vf.wait_for_carrier()
    check((vf, peer))


def test_memberships_and_guid_go_with_the_vf(cluster):
    manager, node = cluster
    vf, other = isolated(node, 1, 2)
    gid = short_gid(vf)
    assert f"{gid}\n" in subnet_records(manager, "MCMR")
    # Now its driver cannot leave the groups, and the device has to.
    vf.administer("state disable")
    node.run(f"echo {vf.pci} >{DRIVER}/unbind")
    query = f"saquery --smkey 1 -C {Function(manager).device}"
    manager.wait_until(f"{query} MCMR >/tmp/members && "
                       f"! grep '{gid}$' /tmp/members")
    manager.wait_until(f"! {query} --sgid-to-dgid {gid}-{gid} | grep dlid")
    assert f"{short_gid(other)}\n" in subnet_records(manager, "MCMR")
    vf.administer("state auto")
    node.run(f"echo {vf.pci} >{DRIVER}/bind")


def test_quota_binds_one_vf(cluster):
    node = cluster[1]
    vf, other = Function(node, 2), Function(node, 3)
    quota = f"{PF}/sriov/2/max_qps"
    default = node.run(f"cat {quota}")
    for bad in ("0", "65537", "many"):
        assert node.attempt(f"echo {bad} >{quota}").status == 1
    node.write(quota, "8")
    many = "hca-check --events --qps 8 --rounds 1 --max-size 1000 --device"
    job = node.attempt(f"{many} {vf.device}")
    assert job.status == 1 and "create_qp" in job.output, str(job)
    node.run(f"{many} {other.device}")
    vf = vf.rebind()
    assert re.search(r"max_qp:\s+8\n",
                     node.run(f"ibv_devinfo -vd {vf.device}"))
    node.write(quota, default)
    node.run(f"{many} {vf.rebind().device}")


def set_partitions(manager, text):
    manager.run("mkdir -p /etc/opensm")
    manager.write(PARTITIONS, DEFAULT_PARTITION + text)
    manager.run("pkill -HUP -x opensm")


def test_partition_is_only_for_vfs_that_were_given_it(cluster):
    manager, node = cluster
    peer = Function(manager)
    given, denied = isolated(node, 0, 1)
    set_partitions(manager, "blue=0x123,ipoib:ALL=full;\n")
    for pf in (peer, Function(node)):
        pf.wait_for("pkeys/1", "0x8123")
    entry = f"{PF}/sriov/0/port1_pkeys/5"
    assert node.run(f"cat {entry}") == "none\n"
    assert node.attempt(f"echo 255 >{entry}").status == 1
    node.write(entry, "1")
    given.wait_for("pkeys/5", "0x8123")
    assert "0x8123" not in denied.read("pkeys/*")

    for host, end in enumerate((peer, given, denied), 1):
        end.run(f"ip link add link {end.interface} blue type ipoib pkey 0x123")
        end.run(f"ip address add 10.12.0.{host}/24 dev blue")
        end.run("ip link set blue up")
    for end in (peer, given):
        end.wait_for_carrier("blue")
    given.run("ping -c 1 -w 60 10.12.0.1")
    ping = "ping -c 1 -W 1 10.12.0.1"
    assert node.attempt(denied.prefix + ping).status == 1

    node.write(entry, "none")
    given.wait_for("pkeys/5", "0x0000")
    assert node.attempt(given.prefix + ping).status == 1
    for end in (peer, given, denied):
        end.run("ip link delete blue")
    set_partitions(manager, "")


def test_vfs_return_after_opensm_restarts(cluster):
    manager, node = cluster
    pair = (*isolated(manager, 0), *isolated(node, 3))
    manager.run("pkill -KILL -x opensm")
    manager.wait_until("! pgrep -x opensm")
    cluster.vms.set_up([manager.vm], "sm")
    for vf in pair:
        manager.wait_until(f"saquery --smkey 1 -C {Function(manager).device} "
                           f"MCMR | grep '{short_gid(vf)}$'")
    pair[0].node.wait_until(f"{pair[0].prefix}ping -c 1 {pair[1].address}")
    rping(pair)


def test_reset_of_a_busy_vf_spares_the_others(cluster):
    manager, node = cluster
    victim, first, second = isolated(node, 0, 1, 2)
    spared = [Background(first, second, "--transport uc"),
              Background(Function(node), Function(manager))]
    Background(victim, Function(manager))
    node.write(f"{victim.path}/reset", "1")
    node.wait_until(f"grep ACTIVE {victim.path}/infiniband/*/ports/1/state")
    for traffic in spared:
        traffic.assert_intact()
    node.run(f"hca-check --events --rounds 1 --max-size 100000 "
             f"--device {active(node, 0).device}")


def test_disabling_busy_vfs_spares_the_others(cluster):
    manager, node = cluster
    spared = Background(Function(node), *isolated(manager, 0),
                        "--transport uc")
    Background(*isolated(node, 0), Function(manager))
    set_vfs(node, 0)
    assert len(node.run("ls /sys/class/infiniband").split()) == 1
    set_vfs(node, VFS)
    spared.assert_intact()


@pytest.mark.cluster(nodes=1, vfs=2)
def test_example_of_the_manual(cluster):
    text = (CHECKOUT / "docs/reference/sriov.md").read_text()
    example = re.search(r"## Network namespaces.*?```sh\n(.*?)```", text,
                        re.DOTALL)[1]
    node = cluster[0]
    node.write("/tmp/example.sh", example)
    output = node.run("sh -e /tmp/example.sh")
    assert "rdma-ping-2" in output
    devices = [node.run(f"ip netns exec {space} ls /sys/class/infiniband")
               for space in ("red", "blue")]
    assert [len(each.split()) for each in devices] == [1, 1]
    assert len(node.run("ls /sys/class/infiniband").split()) == 1
    node.run("ip -all netns delete")
    # Deleted namespaces linger for a moment, and forbid the change.
    node.wait_until("rdma system set netns shared")
    for index in (0, 1):
        node.wait_until(f"ls {PF}/virtfn{index}/net/*")


def assert_vf_is_reached_again(cluster):
    server, = isolated(cluster[1], 1)
    client = Function(cluster[0])
    # The cable went down at this end too.
    client.wait_for_carrier()
    rping((server, client))


def test_pf_is_removed_with_its_vfs(cluster):
    node = cluster[1]
    Background(*isolated(node, 0), Function(cluster[0]))
    node.run(f"echo {Function(node).pci} >{DRIVER}/unbind")
    assert node.run("ls /sys/class/infiniband") == ""
    assert node.holdings() == [0, 0]
    node.write(f"{DRIVER}/bind", PF.rpartition("/")[2])
    cluster.vms.set_up([node.vm], "native", f"vfs={VFS}", "active")
    assert_vf_is_reached_again(cluster)


def test_reset_of_the_pf_brings_its_vfs_back(cluster):
    node = cluster[1]
    node.write(f"{PF}/reset", "1")
    pf = Function(node)
    node.run(f"ip address add {pf.address}/24 dev {pf.interface} && "
             f"ip link set {pf.interface} up")
    cluster.vms.set_up([node.vm], "active")
    assert_vf_is_reached_again(cluster)
