# SPDX-License-Identifier: GPL-2.0-or-later
"""The VFs of stock mlx4 drivers, whose PF's driver relays their MADs."""

import itertools
import re
from ipaddress import ip_address

import cx3
import pytest
from endless import Traffic, between_pfs
from functions import PF, Background, Function, active, check, isolated, rping
from hcavm.run.migration import migrate
from test_sriov import set_partitions

VFS = 4
IOV = "/sys/class/infiniband/mlx4_0/iov"
pytestmark = cx3.full
on_infiniband = pytest.mark.cluster(models=("cx3",), vfs=VFS)


def on_roce(**options):
    return pytest.mark.cluster(models=("cx3",), link="roce", vfs=2, **options)


@pytest.fixture(autouse=True)
def spend(cluster):
    cluster.spent = True


def move_to_partition(vf, pkey):
    """IPoIB follows entry 0. MADs need the default partition somewhere."""
    table = f"{IOV}/ports/1/pkeys"
    vf.node.wait_until(f"grep -r {pkey:#x} {table}")
    index = vf.node.run(f"cd {table} && grep -l {pkey:#x} *").strip()
    entries = f"{IOV}/{vf.pci}/ports/1/pkey_idx"
    vf.node.run(f"echo 0 >{entries}/1 && echo {index} >{entries}/0")
    return vf.rebind().isolate()


def multicast(receiver, sender):
    command = "mckey -m 239.1.2.3 -C 10 -b"
    job = receiver.start(f"stdbuf -oL {command} {receiver.address}")
    job.wait_for_output("receiving data")
    sender.run(f"{command} {sender.address} -s")
    job.wait()


def assert_partitions_work(pairs):
    for server, client in pairs:
        client.node.wait_until(
            f"{client.prefix}ping -c 1 -W 1 {server.address}")
    rping(*pairs)
    for pair in pairs:
        multicast(*pair)
    for (server, _), (_, client) in zip(pairs, pairs[1:]):
        assert client.node.attempt(
            f"{client.prefix}ping -c 1 -W 1 {server.address}").status == 1


@on_infiniband
def test_vfs_in_separate_partitions_outlive_opensm(cluster):
    manager = cluster[0]
    set_partitions(manager, "".join(
        f"p{index}={0x100 + index:#x},ipoib:ALL=full;\n"
        for index in range(VFS)))
    pairs = [[move_to_partition(active(node, index), 0x8100 + index)
              for node in cluster] for index in range(VFS)]
    assert_partitions_work(pairs)
    manager.wait_until("! pkill -KILL -x opensm")
    cluster.vms.set_up([manager.vm], "sm")
    # A PF joins in the name of its VFs.
    for node, index in itertools.product(cluster, range(VFS)):
        member = Function(node).read("gids/0")
        group = f"ff12:401b:{0x8100 + index:x}::ffff:ffff"
        manager.wait_until(f"saquery --smkey 1 -C mlx4_0 --gid {member} "
                           f"--mgid {group} MCMR | grep PortGid")
    assert_partitions_work(pairs)


@on_infiniband
def test_reset_of_a_vf_spares_the_others(cluster):
    manager, node = cluster
    pair = (*isolated(manager, 0), *isolated(node, 1))
    spared = Background(*pair, "--grh")
    victim = Function(node, 0)
    node.run(f"cd -P {PF}/driver && echo {victim.pci} >unbind && "
             f"echo 1 >{victim.path}/reset && echo {victim.pci} >bind")
    spared.assert_intact()
    check((pair[0], *isolated(node, 0)), options="--grh")


@on_infiniband
def test_vfs_migrate_under_traffic(cluster):
    pair = [isolated(node, 0)[0] for node in cluster]
    traffic = Traffic(between_pfs(cluster), pair, options="--grh")
    for node in cluster:
        migrate(node.vm)
        traffic.await_progress()
    traffic.finish()
    # The channel and the relay of MADs have moved too.
    rping(pair)


@on_infiniband
def test_alias_guid_is_the_administrators(cluster):
    manager, node = cluster
    node.write(f"{IOV}/ports/1/admin_guids/1", "0x5200000000c30001")
    active(node, 0).wait_for("gids/0", "5200:0000:00c3:0001")
    Function(node, 0).rebind()
    server, client = *isolated(manager, 0), *isolated(node, 0)
    node.wait_until(f"{client.prefix}ping -c 1 -W 1 {server.address}")
    rping((server, client))


def routed(function):
    """mlx4_ib ignores namespaces, so rules keep its traffic off loopback."""
    node, address, name = function.node, function.address, function.interface
    table = address.rpartition(".")[2]
    node.run(f"""cd /proc/sys/net/ipv4/conf/{name} &&
        echo 1 >accept_local && ip -batch - <<EOF
        address replace {address}/24 dev {name}
        link set {name} up
        route add 10.11.1.0/24 dev {name} table {table}
        rule add priority 1 iif {name} to {address} lookup local
        rule add priority 1 from {address} to {address} lookup local
        rule add priority 2 from {address} lookup {table}\nEOF""")
    function.wait_for_carrier()
    function.wait_for("gids/1", ip_address(address).packed.hex(":", 2))
    return function


def rping_from_own_address(server, client):
    command = f"hca-rping -C 10 -S 1000 -a {server.address}"
    job = server.start(f"{command} -s")
    job.wait_until(f"rdma resource show cm_id link {server.device}/1 | "
                   "grep LISTEN")
    before = int(client.read("counters/port_rcv_packets"))
    client.run(f"{command} -c -I {client.address}")
    job.wait()
    assert int(client.read("counters/port_rcv_packets")) >= before + 20


def answering_for(address, asker):
    """The MACs in the replies to ARP."""
    return set(re.findall(r"reply from \S+ \[(\S+)\]", asker.run(
        f"busybox arping -b -c 3 -I {asker.interface} {address}")))


@pytest.mark.parametrize("steering", [
    pytest.param("groups", marks=on_roce()),
    pytest.param("rules", marks=on_roce(append=cx3.WITH_RULES))])
def test_vfs_on_roce(cluster, steering):
    for node in cluster:
        node.run("ip rule add priority 3 lookup local && "
                 "ip rule delete priority 0")
    (pf, a, b), (_, c, d) = (
        [routed(Function(node, index)) for index in (None, 0, 1)]
        for node in cluster)
    for server, client in (a, c), (d, b), (a, b), (pf, a), (b, pf), (pf, d):
        client.run(f"ping -c 1 -s 8000 -I {client.address} {server.address}")
        rping_from_own_address(server, client)
        check((server, client), options="--gid-index 1")
    check((a, b), (c, pf), options="--gid-index 0 --transport ud")
    multicast(a, b)
    multicast(c, a)
    migrate(cluster[0].vm)
    check((a, c), (b, pf), options="--gid-index 1")
    multicast(a, b)


@on_roce()
def test_administration_of_a_vf_on_roce(cluster):
    mac = "02:00:00:00:c3:01"
    node = cluster[0]
    vf = Function(node, 0)
    vf.administer(f"mac {mac}")
    for setting in ("vlan 5", "spoofchk on"):
        with pytest.raises(AssertionError, match="not supported"):
            vf.administer(setting)
    node.run(f"cd -P {PF}/driver && echo {vf.pci} >unbind && "
             f"echo 1 >{vf.path}/reset && echo {vf.pci} >bind")
    vf = routed(Function(node, 0))
    assert mac in node.run(f"ip link show {vf.interface}")
    for function in vf, Function(node):
        assert answering_for(function.address, Function(cluster[1])) == {
            function.run(f"cat {function.path}/net/*/address").strip()}
    rping_from_own_address(vf, routed(Function(cluster[1], 0)))
    for state, flag in [("disable", "NO-CARRIER"), ("auto", "LOWER_UP")] * 5:
        vf.administer(f"state {state}")
        node.wait_until(f"ip link show {vf.interface} | grep {flag}")
