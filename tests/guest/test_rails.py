# SPDX-License-Identifier: GPL-2.0-or-later
"""Servers with several adapters and NUMA nodes."""

import re

import pytest
from harness import eventually
from launcher import run_vm
from protocols import MIB, PACKAGES

RAILS = range(1, 5)
MESSAGE = 8 * MIB
# One message through Open MPI, and so through UCX on its default settings.
TRANSFER = f"""
import ctypes, os, random
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world, byte = (ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{{name}}"))
               for name in ("comm_world", "byte"))
message = random.Random(7).randbytes({MESSAGE})
mpi.MPI_Init(None, None)
if os.environ["HCA_NODE"] == "1":
    mpi.MPI_Send(message, len(message), byte, 1, 0, world)
else:
    arrived = ctypes.create_string_buffer(len(message))
    mpi.MPI_Recv(arrived, len(message), byte, 0, 0, world, None)
    print("equal" if arrived.raw == message else "damaged")
mpi.MPI_Finalize()
"""


def servers(model, link, *marks):
    return pytest.param(f"{model}-{link}", marks=[*marks, pytest.mark.cluster(
        rails=len(RAILS), numa=2, cpus=2, models=(model,), link=link,
        packages=PACKAGES)])


on_servers = pytest.mark.parametrize("kind", [
    servers("native", "infiniband"),
    servers("native", "roce", pytest.mark.full),
    servers("cx4", "infiniband", pytest.mark.full),
    servers("cx4", "roce", pytest.mark.full)])


def device(node, rail):
    return f"{node.rdma_device[:-1]}{rail - 1}"


def of_each_rail(node, file):
    return node.run("cat " + " ".join(
        f"/sys/class/infiniband/{device(node, rail)}/{file}"
        for rail in RAILS)).splitlines()


def bytes_received(node):
    """By the counters of each rail's adapter in QEMU."""
    return [int(value) for value in node.run(
        "hca-ctl show counters function=pf counter=received_bytes "
        "--column value").split()]


@on_servers
def test_each_adapter_has_its_place_and_names(cluster, kind):
    node = cluster[1]
    assert of_each_rail(node, "device/numa_node") == ["0", "0", "1", "1"]
    assert of_each_rail(node, "device/local_cpulist") == ["0", "0", "1", "1"]
    assert of_each_rail(node, "node_desc") == [
        f"node2 {device(node, rail)}" for rail in RAILS]
    for rail, guid in zip(RAILS, of_each_rail(node, "node_guid")):
        assert int(node.run(f"hca-ctl --rail {rail} show functions "
                            "--column guid"), 16) == int(
                                guid.replace(":", ""), 16)


@on_servers
def test_ucx_spreads_one_transfer_over_rails(cluster, kind):
    for node in cluster:
        node.write("/tmp/transfer.py", TRANSFER)
    before = bytes_received(cluster[1])
    assert cluster[0].run(
        "mpirun --host node1,node2 python3 /tmp/transfer.py") == "equal\n"
    carried = [new - old for new, old
               in zip(bytes_received(cluster[1]), before, strict=True)]
    print("bytes on each rail:", carried)
    assert sum(carried) >= MESSAGE
    assert sum(part > MESSAGE / 8 for part in carried) >= 2, carried


@on_servers
def test_pulled_cable_takes_down_only_its_rail(cluster, kind):
    node1, node2 = cluster
    node2.run(f"hca-ctl --device {device(node2, 3)} link down")
    for node in cluster:
        eventually(lambda: of_each_rail(node, "ports/1/state"),
                   ["4: ACTIVE", "4: ACTIVE", "1: DOWN", "4: ACTIVE"])
    for rail in (1, 2, 4):
        node1.run(f"ping -c1 -w100 node2-rail{rail}")
    assert node1.attempt("ping -c1 -w1 node2-rail3").status
    node2.run("hca-ctl clear")
    node1.wait_until("ping -c1 -w1 node2-rail3")


# MPICH brings lstopo along, and its tests have made that layer.
@pytest.mark.full
@pytest.mark.cluster(nodes=1, rails=8, numa=4, cpus=4, packages=("mpich",))
def test_lstopo_shows_each_adapter_in_its_package(cluster):
    packages = cluster[0].run("lstopo-no-graphics").split("Package L#")[1:]
    assert [re.findall(r'NUMANode L#(\d)|OpenFabrics "(\w+)"', package)
            for package in packages] == [
        [(str(node), ""), ("", f"hca_{2 * node}"), ("", f"hca_{2 * node + 1}")]
        for node in range(4)]


def test_added_devices_leave_the_rails_alone(no_cluster, scratch):
    """The added adapter comes first on the bus. The disk is an NVMe."""
    disk = scratch / "disk"
    disk.write_bytes(b"hello".ljust(MIB, b"\0"))
    result = run_vm(
        "--numa", 2, "--qemu-args",
        f"-device hca,id=extra,guid=0x500 -drive if=none,id=disk,format=raw,"
        f"file={disk} -device nvme,drive=disk,serial=1", "--", "sh", "-ec", """
        cat /sys/class/infiniband/hca_1/node_guid
        ip -br -4 address | grep ^ib | tr -s ' '
        hca-ctl show ports --column state
        modprobe nvme
        until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
        head -c 5 /dev/nvme0n1
        echo reply | dd of=/dev/nvme0n1 conv=fsync status=none""")
    assert result.stdout.splitlines() == [
        "0000:0000:0000:0500", "ib0 UP 10.11.1.1/24 ", "ACTIVE", "hello"
    ], result.stderr
    assert disk.read_bytes().startswith(b"reply")
