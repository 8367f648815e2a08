# SPDX-License-Identifier: GPL-2.0-or-later
"""Boots each kind of cluster once, and checks it after every test."""

import tempfile
import zlib
from pathlib import Path

import debugging
import pytest
from harness import GuestCluster
from hcavm.errors import SetupError
from hcavm.run.options import Options

LAST_ON_CLUSTER = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the slow tests")
    parser.addoption("--debug-kernel", action="store_true",
                     help="boot every shared cluster with that kernel")
    parser.addoption("--newer-kernel", action="store_true",
                     help="run the plain two-node tests, on that kernel")
    parser.addoption("--name-part", default="",
                     help="run only the tests whose names contain this")


def is_plain(test):
    """Two native nodes, on any link."""
    marker = test.get_closest_marker("cluster")
    asked = marker.kwargs if marker else {}
    return ("cluster" in test.fixturenames
            and set(asked) <= {"link", "packages", "models", "hca"}
            and set(asked.get("models", ())) <= {"native"}
            and set(asked.get("hca", ())) <= {"vfs"})


def options_of(test):
    marker = test.get_closest_marker("cluster")
    newer = test.config.option.newer_kernel and is_plain(test)
    return Options(**{"nodes": 2,
                      "debug_kernel": test.config.option.debug_kernel,
                      "newer_kernel": newer,
                      **(marker.kwargs if marker else {})})


def kind_of(test):
    """The same for tests that can share a cluster; False if it needs none."""
    return "cluster" in test.fixturenames and repr(options_of(test))


def pytest_itemcollected(item):
    """Tests of one kind go to one process, which boots their cluster once."""
    group = zlib.crc32(str(kind_of(item)).encode())
    item.add_marker(pytest.mark.xdist_group(f"{group:08x}"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Select, and put together the tests that can share a cluster."""
    groups = {}
    if config.option.newer_kernel:
        items[:] = filter(is_plain, items)
    for test in items:
        if config.option.name_part in test.nodeid and (
                config.option.full or not test.get_closest_marker("full")):
            groups.setdefault(kind_of(test), []).append(test)
    if config.option.debug_kernel:
        groups.pop(False, None)
    for group in groups.values():
        group[-1].stash[LAST_ON_CLUSTER] = True
    items[:] = [test for group in groups.values() for test in group]


class Pool:
    """Keeps the last cluster running, in case the next test wants it too."""

    def __init__(self):
        self.cluster = None
        self.keep_logs = False
        self._unbootable = {}

    def get(self, options):
        if self.cluster and self.cluster.options != options:
            self.stop()
        if not self.cluster and repr(options) not in self._unbootable:
            self._boot(options)
        if not self.cluster:
            pytest.fail(self._unbootable[repr(options)], pytrace=False)
        return self.cluster

    def _boot(self, options):
        try:
            self.cluster = GuestCluster(options)
            self.cluster.vms.boot()
        except SetupError as error:
            logs = self.keep() if self.cluster else ""
            self._unbootable[repr(options)] = f"{error}\n{logs}"
            self.stop()

    def keep(self):
        self.keep_logs = True
        return f"the logs are in {self.cluster.vms.directory}"

    def stop(self):
        if self.cluster:
            self.cluster.vms.stop(self.keep_logs)
        self.cluster, self.keep_logs = None, False


@pytest.fixture(scope="session")
def pool():
    pool = Pool()
    yield pool
    pool.stop()


@pytest.fixture
def cluster(request, pool):
    cluster = pool.get(options_of(request.node))
    allowed = {rule for marker in request.node.iter_markers("breaks")
               for rule in marker.args}
    failures_before = request.session.testsfailed
    yield cluster

    failed = request.session.testsfailed > failures_before
    if failed:
        print(*cluster.jobs[-6:], pool.keep(), sep="\n")
    cluster.end_jobs()
    complaints = cluster.complaints(allowed)
    running = all(node.vm.running for node in cluster) and not cluster.hung
    spent = any(map(debugging.has_lost_lockdep, cluster))
    if (cluster.options.debug_kernel and running
            and (spent or LAST_ON_CLUSTER in request.node.stash)):
        complaints += debugging.findings(cluster)
    if complaints:
        complaints.append(pool.keep())
    # What went wrong here must not fail the tests that follow.
    if failed or complaints or spent or not running:
        pool.stop()
    if complaints:
        pytest.fail("\n".join(complaints), pytrace=False)


@pytest.fixture
def no_cluster(pool):
    """For a test that boots guests of its own."""
    pool.stop()


@pytest.fixture
def scratch(monkeypatch):
    """An empty directory, in which run-vm.sh makes its run directories."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        monkeypatch.setenv("TMPDIR", directory)
        yield Path(directory)
