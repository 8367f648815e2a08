# SPDX-License-Identifier: GPL-2.0-or-later
"""Shell scripts with which a guest serves a disk by NVMe over Fabrics."""

CONFIG = "/sys/kernel/config"
MOUNT_CONFIG = f"""modprobe configfs
    mountpoint -q {CONFIG} || mount -t configfs none {CONFIG}"""
NVME_NAME = "nqn.2025-01.test.hca:disk"
NVME_SUBSYSTEM = f"{CONFIG}/nvmet/subsystems/{NVME_NAME}"
NVME_PORT = f"{CONFIG}/nvmet/ports/1"
# By this a client knows the disk again when its server has rebooted.
NVME_UUID = "68636100-0000-4000-8000-000000000001"
UNEXPORT_SCRIPT = f"""
    rm {NVME_PORT}/subsystems/{NVME_NAME}
    rmdir {NVME_PORT} {NVME_SUBSYSTEM}/namespaces/1 {NVME_SUBSYSTEM}"""


def export_script(address: str, disk: str, transport: str = "rdma",
                  protected: bool = False) -> str:
    subsystem, port = NVME_SUBSYSTEM, NVME_PORT
    return f"""
        {MOUNT_CONFIG}
        modprobe nvmet_{transport}
        mkdir {subsystem} {subsystem}/namespaces/1 {port}
        echo 1 >{subsystem}/attr_allow_any_host
        echo {protected:d} >{subsystem}/attr_pi_enable
        echo {disk} >{subsystem}/namespaces/1/device_path
        echo {NVME_UUID} >{subsystem}/namespaces/1/device_uuid
        echo 1 >{subsystem}/namespaces/1/enable
        echo {transport} >{port}/addr_trtype
        echo ipv4 >{port}/addr_adrfam
        echo {address} >{port}/addr_traddr
        echo 4420 >{port}/addr_trsvcid
        echo {protected:d} >{port}/param_pi_enable
        ln -s {subsystem} {port}/subsystems"""
