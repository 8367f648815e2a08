# SPDX-License-Identifier: GPL-2.0-or-later
"""Protection information offloaded by the kernel's NVMe-oF and iSER.

The disk is scsi_debug's. It checks each tuple with the kernel's own CRC, and
so does the client's block layer unless a test turns that off.
"""

import re
from contextlib import contextmanager

import cx4
import pytest
from disks import (DISK_BYTES, NVME_DISK, SCSI_DISK, appeared, backstore,
                   check_disk, iser, nvme_export, nvme_host)
from protocols import MIB, arranged, digest, guests

on_each_model = pytest.mark.parametrize("model", [
    pytest.param("native", marks=guests()),
    pytest.param("cx4", marks=cx4.INFINIBAND)])


@contextmanager
def protected_disk(server, dif=1, block=512):
    with arranged(server, f"""
            modprobe sd_mod
            modprobe scsi_debug dif={dif} dix=1 guard=0 sector_size={block} \
                dev_size_mb={DISK_BYTES // MIB} delay=0""",
                  "modprobe -r scsi_debug"):
        yield appeared(server, SCSI_DISK)


@contextmanager
def over_nvme(cluster, **geometry):
    """Gives the disk's name on the server, and on the client."""
    server, client = cluster
    with protected_disk(server, **geometry) as disk, \
            nvme_export(server, disk, protected=True), \
            nvme_host(client, server):
        yield disk, appeared(client, NVME_DISK)


def settings_of(disk):
    return f"/sys/block/{disk.removeprefix('/dev/')}/integrity"


def leave_tuples_to_adapter(client, disk):
    client.run(f"cd {settings_of(disk)}; echo 0 | tee write_generate "
               "read_verify")


def check_round_trip(cluster, served, disk):
    server, client = cluster
    client.run(f"head -c {MIB} /dev/urandom >/tmp/data && "
               f"dd if=/tmp/data of={disk} bs=128k oflag=direct")
    written = digest(client, "/tmp/data")
    for node, path in ((server, served), (client, disk)):
        assert written == node.run(
            f"dd if={path} bs=1M count=1 iflag=direct status=none | md5sum")


def check_corruption(cluster, served, disk, node, direction):
    """A write and a read must each fail, and leave the disk as it was."""
    server, client = cluster
    before = digest(server, served, direct=True)
    node.run("dmesg -C")
    to_server = (node is server) == (direction == "in")
    node.inject(f"corrupt-block block=5 dir={direction}")
    job = client.attempt(
        f"dd if=/dev/urandom of={disk} bs=64k count=1 iflag=fullblock "
        "oflag=direct" if to_server
        else f"dd if={disk} of=/dev/null bs=64k count=1 iflag=direct")
    assert node.show("faults")[0]["hits"]
    node.inject("clear")
    assert job.status and "multibyte or wide character" in job.output, job
    assert digest(server, served, direct=True) == before
    return node.run("dmesg")


@on_each_model
def test_nvme_passes_tuples_through(cluster, model):
    server, client = cluster
    with over_nvme(cluster) as (served, disk):
        assert "TYPE1-CRC" in client.run(f"cat {settings_of(disk)}/format")
        check_disk(server, client, NVME_DISK, served)
        for node in cluster:
            for direction in ("in", "out"):
                log = check_corruption(cluster, served, disk, node, direction)
                assert "PI error found type 0" in log
        check_round_trip(cluster, served, disk)


@on_each_model
@pytest.mark.parametrize("dif, block", [
    (1, 4096), pytest.param(3, 512, marks=pytest.mark.full)])
def test_nvme_generates_and_strips_tuples(cluster, model, dif, block):
    server, client = cluster
    with over_nvme(cluster, dif=dif, block=block) as (served, disk):
        assert f"TYPE{dif}-CRC" in client.run(
            f"cat {settings_of(disk)}/format")
        leave_tuples_to_adapter(client, disk)
        check_round_trip(cluster, served, disk)
        # Only an adapter's check stands between these and the application.
        check_corruption(cluster, served, disk, client, "in")
        check_corruption(cluster, served, disk, client, "out")


@on_each_model
def test_iser_converts_ip_checksums(cluster, model):
    server, client = cluster
    with protected_disk(server) as served, backstore(server, served), \
            iser(client, server, protected=True):
        disk = appeared(client, SCSI_DISK)
        assert "TYPE1-IP" in client.run(f"cat {settings_of(disk)}/format")
        check_round_trip(cluster, served, disk)
        log = check_corruption(cluster, served, disk, client, "in")
        expected, actual = re.search(
            r"PI error found type 0 at sector 5 expected (\w+) vs actual "
            r"(\w+)", log).groups()
        assert expected != actual
