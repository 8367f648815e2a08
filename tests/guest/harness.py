# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest test works with: a cluster, its nodes and their commands."""

import re
import shlex
import time
from contextlib import contextmanager, suppress

from debugging import (is_only_a_peer, without_harmless_overlaps,
                       without_the_kernels_own)
from hcavm.errors import SetupError
from hcavm.run.channel import DATA_MAX, Process
from hcavm.run.cluster import Cluster
from hcavm.run.machine import DEVICE_ID

# Only a hang should reach it, on however busy a machine.
TIMEOUT = 300
PORT = "/sys/class/infiniband/*/ports/1"
KERNEL_WARNING = re.compile(
    r".*(WARNING:|BUG:|Oops|Call Trace:|blocked for more than|UBSAN:"
    r"|waiting for \S+ to become free|hard LOCKUP|rcu: INFO:).*")
RDMA_DEVICES = {"native": "hca_0", "cx4": "mlx5_0", "rxe": "rxe0",
                "siw": "siw0"}
BROKEN_RULE = re.compile(r"hca: broken rule ([\w.-]*\w)")


class Job:
    """A shell command on a node. Its output includes standard error."""

    def __init__(self, node, command):
        self.node = node
        self.command = command
        self._process = Process(node.vm.port,
                                ["bash", "-o", "pipefail", "-c", command])
        self._process.close_input()

    def __str__(self):
        state = "running" if self.status is None else f"status {self.status}"
        return f"{self.node.name}$ {self.command}  [{state}]\n{self.output}"

    @property
    def status(self):
        return self._process.status

    @property
    def output(self):
        return self._process.output.decode(errors="replace")

    def wait(self, timeout=TIMEOUT, check=True):
        """Wait for its end, which must be a success; return its output."""
        self.node.cluster.wait(lambda: self.status is not None, timeout, self)
        assert not check or self.status == 0, str(self)
        return self.output

    def wait_for_output(self, pattern, timeout=TIMEOUT):
        """Wait until it prints a match of this regular expression."""
        self.node.cluster.wait(
            lambda: self.status is not None or re.search(pattern, self.output),
            timeout, self)
        match = re.search(pattern, self.output)
        assert match, f"it ended without printing {pattern}: {self}"
        return match

    def wait_until(self, condition, timeout=TIMEOUT):
        """Wait until a shell command succeeds, while this job still runs."""
        poll = self.node.poll(condition)
        self.node.cluster.wait(
            lambda: poll.status is not None or self.status is not None,
            timeout, poll)
        assert poll.status == 0, f"it ended before {condition}: {self}"

    def kill(self):
        self._process.kill()


class GuestNode:
    def __init__(self, cluster, vm):
        self.cluster = cluster
        self.vm = vm
        self.name = vm.name
        self.qmp = vm.qmp
        self.model = cluster.options.model_of(vm.number)
        self.rdma_device = RDMA_DEVICES[self.model]
        self.has_faults = False
        self._log_read = {"console": 0, "qemu": 0}

    def start(self, command):
        """Start a shell command. It is killed when the test ends."""
        job = Job(self, command)
        self.cluster.jobs.append(job)
        return job

    def run(self, command, timeout=TIMEOUT):
        """Run a shell command that must succeed; return its output."""
        return self.start(command).wait(timeout)

    def attempt(self, command, timeout=TIMEOUT):
        """Run a shell command that may fail; return the finished job."""
        job = self.start(command)
        job.wait(timeout, check=False)
        return job

    def poll(self, condition):
        return self.start(
            f"until {{ {condition}; }} >/dev/null 2>&1; do sleep 0.1; done")

    def wait_until(self, condition, timeout=TIMEOUT):
        """Wait until a shell command succeeds."""
        self.poll(condition).wait(timeout)

    def write(self, path, text):
        self.run(f"printf %s {shlex.quote(text)} >{shlex.quote(path)}")

    def upload(self, source, path):
        """Copy a file of the host."""
        data = source.read_bytes()
        copy = Process(self.vm.port, ["dd", f"of={path}", "bs=64k"])
        for start in range(0, len(data), DATA_MAX):
            copy.write(data[start:start + DATA_MAX])
        copy.close_input()
        self.cluster.wait(lambda: copy.status is not None, TIMEOUT, path)
        assert copy.status == 0, copy.output

    def device_property(self, name):
        return self.qmp("qom-get", path=DEVICE_ID, property=name)

    def holdings(self):
        """The objects and firmware pages that the adapter holds."""
        return [self.device_property(name)
                for name in ("objects", "firmware-pages")]

    def set_property(self, name, value):
        self.qmp("qom-set", path=DEVICE_ID, property=name, value=value)

    @contextmanager
    def recording(self, capture):
        self.set_property("capture", str(capture))
        try:
            yield
        finally:
            self.set_property("capture", "")

    def inject(self, rules):
        """Apply fault rules. They are cleared when the test ends."""
        self.has_faults = True
        self.set_property("inject", rules)

    def show(self, view):
        """The rows that hca-ctl would show, such as "faults" or "qps"."""
        return self.device_property(f"show-{view}")["rows"]

    def clear_faults(self):
        # The adapter may have been unplugged, or its machine stopped.
        with suppress(SetupError, OSError):
            self.inject("clear")
        self.has_faults = False

    def news(self, log, sift=str):
        """The whole lines that the sifted log has gained since last time."""
        text = self.vm.log(log)
        text = sift(text[:text.rfind("\n") + 1])[self._log_read[log]:]
        self._log_read[log] += len(text)
        return text


def eventually(observe, expected, timeout=TIMEOUT):
    """For what happens in its own time."""
    deadline = time.monotonic() + timeout
    while (found := observe()) != expected:
        assert time.monotonic() < deadline, f"{found} is not {expected}"
        time.sleep(0.02)


def tcp_listening(port):
    """A condition for wait_until() and pair()."""
    return f"grep -qsE ':{port:04X} 0+:0000 0A' /proc/net/tcp /proc/net/tcp6"


def cm_listening():
    """The same for a server of the RDMA connection manager."""
    return "rdma resource show cm_id | grep LISTEN"


class GuestCluster:
    """Unpacks into its nodes: node1, node2 = cluster."""

    def __init__(self, options):
        self.options = options
        self.vms = Cluster(options)
        self.nodes = [GuestNode(self, vm) for vm in self.vms.nodes]
        self.jobs = []
        self.hung = False

    def __iter__(self):
        return iter(self.nodes)

    def __getitem__(self, index):
        return self.nodes[index]

    def wait(self, condition, timeout, subject):
        if not self.vms.wait(condition, timeout):
            self.hung = True
            raise AssertionError(f"timed out after {timeout} s: {subject}")

    def pair(self, server, client, ready=tcp_listening(18515),
             timeout=TIMEOUT):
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

    def end_jobs(self):
        for job in self.jobs:
            job.kill()
        self.jobs.clear()
        for node in self:
            if node.has_faults:
                node.clear_faults()

    def complaints(self, allowed_rules):
        """The kernel warnings and broken rules since the last call."""
        found = []
        for node in self:
            console = without_the_kernels_own(
                node.news("console", without_harmless_overlaps))
            log = node.news("qemu")
            warning = KERNEL_WARNING.search(console)
            if warning and not is_only_a_peer(self.options, node):
                found.append(f"{node.name}: kernel warning:\n"
                             + console[warning.start():][:4000])
            found += [f"{node.name}: broken rule {rule}" for rule in
                      sorted(set(BROKEN_RULE.findall(log)) - allowed_rules)]
            if node.vm.failure:
                found.append(str(node.vm.failure))
        return found
