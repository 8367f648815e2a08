# SPDX-License-Identifier: GPL-2.0-or-later
"""run-vm.sh with real guests. Boots are slow, so each test checks much."""

import os
import pty
import re
import signal
import socket
import subprocess
import termios
from pathlib import Path

import pytest
from hcavm.build import kernel
from hcavm.host import CHECKOUT
from launcher import (RUN_VM, TIMEOUT, lines_of, processes_naming, read_until,
                      run_vm, started, wait_until)

pytestmark = pytest.mark.usefixtures("no_cluster", "scratch")

# What does not depend on the adapter is tested without it.
RXE = ("--model", "rxe")
ONE_FAILS = ('[ $HCA_NODE = 1 ] && exec sleep infinity; printf "last words"; '
             "exit 3")
SURVIVED_OOM = ("sleep 1000 & echo 1000 >/proc/$!/oom_score_adj; "
                "echo f >/proc/sysrq-trigger; wait")
# Longer than any boot, and shorter than the launcher's own waits.
HANG = 100
CHOWN_DAC_OVERRIDE_FOWNER = 0b1011


def logs_named_in(result):
    return Path(re.search(r"the logs are in (.*)", result.stderr)[1])


def test_two_nodes_run_the_command(tmp_path, scratch):
    share = tmp_path / "a share, oddly named"
    share.mkdir()
    (share / "job").write_text("""
        echo "$HCA_NODE of $HCA_NODES in $PWD as $(id -un): $1"
        echo complaint >&2
        rdma link | grep -o 'state ACTIVE'
        ping -c1 -w200 "node$((3 - HCA_NODE))" >/dev/null && echo reached
        for round in 1 2 3; do
            touch "round$round-$HCA_NODE"
            hca-barrier
            echo round$round-*
        done
        seq 20000
        printf unfinished
        sleep 1000 &
        [ "$HCA_NODE" = 2 ] && exit 7
        # Node 2 has failed, but is still up.
        hca-barrier || hca-on node2 hostname >after
        exit 9
    """)
    result = run_vm("--nodes", 2, "--share", share, "--", "sh", "job", "a 'b'")

    assert result.returncode == 7, result.stderr
    expected = ["state ACTIVE", "reached",
                *(f"round{n}-1 round{n}-2" for n in (1, 2, 3)),
                *map(str, range(1, 20001)), "unfinished"]
    for node in (1, 2):
        assert lines_of(node, result.stdout) == [
            f"{node} of 2 in /share as root: a 'b'", *expected]
    assert len(result.stdout.splitlines()) == 2 * (1 + len(expected))
    assert lines_of(1, result.stderr) == [
        "complaint",
        "hca-barrier: the command on node2 has failed with status 7"]
    assert [line for line in result.stderr.splitlines()
            if line.startswith("hca: ")][-3:] == [
        "hca: the command on node2 has failed with status 7",
        "hca: the command on node1 has failed with status 9",
        "hca: failed: node2 with status 7, node1 with status 9"]
    assert (share / "after").read_text() == "node2\n"
    assert not list(scratch.iterdir())


def test_runs_at_once_keep_apart(tmp_path):
    """Each run waits for the other, and sees only its own root."""
    job = ("touch /mine-$0 ready-$0; "
           "until [ -e ready-a ] && [ -e ready-b ]; do sleep 0.1; done; "
           "echo /mine-*; printf '\\0\\377\\r'")
    common = ("--share", tmp_path, "--timeout", 600, "--", "sh", "-c", job)
    with started(*common, "a") as first, started(*common, "b") as second:
        assert first.stdout.read() == b"/mine-a\n\0\377\r"
        assert second.stdout.read() == b"/mine-b\n\0\377\r"
        assert (first.wait(), second.wait()) == (0, 0)


def test_machine_options_and_piped_shell():
    script = """
        nproc
        awk '/MemTotal/ { print int($2 / 2 ^ 17) }' /proc/meminfo
        cat /sys/class/infiniband/*/node_guid /sys/class/infiniband/*/*/*/state
        pgrep -c opensm
        echo $GREETING
        lspci -n | grep -c 1af4:1005
        command -v ethtool
        /lib64/ld-linux-x86-64.so.2 --help | grep -o 'x86-64-v3 (supported'
        exit 5
    """
    result = run_vm("--cpus", 2, "--memory", "640M", "--no-sm",
                    "--hca", "ports=2,guid=0x0211223344550000",
                    "--append", "GREETING=hello", "--package", "ethtool",
                    "--qemu-args", "-device virtio-rng-pci", stdin=script)
    assert result.returncode == 5, result.stderr
    assert result.stdout.splitlines() == [
        "2", "4", "0211:2233:4455:0000", "2: INIT", "2: INIT", "0", "hello",
        "1", "/usr/sbin/ethtool", "x86-64-v3 (supported"]


def test_first_command_of_the_readme():
    command = re.search(r"^scripts/run-vm.sh .*",
                        (CHECKOUT / "README.md").read_text(), re.MULTILINE)[0]
    result = subprocess.run(command, shell=True, cwd=CHECKOUT, text=True,
                            capture_output=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("PORT_ACTIVE") == 2
    assert re.search(r"^node2: +1048576 +2000 ", result.stdout, re.MULTILINE)


def test_timeout_gives_124():
    result = run_vm(*RXE, "--timeout", 0.5, "--", "sleep", "infinity")
    assert (result.returncode, result.stdout) == (124, "")
    assert "timed out after 0.5 seconds" in result.stderr
    assert (logs_named_in(result) / "node1-qemu.log").exists()
    assert not processes_naming(logs_named_in(result))


def test_failure_is_told_at_once_and_after_a_timeout():
    with started(*RXE, "--nodes", 2, "--timeout", 20, "--", "sh", "-c",
                 ONE_FAILS, stderr=subprocess.PIPE) as launcher:
        told = read_until(launcher.stderr.fileno(),
                          "the command on node2 has failed with status 3\n")
        assert "timed out" not in told
        rest = launcher.communicate(timeout=TIMEOUT)[1].decode()
    assert launcher.returncode == 124
    assert "still running on node1" in rest
    assert rest.endswith("hca: failed: node2 with status 3\n")


def test_fail_fast_ends_the_run_with_that_status(scratch):
    result = run_vm(*RXE, "--nodes", 2, "--fail-fast", "--", "sh", "-c",
                    ONE_FAILS)
    assert (result.returncode, result.stdout) == (3, "node2: last words\n")
    assert result.stderr.endswith("hca: failed: node2 with status 3\n")
    assert not processes_naming(scratch)


@pytest.mark.parametrize("errors", [subprocess.PIPE, subprocess.STDOUT],
                         ids=["apart", "together"])
def test_timeout_is_kept_while_nobody_reads(errors):
    with started(*RXE, "--nodes", 2, "--timeout", 3, "--", "sh", "-c",
                 "printf unfinished >&2; yes", stderr=errors) as launcher:
        assert launcher.wait(HANG) == 124
        assert not launcher.stderr or b"timed out" in launcher.stderr.read()


def test_timeout_is_kept_while_a_migration_is_stuck(scratch):
    """The new QEMU waits for a client that never comes."""
    stall = f"-chardev socket,id=stall,server=on,wait=on,path={scratch}/stall"
    with started(*RXE, "--migrate-every", 0.1, "--timeout", 3, "--qemu-args",
                 stall, "--", "sleep", "infinity",
                 stderr=subprocess.PIPE) as launcher:
        with socket.socket(socket.AF_UNIX) as first:
            wait_until(lambda: first.connect_ex(f"{scratch}/stall") == 0)
            assert launcher.wait(HANG) == 124
        assert b"migrated" not in launcher.stderr.read()
    assert not processes_naming(scratch)


def test_long_lines_stay_whole():
    size = 20 << 20
    result = run_vm(*RXE, "--nodes", 2, "--", "sh", "-c",
                    f"head -c {size} /dev/zero; printf '\\n\\nend'")
    for node in (1, 2):
        assert lines_of(node, result.stdout) == ["\0" * size, "", "end"]


def test_kernel_crash_gives_125():
    result = run_vm(*RXE, "--", "sh", "-c",
                    f"{SURVIVED_OOM}; echo c >/proc/sysrq-trigger")
    assert (result.returncode, result.stdout) == (125, "")
    assert ("node1: the guest kernel crashed: Kernel panic - not syncing: "
            "sysrq triggered crash") in result.stderr
    assert "Out of memory" in (
        logs_named_in(result) / "node1-console.log").read_text()


def test_survived_trouble_is_no_cause_of_death():
    result = run_vm(*RXE, "--", "sh", "-c",
                    f"{SURVIVED_OOM}; busybox poweroff -f")
    assert result.returncode == 125
    assert "node1: the guest reset or powered off" in result.stderr


def test_faults_and_topology_come_through_pipes():
    result = subprocess.run(
        ["bash", "-c", '"$0" --faults <(echo rnr qp=77) --topology '
         '<(echo "$1") -- sh -c "hca-ctl faults; ibswitches"', RUN_VM,
         'Switch 4 "piped"\n[1] "host"[1]\n\nCa 1 "host"'],
        capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stderr
    assert "rnr qp=77" in result.stdout and '"piped"' in result.stdout


def test_fault_that_strikes_nowhere_is_reported(tmp_path):
    (tmp_path / "rules").write_text("rnr qp=77\ndrop length=1000-\n")
    result = run_vm("--nodes", 2, "--faults", tmp_path / "rules", "--", "sh",
                    "-c", "[ $HCA_NODE = 1 ] || { ping -c1 -w99 -i.2 node1 && "
                    "! ping -c1 -W.1 -s1200 node1; }")
    assert result.returncode == 0, result.stderr
    assert re.findall("rule '(.*)' never", result.stderr) == ["rnr qp=77"]


def test_ctrl_c_leaves_nothing(scratch):
    with started(*RXE, "--", "sh", "-c", "echo up; sleep infinity",
                 start_new_session=True) as launcher:
        read_until(launcher.stdout.fileno(), "up\n")
        assert processes_naming(scratch)
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.wait(TIMEOUT) == 130
    assert not processes_naming(scratch)
    assert not list(scratch.iterdir())


def test_guests_and_disks_go_with_a_killed_launcher(scratch):
    with started(*RXE, "--nodes", 2, "--", "sleep", "infinity"):
        wait_until(lambda: len(processes_naming(scratch)) == 2)
    wait_until(lambda: not processes_naming(scratch))
    assert {path.suffix for path in scratch.rglob("node*")} <= {".log",
                                                                ".sock"}


def test_qemu_and_switch_are_confined(scratch):
    with started("--switch", "--", "sh", "-c",
                 "echo up; sleep infinity") as launcher:
        read_until(launcher.stdout.fileno(), "up\n")
        found = [dict(line.split(":\t") for line in
                      Path(f"/proc/{pid}/status").read_text().splitlines())
                 for pid in processes_naming(scratch)]
    switch, qemu = sorted(found, key=lambda status: status["Name"])
    assert switch["Name"] == "hca-switch"
    assert int(qemu["Seccomp_filters"]) > int(switch["Seccomp_filters"])
    for status in found:
        assert status["Uid"].split() == [str(os.getuid())] * 4
        assert status["NoNewPrivs"] == "1"
        assert not int(status["CapEff"], 16) & ~CHOWN_DAC_OVERRIDE_FOWNER


def test_run_directory_serves_one_run_at_a_time(scratch):
    directory = scratch / "logs"
    with started(*RXE, "--run-dir", directory, "--", "sleep",
                 "infinity") as launcher:
        wait_until((directory / "node1-qmp.sock").exists)
        second = run_vm(*RXE, "--run-dir", directory, "--", "true")
        launcher.terminate()
        assert launcher.wait(TIMEOUT) == 143
    assert second.returncode == 125
    assert "is in use by another run" in second.stderr
    assert sorted(path.name for path in directory.iterdir()) == [
        ".hca-run", "node1-command.log", "node1-console.log", "node1-qemu.log"]


def test_shell_on_a_terminal_reaches_both_nodes():
    user, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    settings = termios.tcgetattr(terminal)

    def converse(typed, answer):
        os.write(user, typed.encode())
        read_until(user, answer)

    with started(*RXE, "--nodes", 2, stdin=terminal, stdout=terminal,
                 stderr=terminal) as launcher:
        read_until(user, "root@node1")
        converse("hca-on node2\r", "root@node2")
        converse("echo $HCA_NODE $(stty size)\r", "2 31 97")
        converse("sh -c 'echo asle\"\"ep; exec sleep 1000'\r", "asleep")
        converse("\x03", "root@node2")
        converse("exit 4\r", "root@node1")
        os.write(user, b"exit $?\r")
        assert launcher.wait(TIMEOUT) == 4
    assert termios.tcgetattr(terminal) == settings
    os.close(user)
    os.close(terminal)


@pytest.mark.full
def test_own_kernel_boots():
    stock = kernel.stock()
    image = stock.image.parent / f"boot/vmlinuz-{stock.release}"
    result = run_vm(*RXE, "--kernel", image, "--kernel-modules", stock.modules,
                    "--", "uname", "-r")
    assert (result.returncode, result.stdout) == (0, f"{stock.release}\n")


@pytest.mark.full
def test_unknown_package_gives_125():
    result = run_vm(*RXE, "--package", "hca-no-such-thing", "--", "true")
    assert (result.returncode, result.stdout) == (125, "")
    assert "hca-no-such-thing" in result.stderr


@pytest.mark.full
def test_three_soft_roce_nodes_reach_each_other():
    result = run_vm("--nodes", 3, "--model", "rxe,rxe,rxe", "--", "sh", "-c",
                    "ping -c1 -w200 node$((HCA_NODE % 3 + 1))")
    assert result.returncode == 0, result.stderr
    assert "from node3" in "".join(lines_of(2, result.stdout))


@pytest.mark.full
def test_closed_output_ends_the_run(scratch):
    with started(*RXE, "--", "yes", stderr=subprocess.PIPE) as launcher:
        read_until(launcher.stdout.fileno(), "y\n")
        launcher.stdout.close()
        assert launcher.wait(TIMEOUT) == 141
        assert b"Traceback" not in launcher.stderr.read()
    assert not processes_naming(scratch)
