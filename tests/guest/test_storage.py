# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's storage protocols. Node 1 serves, and node 2 is the client."""

import json

import pytest
from protocols import (MIB, PORT, arranged, carried_by_rdma, digest, fill,
                       guests)

pytestmark = guests()

SERVER = "10.11.1.1"
DISK = "/dev/ram0"
DISK_BYTES = 16 * MIB
CONFIG = "/sys/kernel/config"
BACKSTORE = f"{CONFIG}/target/core/iblock_0/disk"
SCSI_DISK = "/sys/class/scsi_disk/*/device/block/*"

# Small blocks travel inside the command, and the others by RDMA. A buffer that
# starts inside a page makes the client register memory at an offset.
FIO = f"""fio --output-format=json --ioengine=libaio --direct=1 --iodepth=16 \
    --rw=randwrite --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
    --filename={{}} --group_reporting \
    --name=small --bsrange=512-16k --size={MIB} \
    --name=large --bsrange=64k-1m --iomem_align=512 --offset={MIB}"""


@pytest.fixture
def ram_disk(cluster):
    with arranged(cluster[0], f"""
            modprobe configfs
            mountpoint -q {CONFIG} || mount -t configfs none {CONFIG}
            modprobe brd rd_nr=1 rd_size={DISK_BYTES // 1024}""",
                  "modprobe -r brd"):
        yield


@pytest.fixture
def backstore(cluster, ram_disk):
    cluster[1].run("modprobe sd_mod")
    with arranged(cluster[0], f"""
            modprobe target_core_iblock
            mkdir -p {BACKSTORE}
            echo udev_path={DISK} >{BACKSTORE}/control
            echo 1 >{BACKSTORE}/enable""",
                  f"rmdir {BACKSTORE} $(dirname {BACKSTORE})"):
        yield


def check_disk(cluster, in_sysfs):
    """The client's disk must be the server's, and pass fio's verification."""
    server, client = cluster
    client.wait_until(f"dd if=/dev/$(basename {in_sysfs}) iflag=direct "
                      "count=1 | wc -c | grep -x 512")
    disk = "/dev/" + client.run(f"basename {in_sysfs}").strip()

    old = fill(server, DISK, DISK_BYTES)
    server.run(f"sync {DISK}")
    with carried_by_rdma(server, sent=DISK_BYTES):
        assert digest(client, disk, direct=True) == old

    least = DISK_BYTES * 3 // 4  # Blocks of random sizes leave gaps.
    with carried_by_rdma(server, received=least, sent=least):
        job, = json.loads(client.run(FIO.format(disk)))["jobs"]
    assert job["error"] == 0
    assert job["read"]["io_bytes"] == job["write"]["io_bytes"] >= least
    assert old != digest(server, DISK, direct=True) == digest(
        client, disk, direct=True)


def test_nvme_over_fabrics(cluster, ram_disk):
    server, client = cluster
    name = "nqn.2025-01.test.hca:disk"
    subsystem = f"{CONFIG}/nvmet/subsystems/{name}"
    port = f"{CONFIG}/nvmet/ports/1"
    with arranged(server, f"""
            modprobe nvmet_rdma
            mkdir {subsystem} {subsystem}/namespaces/1 {port}
            echo 1 >{subsystem}/attr_allow_any_host
            echo {DISK} >{subsystem}/namespaces/1/device_path
            echo 1 >{subsystem}/namespaces/1/enable
            echo rdma >{port}/addr_trtype
            echo ipv4 >{port}/addr_adrfam
            echo {SERVER} >{port}/addr_traddr
            echo 4420 >{port}/addr_trsvcid
            ln -s {subsystem} {port}/subsystems""", f"""
            rm {port}/subsystems/{name}
            rmdir {port} {subsystem}/namespaces/1 {subsystem}"""), \
        arranged(client, f"""
            modprobe nvme_rdma
            nvme connect -t rdma -a {SERVER} -s 4420 -n {name} \
                --keep-alive-tmo 120""", f"nvme disconnect -n {name}"):
        check_disk(cluster, "/sys/block/nvme?n1")


def test_srp(cluster, backstore):
    server, client = cluster
    target, initiator = (node.run(f"tr -d : <{PORT}/gids/0").strip()
                         for node in cluster)
    group = f"{CONFIG}/target/srpt/0x{target}/tpgt_1"
    # An initiator's name is an extension, zero here, and its port's GUID.
    acl = f"{group}/acls/0x{initiator[16:]:0>32}"
    with arranged(server, f"""
            modprobe ib_srpt
            mkdir -p {group}/lun/lun_0 {acl}/lun_0
            ln -s {BACKSTORE} {group}/lun/lun_0/disk
            ln -s {group}/lun/lun_0 {acl}/lun_0/disk
            echo 1 >{group}/enable""", f"""
            echo 0 >{group}/enable
            rm {acl}/lun_0/disk {group}/lun/lun_0/disk
            rmdir {acl}/lun_0 {acl} {group}/lun/lun_0 {group}
            rmdir $(dirname {group}) {CONFIG}/target/srpt
            modprobe -r ib_srpt"""):
        # The subnet manager must first learn of the port's new capability.
        client.wait_until("ibsrpdm -c | grep id_ext >/tmp/srp-target")
        with arranged(client, """
                modprobe ib_srp
                cat /tmp/srp-target >/sys/class/infiniband_srp/*/add_target""",
                      "modprobe -r ib_srp"):
            check_disk(cluster, SCSI_DISK)


def test_iser(cluster, backstore):
    server, client = cluster
    name = "iqn.2025-01.test.hca:disk"
    group = f"{CONFIG}/target/iscsi/{name}/tpgt_1"
    portal = f"{group}/np/{SERVER}:3260"
    iscsiadm = f"iscsiadm -m node -T {name} -p {SERVER} -I iser"
    client.write("/etc/iscsi/initiatorname.iscsi",
                 "InitiatorName=iqn.2025-01.test.hca:client\n")
    client.run("modprobe ib_iser")
    client.start("iscsid --foreground").wait_until(
        "grep ISCSIADM /proc/net/unix")
    with arranged(server, f"""
            modprobe -a iscsi_target_mod ib_isert
            mkdir -p {group}/lun/lun_0 {portal}
            ln -s {BACKSTORE} {group}/lun/lun_0/disk
            echo 1 >{portal}/iser
            echo 0 >{group}/attrib/authentication
            echo 1 >{group}/attrib/generate_node_acls
            echo 0 >{group}/attrib/demo_mode_write_protect
            echo 1 >{group}/enable""", f"""
            echo 0 >{group}/enable
            rm {group}/lun/lun_0/disk
            rmdir {portal} {group}/lun/lun_0 {group} $(dirname {group})"""), \
        arranged(client, f"{iscsiadm} -o new; {iscsiadm} --login",
                 f"{iscsiadm} --logout; {iscsiadm} -o delete"):
        check_disk(cluster, SCSI_DISK)


@pytest.fixture
def nfs_server(cluster):
    with arranged(cluster[0], """
            modprobe -a nfsd rpcrdma
            mount -t nfsd none /proc/fs/nfsd
            mount -t tmpfs none /srv
            rpcbind
            exportfs -o rw,fsid=0,insecure,no_root_squash node2:/srv
            rpc.mountd
            rpc.nfsd --rdma=20049 2
            echo Y >/proc/fs/nfsd/v4_end_grace""", """
            rpc.nfsd 0
            exportfs -ua
            pkill -x 'rpc.mountd|rpcbind'
            umount /srv /proc/fs/nfsd
            while pgrep -x 'rpc.mountd|rpcbind'; do sleep 0.1; done"""):
        yield


@pytest.mark.parametrize("version, path", [("3", "/srv"), ("4.2", "/")])
def test_nfs(cluster, nfs_server, version, path):
    server, client = cluster
    # From what fits in the call itself to several of the largest transfers.
    sizes = (1, 1001, 4097, 65537, 5 * MIB + 3)
    options = f"vers={version},proto=rdma,port=20049,nolock"
    served = [fill(server, f"/srv/served{size}", size) for size in sizes]
    with arranged(client, f"mount -t nfs -o {options} node1:{path} /mnt",
                  "umount /mnt"):
        with carried_by_rdma(server, sent=sum(sizes)):
            assert served == [digest(client, f"/mnt/served{size}")
                              for size in sizes]
        with carried_by_rdma(server, received=sum(sizes)):
            written = [fill(client, f"/mnt/written{size}", size)
                       for size in sizes]
        assert written == [digest(server, f"/srv/written{size}")
                           for size in sizes]
        # A long listing comes in a reply chunk.
        server.run("mkdir /srv/many && touch /srv/many/{1..500}")
        assert client.run("ls /mnt/many") == server.run("ls /srv/many")
