# SPDX-License-Identifier: GPL-2.0-or-later
"""run-vm.sh up, exec and down."""

import os
import pty
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from launcher import (RUN_VM, TIMEOUT, lines_of, processes_naming, read_until,
                      run_vm, started, staying_up, wait_until)


@pytest.fixture(scope="module")
def shared():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory, staying_up(
            Path(directory, "run"), "--nodes", 2) as cluster:
        yield cluster


def test_command_runs_on_all_nodes_or_on_one(shared):
    done = shared.exec("--", "sh", "-c",
                       'hca-barrier; echo "$HCA_NODE: $0"; echo oh >&2',
                       "a 'b'")
    assert done.returncode == 0, done.stderr
    for node in 1, 2:
        assert lines_of(node, done.stdout) == [f"{node}: a 'b'"]
        assert lines_of(node, done.stderr) == ["oh"]
    done = shared.exec("--node", 2, "--", "sh", "-c", "hostname; exit 7")
    assert (done.returncode, done.stdout, done.stderr) == (7, "node2\n", "")


def test_input_reaches_each_node(shared):
    data = os.urandom(1 << 20)
    done = subprocess.run(
        [RUN_VM, *shared.words("--node", 1, "--", "cat")], input=data,
        capture_output=True, timeout=TIMEOUT)
    assert done.stdout == data
    # Node 2 reads nothing until node 1 has read it all.
    done = shared.exec("--", "sh", "-c", "[ $HCA_NODE = 1 ] || hca-barrier; "
                       "wc -c; [ $HCA_NODE = 2 ] || hca-barrier",
                       stdin="x" * 1000000)
    assert sorted(done.stdout.splitlines()) == ["node1: 1000000",
                                                "node2: 1000000"]


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_signal_reaches_the_commands(shared, name):
    # Not "read": dash sleeps through a signal that comes just before that.
    script = (f"trap 'echo caught; exit 5' {name}; echo ready; "
              "while :; do sleep 0.1; done")
    with started(*shared.words("--node", 2, "--", "sh", "-c", script),
                 stdin=subprocess.PIPE) as client:
        read_until(client.stdout.fileno(), "ready\n")
        client.send_signal(getattr(signal, f"SIG{name}"))
        assert (client.stdout.read(), client.wait()) == (b"caught\n", 5)


def test_command_dies_with_exec_but_what_it_has_left_does_not(shared):
    with started(*shared.words("--node", 1, "--", "sh", "-c",
                               "echo ready; exec sleep 4321")) as client:
        read_until(client.stdout.fileno(), "ready\n")
    left = ("(until [ -e /tmp/go ]; do sleep 0.1; done; "
            "seq 100000 && touch /tmp/done) &")
    assert shared.exec("--node", 1, "--", "sh", "-c", left).returncode == 0
    assert shared.exec(
        "--node", 1, "--timeout", 200, "--", "sh", "-c", "touch /tmp/go; "
        "until [ -e /tmp/done ] && ! pgrep -xf 'sleep 4321'; do sleep 0.1; "
        "done").returncode == 0


def test_failure_breaks_the_barrier_only_for_that_exec(shared):
    done = shared.exec("--", "sh", "-c",
                       "[ $HCA_NODE = 1 ] || exit 3; hca-barrier")
    assert done.returncode == 3
    assert "hca-barrier: the command on node2 has failed" in done.stderr
    assert shared.exec("--", "hca-barrier").returncode == 0


def test_timeout_and_fail_fast_leave_the_cluster_up(shared):
    done = shared.exec("--timeout", 0.5, "--", "sleep", "infinity")
    assert done.returncode == 124
    assert "still running on node1, node2" in done.stderr
    assert shared.exec("--fail-fast", "--", "sh", "-c", "[ $HCA_NODE = 1 ] "
                       "|| exit 3; exec sleep infinity").returncode == 3
    wait_until(lambda: shared.exec("--", "sh", "-c", "! pgrep -x sleep"
                                   ).returncode == 0)


def test_exec_that_nobody_reads_holds_up_no_other(shared):
    with started(*shared.words("--", "yes")) as client:
        read_until(client.stdout.fileno(), "y\n")
        assert shared.exec("--", "true").returncode == 0
        client.stdout.close()
        assert client.wait(TIMEOUT) == 141


def test_shell_on_a_terminal(shared):
    user, terminal = pty.openpty()
    with started(*shared.words("--node", 2), stdin=terminal, stdout=terminal,
                 stderr=terminal) as client:
        os.close(terminal)
        read_until(user, "root@node2")
        os.write(user, b"exit 4\r")
        assert client.wait(TIMEOUT) == 4
    os.close(user)


def test_cluster_refuses_what_it_lacks(shared):
    done = shared.exec("--node", 3, "--", "true")
    assert done.returncode == 125 and "last is 2" in done.stderr
    done = run_vm("up", "--run-dir", shared.directory)
    assert done.returncode == 125 and "is in use" in done.stderr
    assert (shared.directory / "launcher.sock").stat().st_mode & 0o777 == 0o600


def test_down_ends_all_and_keeps_the_logs(scratch):
    (scratch / "mine").write_text("precious")
    with staying_up(scratch, "--model", "rxe") as cluster, started(
            *cluster.words("--", "sh", "-c", "echo ready; sleep infinity"),
            stderr=subprocess.PIPE) as client:
        read_until(client.stdout.fileno(), "ready\n")
        assert run_vm("down", "--run-dir", scratch).returncode == 0
        assert client.wait(TIMEOUT) == 125
        assert b"was taken down" in client.stderr.read()
        assert not processes_naming(scratch)
    assert sorted(path.name for path in scratch.iterdir()) == [
        ".hca-run", "launcher.log", "mine", "node1-command.log",
        "node1-console.log", "node1-qemu.log"]


def test_down_leaves_a_run_with_a_command_alone(scratch):
    with started("--model", "rxe", "--run-dir", scratch, "--", "sh", "-c",
                 "echo ready; sleep infinity") as launcher:
        read_until(launcher.stdout.fileno(), "ready\n")
        done = run_vm("down", "--run-dir", scratch)
        assert done.returncode == 125 and "not started by 'up'" in done.stderr
        assert launcher.poll() is None


@pytest.mark.parametrize("death", ["crash", "kill", "timeout"])
def test_dead_cluster_is_called_so_and_can_be_replaced(scratch, death):
    with staying_up(scratch, "--model", "rxe",
                    *["--timeout", 0.1] * (death == "timeout")) as cluster:
        if death == "crash":
            done = cluster.exec("--", "sh", "-c",
                                "echo c >/proc/sysrq-trigger")
            assert done.returncode == 125
            assert "the guest kernel crashed" in done.stderr
        elif death == "kill":
            for pid in processes_naming(f"\0--run-dir\0{scratch}\0"):
                os.kill(int(pid), signal.SIGKILL)
        wait_until(lambda: not processes_naming(scratch))
        before = sorted(scratch.iterdir())
        for done in cluster.exec("--", "true"), run_vm("down", "--run-dir",
                                                       scratch):
            assert done.returncode == 125
            assert "is no longer up" in done.stderr
        assert sorted(scratch.iterdir()) == before
    with staying_up(scratch, "--model", "rxe") as cluster:
        assert cluster.exec("--", "true").returncode == 0


def test_up_that_fails_says_why(scratch):
    done = run_vm("up", "--run-dir", scratch, "--qemu-args", "-colour")
    assert done.returncode == 125 and "-colour: invalid option" in done.stderr
    assert not processes_naming(scratch)


@pytest.mark.parametrize("verb", ["exec", "down"])
def test_foreign_directory_is_left_alone(scratch, verb):
    (scratch / "node1-console.log").write_text("precious")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(scratch / "launcher.sock"))
    for directory, cause in ((scratch, "no cluster is up in"),
                             (scratch / "absent", "is no directory")):
        done = run_vm(verb, "--run-dir", directory)
        assert done.returncode == 125 and cause in done.stderr
    assert sorted(path.name for path in scratch.iterdir()) == [
        "launcher.sock", "node1-console.log"]


@pytest.mark.parametrize("arguments, cause", [
    ("up", "up needs --run-dir"),
    ("up --run-dir DIR -- true", "up runs no command"),
    ("up --run-dir DIR --fail-fast", "up runs no command"),
    ("up --run-dir DIR --nodes 0", "is not a number"),
    ("exec -- true", "--run-dir"),
    ("exec --run-dir DIR true", "put -- before the command"),
    ("exec --run-dir DIR --nodes 2", "go to up"),
    ("exec --run-dir DIR --node 0", "is not a node"),
    ("down", "--run-dir"),
])
def test_bad_usage_is_refused(scratch, arguments, cause):
    done = run_vm(*arguments.replace("DIR", str(scratch / "run")).split())
    assert done.returncode == 125 and cause in done.stderr, done.stderr
    assert not list(scratch.iterdir())
