# SPDX-License-Identifier: GPL-2.0-or-later
"""Nodes that lose power, reboot or crash, and return."""

import re
import subprocess

import hotplug
import pytest
from checker import check_traffic
from harness import PORT, TIMEOUT, cm_listening
from launcher import run_vm

BRIEF = "--events --rounds 2 --max-size 20000"
IDENTITY = f"cat {PORT}/gids/0; ip -4 -brief address | grep -o '10\\.11.*'"
WRITES = ("stdbuf -oL ib_write_bw --rdma_cm --CPU-freq --tx-depth=1 "
          "--iters=5000000 --noPeak")
full = pytest.mark.full


def on_the_host(cluster, *words):
    return subprocess.run([cluster.vms.directory / "hca-ctl", *words],
                          capture_output=True, text=True, timeout=TIMEOUT)


def shape(name, *marks, **options):
    return pytest.param(name, id=name, marks=[
        *marks, pytest.mark.cluster(memory=640, **options)])


@pytest.mark.parametrize("name", [
    shape("cable", full), shape("ethernet-switch", link="roce", switch=True),
    shape("cx4-switch", models=["cx4"], switch=True),
    shape("rxe", full, models=["rxe"]),
    shape("beside-rxe", full, models=["rxe", "native"])])
def test_client_sees_its_peer_lose_power_and_connects_again(cluster, name):
    node1, node2 = cluster
    identity = node2.run(IDENTITY)
    node2.run("echo kept >/root/file; sync; touch /run/lost")
    server = node2.start(WRITES)
    server.wait_until(cm_listening())
    client = node1.start(f"{WRITES} node2")
    client.wait_for_output("#bytes")
    node1.run("hca-ctl power off --node 2")
    assert server.status == 125
    if node1.model == "rxe":
        # To it, 7 retries mean no limit. These are more than a socket holds.
        node1.wait_until(f"[ $(cat {PORT}/hw_counters/completer_retry_err) "
                         "-gt 50 ] && pkill ib_write_bw")
    else:
        assert "Failed status 12" in client.wait(check=False)  # No more tries.
    assert node1.attempt("hca-rping -c -a node2 -C 1").status
    assert "node2 is off" in node1.attempt("hca-on node2 true").output
    assert "node2 is down" in node1.attempt("hca-barrier").output

    node1.run("hca-ctl power on --node 2")
    assert node2.run(IDENTITY) == identity
    assert node1.run("hca-on node2 cat /root/file") == "kept\n"
    node2.run("test ! -e /run/lost")
    node2.start("hca-rping -s -C 10").wait_until(cm_listening())
    node1.wait_until("ping -c1 -W1 node2")
    node1.run("hca-rping -c -a node2 -C 10")


@pytest.mark.cluster(memory=640, allow_reboot=True)
class TestAllowReboot:
    @pytest.mark.parametrize("command, told", [
        ("echo c >/proc/sysrq-trigger", "node1 has crashed .*sysrq triggered"),
        pytest.param("busybox reboot -f", "node1 has rebooted", marks=full)])
    def test_manager_returns_by_itself(self, cluster, command, told):
        node1, node2 = cluster
        ended = node2.attempt(f"hca-on node1 sh -c '{command}'")
        assert ended.status == 125 and re.search(told, ended.output)
        node2.run("hca-on node1 pgrep opensm")
        node2.wait_until("ping -c1 -W1 node1")
        check_traffic(node1, node2, BRIEF)
        # The panic's trace is no warning.
        node1.news("console")

    @full
    def test_host_switches_on_what_has_switched_itself_off(self, cluster):
        node1, node2 = cluster
        assert node2.attempt("busybox poweroff -f").status == 125
        node1.wait_until(f"grep DOWN {PORT}/state")
        # Node 1 returns first, and must not wait for a link.
        for words in "cycle --node 1", "on --node all", "on --node 2":
            done = on_the_host(cluster, "power", *words.split())
            assert (done.returncode, done.stderr) == (0, "")
        node1.wait_until("ping -c1 -W1 node2")

    @full
    def test_power_goes_off_during_a_boot(self, cluster):
        booting = cluster[0].start("hca-ctl power cycle --node 2")
        cluster[0].wait_until(f"grep DOWN {PORT}/state")
        cluster[0].run("hca-ctl power off --node 2")
        assert "went down while it booted" in booting.wait(check=False)
        cluster[0].run("hca-ctl power on --node 2; hca-on node2 ping -c1 -w99 "
                       "node1")

    @full
    def test_kexec_is_a_reboot(self, cluster):
        hotplug.load_kernel(cluster[1])
        assert cluster[0].attempt("hca-on node2 kexec --exec").status == 125
        cluster[0].run("hca-on node2 ping -c1 -w99 node1")

    @pytest.mark.parametrize("words, status, cause", [
        ("power off", 2, "give --node"),
        ("power down --node 2", 2, "one of: off on cycle"),
        ("power off --node 3", 2, "there is no node '3'"),
        ("power off --node 2 --port 1", 2, "whole nodes")])
    def test_bad_request_is_refused(self, cluster, words, status, cause):
        host = on_the_host(cluster, *words.split())
        guest = cluster[0].attempt(f"hca-ctl {words}")
        assert (host.returncode, guest.status) == (status, status)
        assert cause in host.stderr and cause in guest.output


def test_run_outlives_a_node_which_finds_its_share_again(no_cluster, tmp_path):
    done = run_vm(
        "--model", "rxe", "--nodes", 2, "--share", tmp_path, "--", "sh", "-c",
        "[ $HCA_NODE = 1 ] || exec sleep infinity; "
        "hca-ctl power cycle --node 2 && hca-on node2 touch back")
    assert done.returncode == 0, done.stderr
    assert "the command on node2 was cut short" in done.stderr
    assert (tmp_path / "back").exists()


def test_crash_that_nobody_outlives_is_no_success(no_cluster):
    done = run_vm("--model", "rxe", "--allow-reboot", "--", "sh", "-c",
                  "echo c >/proc/sysrq-trigger")
    assert done.returncode == 125
    assert "no other command was running" in done.stderr


@pytest.mark.parametrize("crash, status", [
    pytest.param("echo c >/proc/sysrq-trigger", 0, marks=full),
    ("echo 1 >/proc/sys/vm/panic_on_oom; tail /dev/zero", 123)])
def test_crash_that_was_not_asked_for_is_a_finding(no_cluster, crash, status):
    done = run_vm("--model", "rxe", "--nodes", 2, "--allow-reboot", "--", "sh",
                  "-c", "[ $HCA_NODE = 1 ] || exec sleep infinity; "
                  f"! hca-on node2 sh -c '{crash}'")
    assert done.returncode == status, done.stderr
    assert "node2 has crashed" in done.stderr
    assert bool(status) == bool(
        re.search("node2: kernel-crash: .*Out of memory", done.stderr))


def test_migrating_run_keeps_its_nodes_up(no_cluster):
    common = ("--model", "rxe", "--migrate-every", 1000)
    for done in (run_vm(*common, "--allow-reboot"), run_vm(
            *common, "--", "hca-ctl", "power", "off", "--node", 1)):
        assert done.returncode
        assert "cannot move a node that is down" in done.stderr
