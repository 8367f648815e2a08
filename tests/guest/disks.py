# SPDX-License-Identifier: GPL-2.0-or-later
"""A RAM disk that one node serves to another, and the check of its bytes."""

import json
from contextlib import contextmanager

from protocols import MIB, arranged, carried_by_rdma, digest, fill

DISK = "/dev/ram0"
DISK_BYTES = 16 * MIB
CONFIG = "/sys/kernel/config"
NVME_NAME = "nqn.2025-01.test.hca:disk"
NVME_DISK = "/sys/block/nvme?n1"

# Small blocks travel inside the command, and the others by RDMA. A buffer that
# starts inside a page makes the client register memory at an offset.
FIO = f"""fio --output-format=json --ioengine=libaio --direct=1 --iodepth=16 \
    --rw=randwrite --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
    --filename={{}} --group_reporting \
    --name=small --bsrange=512-16k --size={MIB} \
    --name=large --bsrange=64k-1m --iomem_align=512 --offset={MIB}"""


def address_of(node):
    return f"10.11.1.{node.vm.number}"


def ram_disk(server):
    return arranged(server, f"""
        modprobe configfs
        mountpoint -q {CONFIG} || mount -t configfs none {CONFIG}
        modprobe brd rd_nr=1 rd_size={DISK_BYTES // 1024}""",
                    "modprobe -r brd")


@contextmanager
def nvme_target(server):
    subsystem = f"{CONFIG}/nvmet/subsystems/{NVME_NAME}"
    port = f"{CONFIG}/nvmet/ports/1"
    with ram_disk(server), arranged(server, f"""
            modprobe nvmet_rdma
            mkdir {subsystem} {subsystem}/namespaces/1 {port}
            echo 1 >{subsystem}/attr_allow_any_host
            echo {DISK} >{subsystem}/namespaces/1/device_path
            echo 1 >{subsystem}/namespaces/1/enable
            echo rdma >{port}/addr_trtype
            echo ipv4 >{port}/addr_adrfam
            echo {address_of(server)} >{port}/addr_traddr
            echo 4420 >{port}/addr_trsvcid
            ln -s {subsystem} {port}/subsystems""", f"""
            rm {port}/subsystems/{NVME_NAME}
            rmdir {port} {subsystem}/namespaces/1 {subsystem}"""):
        yield


def nvme_host(client, server, options=""):
    return arranged(client, f"""
        modprobe nvme_rdma
        nvme connect -t rdma -a {address_of(server)} -s 4420 -n {NVME_NAME} \
            --keep-alive-tmo 120 {options}""",
                    f"nvme disconnect -n {NVME_NAME}")


def served(server, client, received=0, sent=0):
    """What the server moves by RDMA, counted at an end with our adapter."""
    if server.cluster.options.model_of(server.vm.number) == "native":
        return carried_by_rdma(server, received, sent)
    return carried_by_rdma(client, sent, received)


def check_disk(server, client, in_sysfs):
    """The client's disk must be the server's, and pass fio's verification."""
    client.wait_until(f"dd if=/dev/$(basename {in_sysfs}) iflag=direct "
                      "count=1 | wc -c | grep -x 512")
    disk = "/dev/" + client.run(f"basename {in_sysfs}").strip()

    old = fill(server, DISK, DISK_BYTES)
    server.run(f"sync {DISK}")
    with served(server, client, sent=DISK_BYTES):
        assert digest(client, disk, direct=True) == old

    least = DISK_BYTES * 3 // 4  # Blocks of random sizes leave gaps.
    with served(server, client, received=least, sent=least):
        job, = json.loads(client.run(FIO.format(disk)))["jobs"]
    assert job["error"] == 0
    assert job["read"]["io_bytes"] == job["write"]["io_bytes"] >= least
    assert old != digest(server, DISK, direct=True) == digest(
        client, disk, direct=True)
