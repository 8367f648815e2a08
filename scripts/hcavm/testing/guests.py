# SPDX-License-Identifier: GPL-2.0-or-later
"""What a test works with: a cluster, its nodes and their commands."""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from ..run.channel import DATA_MAX, Process
from ..run.cluster import Cluster
from ..run.node import Node
from ..run.options import Options

# Only a hang should reach it, on however busy a machine.
TIMEOUT = 300


def tcp_listening(port: int) -> str:
    """A condition for wait_until() and pair()."""
    return f"grep -qsE ':{port:04X} 0+:0000 0A' /proc/net/tcp /proc/net/tcp6"


def cm_listening() -> str:
    """The same for a server of the RDMA connection manager."""
    return "rdma resource show cm_id | grep LISTEN"


class Job:
    """A shell command on a node. Its output includes standard error."""

    def __init__(self, node: "Guest", command: str) -> None:
        self.node = node
        self.command = command
        self._process = Process(node.vm.port,
                                ["bash", "-o", "pipefail", "-c", command])
        self._process.close_input()

    def __str__(self) -> str:
        state = "running" if self.status is None else f"status {self.status}"
        return f"{self.node.name}$ {self.command}  [{state}]\n{self.output}"

    @property
    def status(self) -> int | None:
        return self._process.status

    @property
    def output(self) -> str:
        return self._process.output.decode(errors="replace")

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> str:
        """Wait for its end, which must be a success; return its output."""
        self.node.cluster.wait(lambda: self.status is not None, timeout, self)
        assert not check or self.status == 0, str(self)
        return self.output

    def wait_for_output(self, pattern: str,
                        timeout: float = TIMEOUT) -> re.Match[str]:
        """Wait until it prints a match of this regular expression."""
        self.node.cluster.wait(
            lambda: self.status is not None or re.search(pattern, self.output),
            timeout, self)
        match = re.search(pattern, self.output)
        assert match, f"it ended without printing {pattern}: {self}"
        return match

    def wait_until(self, condition: str, timeout: float = TIMEOUT) -> None:
        """Wait until a shell command succeeds, while this job still runs."""
        poll = self.node.poll(condition)
        self.node.cluster.wait(
            lambda: poll.status is not None or self.status is not None,
            timeout, poll)
        assert poll.status == 0, f"it ended before {condition}: {self}"

    def kill(self) -> None:
        self._process.kill()


class Guest:
    def __init__(self, cluster: "Guests", vm: Node) -> None:
        self.cluster = cluster
        self.vm = vm
        self.name = vm.name
        self.qmp = vm.qmp
        self.model = cluster.options.model_of(vm.number)

    def start(self, command: str) -> Job:
        """Start a shell command. It is killed when the test ends."""
        self._await_return()
        job = Job(self, command)
        self.cluster.jobs.append(job)
        return job

    def run(self, command: str, timeout: float = TIMEOUT) -> str:
        """Run a shell command that must succeed; return its output."""
        return self.start(command).wait(timeout)

    def attempt(self, command: str, timeout: float = TIMEOUT) -> Job:
        """Run a shell command that may fail; return the finished job."""
        job = self.start(command)
        job.wait(timeout, check=False)
        return job

    def poll(self, condition: str) -> Job:
        return self.start(
            f"until {{ {condition}; }} >/dev/null 2>&1; do sleep 0.1; done")

    def wait_until(self, condition: str, timeout: float = TIMEOUT) -> None:
        """Wait until a shell command succeeds."""
        self.poll(condition).wait(timeout)

    def write(self, path: str, text: str) -> None:
        self.run(f"printf %s {shlex.quote(text)} >{shlex.quote(path)}")

    def upload(self, source: Path, path: str) -> None:
        """Copy a file of the host."""
        data = source.read_bytes()
        self._await_return()
        copy = Process(self.vm.port, ["dd", f"of={path}", "bs=64k"])
        for start in range(0, len(data), DATA_MAX):
            copy.write(data[start:start + DATA_MAX])
        copy.close_input()
        self.cluster.wait(lambda: copy.status is not None, TIMEOUT, path)
        assert copy.status == 0, copy.output

    def _await_return(self) -> None:
        """A node that reboots takes commands again once it is set up."""
        found: list[object] = []

        def visitor(port_or_reason: object) -> None:
            found.append(port_or_reason)
            self.cluster.vms.notify()

        self.cluster.vms.power.visit(self.vm, visitor)
        if not found:
            self.cluster.wait(lambda: found, TIMEOUT, f"{self.name} is down")
        assert not isinstance(found[0], str), found[0]


class Guests:
    """Unpacks into its nodes: node1, node2 = cluster."""

    node_type = Guest

    def __init__(self, options: Options) -> None:
        self.options = options
        self.vms = Cluster(options)
        self.nodes = [self.node_type(self, vm) for vm in self.vms.nodes]
        self.jobs: list[Job] = []
        self.hung = False

    def __iter__(self) -> Iterator[Guest]:
        return iter(self.nodes)

    def __getitem__(self, index: int) -> Guest:
        return self.nodes[index]

    @property
    def running(self) -> bool:
        return not self.hung and all(
            vm.running and not self.vms.power.stays_off(vm)
            for vm in self.vms.nodes)

    def wait(self, condition: Callable[[], object], timeout: float,
             subject: object) -> None:
        if not self.vms.wait(condition, timeout):
            self.hung = True
            raise AssertionError(f"timed out after {timeout} s: {subject}")

    def pair(self, server: str, client: str, ready: str = tcp_listening(18515),
             timeout: float = TIMEOUT) -> tuple[str, str]:
        """Run a server on node 1 and, once ready, a client on the last node.

        Both must succeed. Returns the server's output and the client's.
        """
        first = self[0].start(server)
        first.wait_until(ready, timeout)
        jobs = (first, self[-1].start(client))
        self.wait(lambda: any(job.status for job in jobs)
                  or all(job.status == 0 for job in jobs), timeout, jobs[1])
        assert all(job.status == 0 for job in jobs), "\n".join(map(str, jobs))
        return first.output, jobs[1].output

    def end_jobs(self) -> None:
        for job in self.jobs:
            job.kill()
        self.jobs.clear()

    def review(self, test: object) -> list[str]:
        """Why the test that has just ended is to fail all the same."""
        return [str(vm.failure) for vm in self.vms.nodes if vm.failure] + [
            str(finding) for finding in self.vms.findings()]
