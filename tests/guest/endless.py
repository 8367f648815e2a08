# SPDX-License-Identifier: GPL-2.0-or-later
"""Checked traffic that runs until the test has had enough."""

from functions import Function, check_jobs

ENOUGH = "/tmp/enough"


class Traffic:
    """The same connections carry it from start to end."""

    def __init__(self, *pairs, options=""):
        self.nodes = [server.node for server, _ in pairs]
        self.jobs = [job for pair in pairs for job in check_jobs(
            *pair, f"--until {ENOUGH} {options}")]
        self.await_progress()

    def await_progress(self):
        begun = [job.output.count("\n") for job in self.jobs]
        for job, rounds in zip(self.jobs, begun):
            job.wait_for_output(f"round {rounds + 1}\n")

    def finish(self):
        self.await_progress()
        for node in self.nodes:
            node.run(f"touch {ENOUGH}")
        for job in self.jobs:
            assert "ok: bytes=" in job.wait()
        for node in self.nodes:
            node.run(f"rm -f {ENOUGH}")


def between_pfs(cluster):
    return [Function(node) for node in cluster]
