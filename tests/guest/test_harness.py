# SPDX-License-Identifier: GPL-2.0-or-later
"""The harness notices what it is there to notice."""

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


def test_kernel_warning_is_noticed(cluster):
    cluster[1].run("echo '<4>WARNING: CPU: 0 on purpose' >/dev/kmsg")
    complaint, = cluster.complaints(set())
    assert complaint.startswith("node2: kernel warning")


def test_qmp_answers(cluster):
    assert cluster[1].qmp("query-name") == {"name": "node2"}
