# SPDX-License-Identifier: GPL-2.0-or-later
"""The harness notices what it is there to notice."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster(models=["rxe"])


def test_pair_runs_on_soft_roce(cluster):
    command = "ibv_rc_pingpong -g 1 -n 10"
    for output in cluster.pair(command, f"{command} node1"):
        assert "10 iters in" in output


def test_failing_command_fails_the_test(cluster):
    with pytest.raises(AssertionError, match="status 3"):
        cluster[0].run("exit 3 | cat")


def test_server_that_never_listens_fails_the_test(cluster):
    with pytest.raises(AssertionError, match="it ended before"):
        cluster.pair("true", "true")


def test_killed_job_is_gone(cluster):
    node = cluster[0]
    job = node.start("sleep 1234 & echo started; wait")
    job.wait_for_output("started")
    job.wait_until("pgrep -xf 'sleep 1234'")
    job.kill()
    node.wait_until("! pgrep -xf 'sleep 1234'")


@pytest.mark.cluster()  # The debug stage passes over the warnings of rxe.
def test_kernel_warning_is_noticed(cluster):
    cluster[1].run("echo '<4>WARNING: CPU: 0 on purpose' >/dev/kmsg")
    complaint, = cluster.complaints(set())
    assert complaint.startswith("node2: kernel warning")


def test_qmp_answers(cluster):
    assert cluster[1].qmp("query-name") == {"name": "node2"}


@pytest.mark.parametrize("command, status", [
    ("hca-on 2 no-such-program", 127),
    ("hca-on 2 /etc/passwd", 126),
    ("hca-on 2 sh -c 'kill -TERM $$'", 143),
    ("hca-on 3 true", 125),
    ("hca-on nowhere", 2),
    ("timeout 0.2 hca-barrier", 124),
])
def test_agent_reports_status(cluster, command, status):
    assert cluster[0].attempt(command).status == status


def test_barrier_forgets_a_caller_that_gave_up(cluster):
    for node in cluster:
        assert node.attempt("timeout 1 hca-barrier").status == 124
        node.run("true")  # The agent has told the host by now.


def test_hca_on_carries_much_data_both_ways(cluster):
    cluster[0].run("head -c 3000001 /dev/urandom >/tmp/data && "
                   "hca-on 2 cat </tmp/data | hca-on 2 cat | cmp - /tmp/data")


@pytest.mark.parametrize("flag", ["--debug-kernel", "--newer-kernel"])
def test_slow_stage_finds_its_tests(flag):
    listed = subprocess.run(
        [sys.executable, "-s", "-m", "pytest", "--collect-only", "-qq", flag],
        cwd=Path(__file__).parent, capture_output=True, text=True)
    assert listed.returncode == 0, listed.stdout
    assert "test_traffic.py::" in listed.stdout
