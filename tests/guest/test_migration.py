# SPDX-License-Identifier: GPL-2.0-or-later
"""Live migration and snapshots, under checked traffic."""

import os
import subprocess

import pytest
from checker import start_checkers
from endless import ENOUGH, Traffic, between_pfs
from functions import isolated, isolated_on_roce, set_vfs
from harness import TIMEOUT
from hcavm.build import image
from hcavm.errors import SetupError
from hcavm.run.migration import migrate
from launcher import read_until, run_vm, started, staying_up
from protocols import guests

VFS = 4
pytestmark = pytest.mark.cluster(vfs=VFS)
full = pytest.mark.full


@pytest.fixture
def vfs(cluster):
    """One of each node."""
    for node in cluster:
        set_vfs(node, cluster.options.vfs or 1)
    if cluster.options.link == "roce":
        functions = [isolated_on_roce(node, 0) for node in cluster]
    else:
        functions = [isolated(node, 0)[0] for node in cluster]
    yield functions
    cluster.end_jobs()
    for node in cluster:
        set_vfs(node, 0)
        node.run("ip -all netns delete && ip neighbour flush all")
        set_vfs(node, cluster.options.vfs)


@pytest.mark.parametrize("link", [
    "infiniband", pytest.param("roce", marks=guests(link="roce", vfs="2")),
    pytest.param("switch", marks=[
        pytest.mark.cluster(vfs=1, switch=True), full])])
@pytest.mark.parametrize("count", [2, pytest.param(10, marks=full)])
def test_migrations_in_a_row(cluster, vfs, link, count):
    traffic = Traffic(between_pfs(cluster), vfs)
    for turn in range(count):
        vm = cluster[turn % 2].vm
        old_home = vm.pid
        print("downtime in ms:", migrate(vm)["downtime"])
        assert vm.pid != old_home
        traffic.await_progress()
    traffic.finish()


def test_failed_migrations_leave_the_source_running(cluster):
    vm = cluster[1].vm
    traffic = Traffic(between_pfs(cluster))
    with pytest.raises(SetupError, match="cancelled"):
        migrate(vm, bandwidth=1 << 20,
                meanwhile=lambda: vm.qmp("migrate_cancel"))
    traffic.await_progress()
    lesser = [f"{word},max-qps=100" if word.startswith("hca,") else word
              for word in vm.command]
    with pytest.raises(SetupError, match="this device has max-qps=100"):
        migrate(vm, lesser)
    traffic.finish()


@full
def test_cluster_goes_back_to_its_snapshots(cluster):
    def on_stopped_cluster(command):
        for node in cluster:
            node.qmp("stop")
        for node in cluster:
            assert not node.qmp("human-monitor-command",
                                **{"command-line": command})
        for node in cluster:
            node.qmp("cont")

    # The guests must say nothing to the host meanwhile, as that is not undone.
    jobs = start_checkers(*cluster, f"--events --until {ENOUGH} >/tmp/log")
    jobs[0].wait_until("grep 'round 1' /tmp/log")
    on_stopped_cluster("savevm before")
    on_stopped_cluster("loadvm before")
    cluster[0].run(f"touch {ENOUGH}")
    for node, job in zip(cluster, jobs):
        job.wait()
        node.run(f"grep 'ok: bytes=' /tmp/log && rm -f {ENOUGH}")


@full
def test_launcher_migrates_while_the_command_runs(no_cluster, scratch):
    """A fault that matches nothing tells the guests to stop."""
    script = f"""
        {{ until hca-ctl faults | grep rnr; do sleep 0.5; done; touch {ENOUGH}
        }} >/dev/null &
        if [ $HCA_NODE = 1 ]; then end=listen; else end=connect; fi
        hca-check --$end node1 --events --until {ENOUGH} | grep ok:"""
    with started("--nodes", 2, "--migrate-every", 1, "--run-dir", scratch,
                 "--", "sh", "-c", script, stderr=subprocess.PIPE) as launcher:
        assert "migrated node1" in read_until(launcher.stderr.fileno(),
                                              "migrated node2")
        subprocess.run([scratch / "hca-ctl", "--node=all", "rnr qp=77"],
                       check=True)
        output = launcher.communicate(timeout=TIMEOUT)[0].decode()
    assert launcher.returncode == 0
    assert output.count("ok: bytes=") == 2


def contents(directory):
    return {str(path.relative_to(directory)): path.read_text()
            for path in directory.rglob("*") if path.is_file()}


def test_writes_to_the_share_reach_the_host(no_cluster, tmp_path):
    (tmp_path / "old").mkdir()
    for name in "kept", "log", "old/gone", "edited", "script", "wanted":
        (tmp_path / name).write_text("0\n")
        os.utime(tmp_path / name, (0.5, 0.5))
    (tmp_path / "old/link").symlink_to("gone")
    done = run_vm("--model", "rxe", "--nodes", 2, "--migrate-every", 1000,
                  "--share", tmp_path, "--", "sh", "-ec", """
        mkdir new; echo $HCA_NODE | tee "new/of $HCA_NODE" >>log
        if [ $HCA_NODE = 1 ]; then echo 1 >edited; echo 1 >wanted; exit; fi
        rm -r old wanted; chmod +x script; ln -s kept link""")
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path) == {
        "kept": "0\n", "link": "0\n", "script": "0\n", "edited": "1\n",
        "wanted": "1\n", "new/of 1": "1\n", "new/of 2": "2\n",
        "log": "0\n1\n", "log.node2": "0\n2\n"}
    assert not (tmp_path / "old").exists() and (tmp_path / "link").is_symlink()
    assert (tmp_path / "script").stat().st_mode & 0o100
    assert "node2: /share/log was also changed elsewhere" in done.stderr


@full
def test_writes_reach_the_host_after_a_timeout(no_cluster, tmp_path):
    with started("--model", "rxe", "--migrate-every", 1, "--timeout", 10,
                 "--share", tmp_path, "--", "sh", "-c",
                 "echo 1 >result; sleep infinity") as launcher:
        assert launcher.wait(TIMEOUT) == 124
    assert contents(tmp_path) == {"result": "1\n"}


@full
def test_write_back_keeps_what_the_host_has_changed(no_cluster, scratch,
                                                    tmp_path):
    for name in "d/x", "d/y", "notes", "notes.node1", "rules":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("rnr qp=77\n")
    (tmp_path / "latest").symlink_to("run0")
    with staying_up(scratch, "--migrate-every", 1, "--share", tmp_path,
                    "--faults", tmp_path / "rules") as cluster:
        assert cluster.exec("--", "sh", "-ec", """
            rm d/x; ln -fs run2 latest; echo guest | tee d/y notes rules
            touch -d tomorrow "$(printf 'a\\n\\377')" """).returncode == 0
        (tmp_path / "d").rename(tmp_path / "e")
        (tmp_path / "d").symlink_to("e")
        (tmp_path / "notes").write_text("host\n")
        (tmp_path / "latest").unlink()
        (tmp_path / "latest").symlink_to("run1")
        done = run_vm("down", "--run-dir", scratch)
    assert done.returncode == 0, done.stderr
    assert "hca: node1: /share/rules: Read-only file system" in done.stderr
    assert contents(tmp_path) == {
        **dict.fromkeys(("e/x", "e/y", "notes.node1", "rules"), "rnr qp=77\n"),
        "notes": "host\n", "notes.node1.node1": "guest\n",
        "d.node1/y": "guest\n", os.fsdecode(b"a\n\377"): ""}
    assert [os.readlink(tmp_path / name)
            for name in ("latest", "latest.node1")] == ["run1", "run2"]


@full
@pytest.mark.parametrize("own_root", [False, True], ids=["guest", "archive"])
def test_mount_within_the_share_is_written_back_apart(no_cluster, tmp_path,
                                                      own_root):
    for name in "outer/within", "inner":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "old").write_text("0\n")
    done = run_vm("--model", "rxe", "--migrate-every", 1000,
                  *["--root", image.base() / "tree.tar"] * own_root,
                  "--share", tmp_path / "outer",
                  "--mount", f"{tmp_path}/inner:/share/within", "--", "sh",
                  "-ec", "echo 1 >new; echo 2 >within/new; rm within/old")
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path) == {
        "outer/new": "1\n", "outer/within/old": "0\n", "inner/new": "2\n"}


@full
def test_file_that_cannot_be_stored_fails_the_run(no_cluster, tmp_path):
    """The name of node 2's version would be too long."""
    done = run_vm("--model", "rxe", "--nodes", 3, "--migrate-every", 1000,
                  "--share", tmp_path, "--", "sh", "-c",
                  f"echo $HCA_NODE | tee {'x' * 255} >$HCA_NODE")
    assert done.returncode == 125
    assert "not all that node2 has written" in done.stderr
    assert contents(tmp_path) == {"x" * 255: "1\n", "1": "1\n", "2": "2\n",
                                  "3": "3\n"}
