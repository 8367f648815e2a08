# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's storage protocols. Node 1 serves, and node 2 is the client."""

import pytest
from disks import (BACKSTORE, CONFIG, DISK, NVME_DISK, SCSI_DISK, backstore,
                   check_disk, iser, nvme_host, nvme_target, ram_disk)
from harness import PORT
from protocols import MIB, arranged, carried_by_rdma, digest, fill, guests

pytestmark = guests()


@pytest.fixture
def scsi_disk(cluster):
    cluster[1].run("modprobe sd_mod")
    with ram_disk(cluster[0]), backstore(cluster[0], DISK):
        yield


def test_nvme_over_fabrics(cluster):
    server, client = cluster
    with nvme_target(server), nvme_host(client, server):
        check_disk(server, client, NVME_DISK)


def test_srp(cluster, scsi_disk):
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
            check_disk(server, client, SCSI_DISK)


def test_iser(cluster, scsi_disk):
    server, client = cluster
    with iser(client, server):
        check_disk(server, client, SCSI_DISK)


@pytest.fixture
def nfs_server(cluster):
    with arranged(cluster[0], """
            modprobe -a nfsd rpcrdma
            mount -t nfsd none /proc/fs/nfsd
            mount -t tmpfs none /srv
            rpcbind
            exportfs -o rw,fsid=0,insecure,no_root_squash node2:/srv
            rpc.mountd
            rpc.nfsd --rdma=20049 --grace-time 10 2
            # A kernel that tracks no clients refuses, and lets the time pass.
            echo Y >/proc/fs/nfsd/v4_end_grace || :""", """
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
