# SPDX-License-Identifier: GPL-2.0-or-later
"""Starts each kind of cluster once, and checks it after every test."""

import re
import tempfile
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import debugging
import pytest
from harness import GuestCluster
from hcavm.dev.journal import Journal
from hcavm.run.machine import Machine
from hcavm.run.options import KERNEL_WARNING
from hcavm.testing.plugin import options_of as marked_options

pytest_plugins = ["hcavm.testing.plugin"]
PHASES = ("setup", "call", "teardown")
LAST_ON_CLUSTER = pytest.StashKey()
# The tests of software that is correct, and so must cause no finding.
UNDER_STRICT = ("traffic", "cx4_traffic", "rdma_core", "rping", "ucx", "mpi",
                "middleware", "ipoib", "storage", "cx4_offloads",
                "integrity", "cx3_traffic")
# See docs/reference/strict.md. Such a request begins with UCX's null ID.
UCX_FREES_REQUEST = re.compile(
    r"process \S*(ucx|ucp|mpi)\S* .* source-changed: .* a send of \d\d bytes "
    r".* byte 0 was 0xff")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the slow tests")
    parser.addoption("--debug-kernel", action="store_true",
                     help="boot every shared cluster with that kernel")
    parser.addoption("--newer-kernel", action="store_true",
                     help="run the plain two-node tests, on that kernel")
    parser.addoption("--strict-mode", action="store_true",
                     help="run the tests of stock software, under --strict")
    parser.addoption("--build-guests", action="store_true",
                     help="build what the collected tests' clusters boot")
    parser.addoption("--journal", type=Path,
                     help="leave out the tests in this file, and add those "
                     "that pass")
    parser.addoption("--name-part", default="",
                     help="run only the tests whose names contain this")


class JournalKeeper:
    def __init__(self, path):
        self.journal = Journal(path)
        self.clean_phases = Counter()

    def pytest_collection_modifyitems(self, items):
        items[:] = [test for test in items
                    if test.nodeid not in self.journal.earlier]

    def pytest_runtest_logreport(self, report):
        """The cluster's review, at the tear-down, may still fail it."""
        self.clean_phases[report.nodeid] += report.passed
        if self.clean_phases[report.nodeid] == len(PHASES):
            self.journal.add(report.nodeid)


def pytest_configure(config):
    if config.option.journal and config.option.journal.exists():
        config.pluginmanager.register(JournalKeeper(config.option.journal))


def is_plain(test):
    """Two native nodes, on any link."""
    marker = test.get_closest_marker("cluster")
    asked = marker.kwargs if marker else {}
    return ("cluster" in test.fixturenames
            and set(asked) <= {"link", "packages", "models", "hca"}
            and set(asked.get("models", ())) <= {"native"}
            and set(asked.get("hca", ())) <= {"vfs"})


def is_for_strict_mode(test):
    marker = test.get_closest_marker("cluster")
    return ("cluster" in test.fixturenames
            and test.path.stem.removeprefix("test_") in UNDER_STRICT
            and not (marker and marker.kwargs.get("models") == ("rxe",)))


def options_of(test):
    newer = test.config.option.newer_kernel and is_plain(test)
    strict = test.config.option.strict_mode and is_for_strict_mode(test)
    debug = (test.config.option.debug_kernel
             and not marked_options(test).foreign_architectures)
    return marked_options(test, debug_kernel=debug, newer_kernel=newer,
                          strict=strict)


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
    if config.option.strict_mode:
        items[:] = filter(is_for_strict_mode, items)
    for test in items:
        if config.option.name_part in test.nodeid and (
                config.option.full or not test.get_closest_marker("full")):
            groups.setdefault(kind_of(test), []).append(test)
    if config.option.debug_kernel:
        groups.pop(False, None)
    for group in groups.values():
        group[-1].stash[LAST_ON_CLUSTER] = True
    items[:] = [test for group in groups.values() for test in group]


def pytest_collection_finish(session):
    if session.config.option.build_guests:
        for test in {kind_of(test): test for test in session.items}.values():
            Machine(replace(options_of(test), accel="tcg"))


class CheckedCluster(GuestCluster):
    # A test sets it if the next one needs new guests.
    spent = False

    @property
    def running(self):
        return super().running and not self.spent

    def review(self, test):
        complaints = self.complaints({
            rule for marker in test.iter_markers("breaks")
            for rule in marker.args})
        expected = {kind for marker in test.iter_markers("finds")
                    for kind in marker.args}
        if self.options.debug_kernel:
            # complaints() has them, and knows those that are Linux's own.
            expected.add(KERNEL_WARNING)
        complaints += [str(finding) for finding in self.vms.findings()
                       if finding.kind not in expected
                       and not UCX_FREES_REQUEST.search(str(finding))]
        spent = any(map(debugging.has_lost_lockdep, self))
        if (self.options.debug_kernel and self.running
                and (spent or LAST_ON_CLUSTER in test.stash)):
            complaints += debugging.findings(self)
        self.spent |= spent
        return complaints


@pytest.fixture(scope="session")
def cluster_type():
    return CheckedCluster


@pytest.fixture
def cluster_options(request):
    return options_of(request.node)


@pytest.fixture
def no_cluster(cluster_pool):
    """For a test that boots guests of its own."""
    cluster_pool.stop()


@pytest.fixture
def scratch(monkeypatch):
    """An empty directory, in which run-vm.sh makes its run directories."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        monkeypatch.setenv("TMPDIR", directory)
        yield Path(directory)
