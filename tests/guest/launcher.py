# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs scripts/run-vm.sh as a user does."""

import os
import select
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import eventually
from hcavm.host import CHECKOUT

RUN_VM = str(CHECKOUT / "scripts/run-vm.sh")
# The first run on a machine builds everything.
TIMEOUT = 1500


def run_vm(*arguments, stdin=""):
    return subprocess.run([RUN_VM, *map(str, arguments)], input=stdin,
                          capture_output=True, text=True, timeout=TIMEOUT)


@contextmanager
def started(*arguments, **options):
    # Tests that run in the background have inherited ignored signals.
    launcher = subprocess.Popen(
        ["env", "--default-signal", RUN_VM, *map(str, arguments)],
        **{"stdout": subprocess.PIPE, **options})
    with launcher:
        try:
            yield launcher
        finally:
            launcher.kill()


def read_until(descriptor, wanted):
    seen = b""
    while wanted.encode() not in seen:
        assert select.select([descriptor], [], [], TIMEOUT)[0], seen
        data = os.read(descriptor, 4096)
        assert data, f"the output ended without {wanted}: {seen}"
        seen += data
    return seen.decode()


def lines_of(node, output):
    prefix = f"node{node}: "
    return [line.removeprefix(prefix) for line in output.splitlines()
            if line.startswith(prefix)]


def processes_naming(path):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(path) in (process / "cmdline").read_bytes():
                found.append(process.name)
        except OSError:
            continue  # It has just ended.
    return found


def wait_until(condition):
    eventually(lambda: bool(condition()), True, TIMEOUT)


class ClusterThatIsUp:
    def __init__(self, directory):
        self.directory = directory

    def words(self, *arguments):
        return ["exec", "--run-dir", *map(str, (self.directory, *arguments))]

    def exec(self, *arguments, stdin=""):
        return run_vm(*self.words(*arguments), stdin=stdin)


@contextmanager
def staying_up(directory, *options):
    # The limit is for a cluster whose test was killed.
    limit = () if "--timeout" in options else ("--timeout", TIMEOUT)
    done = run_vm("up", "--run-dir", directory, *options, *limit)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    try:
        yield ClusterThatIsUp(directory)
    finally:
        run_vm("down", "--run-dir", directory)
