# SPDX-License-Identifier: GPL-2.0-or-later
"""Failures, resets, reboots and unplugging, with applications still open."""

from pathlib import Path

import pytest
from checker import CHECKER_PORT, check_traffic, start_checkers
from disks import (DISK_BYTES, NVME_DISK, appeared, nvme_export,
                   nvme_export_script, nvme_host)
from functions import PF
from harness import eventually, tcp_listening
from hcavm.dev.nvme import NVME_PORT, NVME_SUBSYSTEM
from hotplug import REPORTER, health, kexec, plug, reboot, restore, unplug
from memory import heap_kib
from protocols import arranged, digest, guests
from scenarios import LOSS

pytestmark = guests()
full = pytest.mark.full

SHORT = "--events --rounds 1 --max-size 100000"
TIMEOUT_PARAMETER = "/sys/module/hca/parameters/command_timeout"


def start_application(node):
    application = node.start(f"hca-verbs {LOSS}")
    application.wait_for_output("waiting for the adapter")
    return application


def start_traffic(cluster):
    jobs = start_checkers(*cluster,
                          "--events --max-size 100000 --until /never")
    jobs[1].wait_for_output("round 1")


def assert_works(cluster):
    cluster.end_jobs()
    # A new card, or a new QP of IPoIB, is a new link-layer address.
    cluster[0].run("ip neighbour flush all")
    check_traffic(*cluster, SHORT)


def hang_a_command(node):
    usual = node.run(f"cat {TIMEOUT_PARAMETER}").strip()
    with arranged(node, f"echo 2 >{TIMEOUT_PARAMETER}",
                  f"echo {usual} >{TIMEOUT_PARAMETER}"):
        node.inject("hang-command opcode=alloc-pd count=1")
        assert "allocate PD" in node.attempt("ibv_rc_pingpong").output


FAILURES = {
    "fatal error": lambda node: node.inject("fatal"),
    "health counter stalled": lambda node: node.inject("stall-health"),
    "command timeout": hang_a_command,
    "test": lambda node: node.run(f"devlink health test {REPORTER}"),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_failure_is_recovered(cluster, cause):
    node = cluster[1]
    node.run(f"devlink health dump clear {REPORTER}")
    before = health(node)
    application = start_application(node)
    FAILURES[cause](node)
    application.wait()
    eventually(lambda: health(node)["recover"], before["recover"] + 1)
    assert health(node)["error"] == before["error"] + 1
    dump = node.run(f"devlink health dump show {REPORTER}")
    assert f"cause: {cause}" in dump
    restore(node)
    assert_works(cluster)


def test_checker_that_watches_ends_with_its_adapter(cluster):
    node = cluster[1]
    recoveries = health(node)["recover"]
    checker = node.start(f"hca-check --listen {node.name} --watch")
    checker.wait_until(tcp_listening(CHECKER_PORT))
    node.inject("fatal")
    assert "the adapter has failed" in checker.wait(check=False)
    assert checker.status == 1
    eventually(lambda: health(node)["recover"], recoveries + 1)
    restore(node)
    assert_works(cluster)


@full
def test_recovery_can_be_left_to_the_user(cluster):
    node = cluster[1]
    with arranged(node, f"devlink health set {REPORTER} auto_recover false",
                  f"devlink health set {REPORTER} auto_recover true"):
        node.inject("fatal")
        eventually(lambda: health(node)["state"], "error")
        assert node.show("functions")[0]["state"] != "RUNNING"
        node.run(f"devlink health recover {REPORTER}")
    restore(node)
    assert_works(cluster)


def test_function_level_reset(cluster):
    node = cluster[1]
    application = start_application(node)
    node.write(f"{PF}/reset", "1")
    application.wait()
    restore(node)
    assert_works(cluster)


@pytest.mark.parametrize("restart", [pytest.param(reboot, marks=full), kexec])
def test_restart_under_traffic(cluster, restart):
    node = cluster[1]
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    before = node.run(boot_id)
    start_traffic(cluster)
    restart(node)
    assert node.run(boot_id) != before
    assert_works(cluster)


def replug_under_traffic(cluster):
    node = cluster[1]
    start_traffic(cluster)
    application = start_application(node)
    unplug(node)
    application.wait()
    assert node.run("ls /sys/class/infiniband") == ""
    plug(node)
    restore(node)
    cluster.end_jobs()
    cluster[0].run("ip neighbour flush all")


def test_unplugging_under_traffic(cluster):
    replug_under_traffic(cluster)
    assert_works(cluster)


@full
def test_twenty_rounds_of_unplugging(cluster):
    node = cluster[1]
    heaps, files = [], []
    for _ in range(20):
        replug_under_traffic(cluster)
        heaps.append(heap_kib(node))
        files.append(len(list(Path(f"/proc/{node.vm.pid}/fd").iterdir())))
    print(heaps, files)
    assert_works(cluster)
    assert min(files[-5:]) <= min(files[:5])
    assert min(heaps[-5:]) < max(heaps[:5]) + 512


# Every pass writes other bytes, so that a lost write shows.
FIO_PASSES = """
    for ((pass = 1; ; pass++)); do
        fio --name=pass --filename={} --ioengine=libaio --direct=1 \
            --iodepth=16 --rw=randwrite --bsrange=4k-256k --verify=pattern \
            --verify_pattern=$(printf 0x%08x $pass)%o --verify_fatal=1 \
            --verify_state_save=0 --output=/dev/null || exit
        echo passed
        [ ! -e /tmp/enough ] || exit 0
    done"""
# A file, which outlasts the reboot.
BACKING = "/var/tmp/disk"


@full
def test_nvme_gets_through_the_loss_of_its_target(cluster):
    client, server = cluster

    def pull_cable():
        server.inject("link down")
        client.wait_until("grep connecting /sys/class/nvme/nvme*/state")
        server.inject("link up")

    def fail():
        recovered = health(server)["recover"]
        server.inject("fatal")
        eventually(lambda: health(server)["recover"], recovered + 1)
        restore(server)
        # Linux does not listen again on a device that has returned.
        server.run(f"cd {NVME_PORT}/subsystems && rm * && "
                   f"ln -s {NVME_SUBSYSTEM}")

    def reboot_target():
        reboot(server)
        server.run(f"set -e\n{nvme_export_script(server, BACKING)}")

    def reconnections():
        return client.run("dmesg").count("Successfully reconnected")

    def await_whole_pass():
        wanted = fio.output.count("passed") + 2
        fio.wait_for_output(f"(passed\n){{{wanted}}}")

    server.run(f"head -c {DISK_BYTES} /dev/zero >{BACKING} && sync")
    with nvme_export(server, BACKING), \
            nvme_host(client, server, "--reconnect-delay 1"):
        disk = appeared(client, NVME_DISK)
        fio = client.start(FIO_PASSES.format(disk))
        for hotplug in (pull_cable, fail, reboot_target):
            before = reconnections()
            await_whole_pass()
            fio.wait_until("grep '[1-9]' /sys/block/nvme*c*n1/inflight")
            hotplug()
            client.run("ip neighbour flush all")
            eventually(lambda: reconnections() > before, True)
        await_whole_pass()
        client.run("touch /tmp/enough")
        fio.wait()
        assert digest(client, disk, direct=True) == digest(
            server, BACKING, direct=True)
    client.run("rm /tmp/enough")
    server.run(f"rm {BACKING}")
