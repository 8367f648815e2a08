# SPDX-License-Identifier: GPL-2.0-or-later
"""A RAM disk that one node serves to another, and the check of its bytes."""

import json
from contextlib import contextmanager

from hcavm.dev.nvme import (CONFIG, MOUNT_CONFIG, NVME_NAME, UNEXPORT_SCRIPT,
                            export_script)
from hcavm.run.options import DEVICES
from protocols import MIB, arranged, carried_by_rdma, digest, fill

DISK = "/dev/ram0"
DISK_BYTES = 16 * MIB
NVME_DISK = "/sys/block/nvme?n1"
SCSI_DISK = "/sys/class/scsi_disk/*/device/block/*"
BACKSTORE = f"{CONFIG}/target/core/iblock_0/disk"

# Small blocks travel inside the command, and the others by RDMA. A buffer that
# starts inside a page makes the client register memory at an offset.
FIO = f"""fio --output-format=json --ioengine=libaio --direct=1 --iodepth=16 \
    --rw=randwrite --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
    --filename={{}} --group_reporting \
    --name=small --bsrange=512-16k --size={MIB} \
    --name=large --bsrange=64k-1m --iomem_align=512 --offset={MIB}"""
# Linux warns if an iSCSI logout meets the work that suspends its idle target.
# The debug kernel has no power management.
KEEP_TARGETS_AWAKE = ("test ! -e /sys/power || echo on | "
                      "tee /sys/bus/scsi/devices/target*/power/control")


def address_of(node):
    return f"10.11.1.{node.vm.number}"


def ram_disk(server):
    return arranged(
        server, f"modprobe brd rd_nr=1 rd_size={DISK_BYTES // 1024}",
        "modprobe -r brd")


def nvme_export_script(server, disk, protected=False):
    return export_script(address_of(server), disk, protected=protected)


def nvme_export(server, disk, protected=False):
    return arranged(server, nvme_export_script(server, disk, protected),
                    UNEXPORT_SCRIPT)


@contextmanager
def nvme_target(server):
    with ram_disk(server), nvme_export(server, DISK):
        yield


def nvme_host(client, server, options=""):
    return arranged(client, f"""
        modprobe nvme_rdma
        nvme connect -t rdma -a {address_of(server)} -s 4420 -n {NVME_NAME} \
            --keep-alive-tmo 120 {options}""",
                    f"nvme disconnect -n {NVME_NAME}")


def backstore(server, disk):
    """For the kernel's SCSI targets."""
    return arranged(server, f"""
        {MOUNT_CONFIG}
        modprobe target_core_iblock
        mkdir -p {BACKSTORE}
        echo udev_path={disk} >{BACKSTORE}/control
        echo 1 >{BACKSTORE}/enable""",
                    f"rmdir {BACKSTORE} $(dirname {BACKSTORE})")


@contextmanager
def iser(client, server, protected=False):
    """The client logs in to the server's backstore."""
    name = "iqn.2025-01.test.hca:disk"
    group = f"{CONFIG}/target/iscsi/{name}/tpgt_1"
    portal = f"{group}/np/{address_of(server)}:3260"
    iscsiadm = f"iscsiadm -m node -T {name} -p {address_of(server)} -I iser"
    client.write("/etc/iscsi/initiatorname.iscsi",
                 "InitiatorName=iqn.2025-01.test.hca:client\n")
    client.run("modprobe sd_mod && modprobe -r ib_iser && "
               f"modprobe ib_iser pi_enable={protected:d}")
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
            echo {protected:d} >{group}/attrib/t10_pi
            echo 1 >{group}/enable""", f"""
            echo 0 >{group}/enable
            # Linux would free the group under the session that still closes.
            while pgrep -x iscsi_trx; do sleep 0.1; done
            rm {group}/lun/lun_0/disk
            rmdir {portal} {group}/lun/lun_0 {group} $(dirname {group})"""), \
        arranged(client, f"{iscsiadm} -o new; {iscsiadm} --login",
                 f"{KEEP_TARGETS_AWAKE}; "
                 f"{iscsiadm} --logout; {iscsiadm} -o delete"):
        yield


def appeared(node, in_sysfs):
    """The disk's name in /dev, once it can be read."""
    node.wait_until(f"dd if=/dev/$(basename {in_sysfs}) iflag=direct "
                    "bs=4096 count=1 | wc -c | grep -x 4096")
    return "/dev/" + node.run(f"basename {in_sysfs}").strip()


def served(server, client, received=0, sent=0):
    """What the server moves by RDMA, counted at an end with our adapter."""
    if server.model in DEVICES:
        return carried_by_rdma(server, received, sent)
    return carried_by_rdma(client, sent, received)


def check_disk(server, client, in_sysfs, backing=DISK):
    """The client's disk must be the server's, and pass fio's verification."""
    disk = appeared(client, in_sysfs)

    old = fill(server, backing, DISK_BYTES)
    server.run(f"sync {backing}")
    with served(server, client, sent=DISK_BYTES):
        assert digest(client, disk, direct=True) == old

    least = DISK_BYTES * 3 // 4  # Blocks of random sizes leave gaps.
    with served(server, client, received=least, sent=least):
        job, = json.loads(client.run(FIO.format(disk)))["jobs"]
    assert job["error"] == 0
    assert job["read"]["io_bytes"] == job["write"]["io_bytes"] >= least
    assert old != digest(server, backing, direct=True) == digest(
        client, disk, direct=True)
