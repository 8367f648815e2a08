# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's TCP and NVMe over the adapter, and over virtio-net."""

import json
from contextlib import ExitStack
from dataclasses import replace

from ... import host
from ...run.cluster import Cluster
from ..nvme import NVME_NAME, UNEXPORT_SCRIPT, export_script
from .guests import Effort, Pair, booted, in_its_turn, set_running
from .results import Results
from .speed import MIB, TWO

SETUP = "protocols"
PACKAGES = ("fio", "iperf3", "nvme-cli")
VIRTIO = "virtio-net"
NETWORKS = {
    "infiniband": TWO,
    "ethernet": replace(TWO, link="roce"),
    "cx4 infiniband": replace(TWO, models=("cx4",)),
    "cx4 ethernet": replace(TWO, models=("cx4",), link="roce"),
    VIRTIO: replace(TWO, models=("rxe",)),
}
TCP = "TCP"
NVME = "NVMe reads of 128 KiB"
SECONDS = 2
IPERF = """
if [ "$HCA_NODE" = 1 ]; then
    iperf3 --server --one-off &
    until ss -ltn | grep -q :5201; do sleep 0.05; done
    hca-barrier
    wait $!
else
    hca-barrier
    iperf3 --client node1 --time "$1" --json
fi
"""
# Each makes a disk, and leaves its name in $disk.
RAM_DISK = "modprobe brd rd_nr=1 rd_size=16384; disk=/dev/ram0"
SCSI_DISK = """
    modprobe sd_mod
    modprobe scsi_debug dif=1 dix=1 guard=0 dev_size_mb=16 delay=0
    until [ -b /dev/sda ]; do sleep 0.05; done
    disk=/dev/sda"""
# Without these, the client's own CPU would check the tuples a second time.
LEAVE_TUPLES_TO_ADAPTER = """
    for setting in /sys/block/nvme?n1/integrity/read_verify; do
        echo 0 >$setting
    done"""


def _nvme_script(disk: str, transport: str, protected: bool) -> str:
    return f"""set -e
        if [ "$HCA_NODE" = 1 ]; then
            {disk}
            dd if=/dev/urandom of=$disk bs=1M count=16 oflag=direct
            {export_script("10.11.1.1", "$disk", transport, protected)}
            hca-barrier
            hca-barrier
            {UNEXPORT_SCRIPT}
            exit
        fi
        modprobe nvme_{transport}
        hca-barrier
        nvme connect -t {transport} -a 10.11.1.1 -s 4420 \\
            -n {NVME_NAME} >/dev/null
        until [ -e /sys/block/nvme?n1 ]; do sleep 0.05; done
        {LEAVE_TUPLES_TO_ADAPTER * protected}
        fio --output-format=json --name=read --filename=$(echo /dev/nvme?n1) \\
            --ioengine=libaio --direct=1 --iodepth=16 --rw=read --bs=128k \\
            --time_based --runtime="$1"
        nvme disconnect -n {NVME_NAME} >/dev/null
        hca-barrier"""


def _nvme_rate(cluster: Cluster, seconds: int, disk: str,
               transport: str = "rdma", protected: bool = False) -> float:
    report = json.loads(Pair(
        cluster, _nvme_script(disk, transport, protected), seconds).wait())
    return float(report["jobs"][0]["read"]["bw_bytes"]) / MIB


def _measure_network(cluster: Cluster, name: str, seconds: int,
                     results: Results) -> None:
    report = json.loads(Pair(cluster, IPERF, seconds).wait())
    results.add(SETUP, f"{TCP}, {name}", "MiB/s",
                report["end"]["sum_received"]["bits_per_second"] / 8 / MIB)
    results.add(SETUP, f"{NVME}, {name}", "MiB/s", _nvme_rate(
        cluster, seconds, RAM_DISK, "tcp" if name == VIRTIO else "rdma"))
    if name.endswith("infiniband"):
        for kind, protected in (("without", False), ("with", True)):
            results.add(SETUP, f"scsi_debug {kind} T10-DIF, {name}", "MiB/s",
                        _nvme_rate(cluster, seconds, SCSI_DISK,
                                   protected=protected))


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring TCP and NVMe")
    seconds = max(round(SECONDS * effort.scale), 1)
    with ExitStack() as stack:
        clusters = {}
        for name, options in NETWORKS.items():
            clusters[name] = stack.enter_context(
                booted(replace(options, packages=PACKAGES)))
            set_running(clusters[name], False)
        for _ in range(effort.repeats):
            for name, cluster in clusters.items():
                with in_its_turn(cluster):
                    _measure_network(cluster, name, seconds, results)
