# SPDX-License-Identifier: GPL-2.0-or-later
"""Live migration and snapshots, under checked traffic."""

import subprocess

import pytest
from checker import start_checkers
from endless import ENOUGH, Traffic, between_pfs
from functions import isolated, isolated_on_roce, set_vfs
from harness import TIMEOUT
from hcavm.errors import SetupError
from hcavm.run.migration import migrate
from launcher import read_until, started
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
