# SPDX-License-Identifier: GPL-2.0-or-later
"""The pytest plugin: the fixture "cluster", and the marker of that name.

PYTEST_DONT_REWRITE, so that a conftest.py may import from it.
"""
# The linters' Python has no pytest.
# mypy: disable-error-code="import-not-found, misc"

import shlex
from collections.abc import Iterator
from dataclasses import replace

import pytest

from ..errors import SetupError
from ..run.arguments import parse
from ..run.options import Options
from .guests import Guests

# Of a test that has failed, so many commands are shown with their output.
LAST_JOBS = 6


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("hca_reuse_clusters", type="bool", default=False,
                  help="give a test the last one's cluster, if that fits")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "cluster(options, **fields): the guests to run on, as the "
        "launcher's options in one string, or as fields of hcavm's Options")


def options_of(test: pytest.Item, **defaults: object) -> Options:
    marker = test.get_closest_marker("cluster")
    words, fields = (marker.args, marker.kwargs) if marker else ((), {})
    options = Options(nodes=2)
    if words:
        given = parse(shlex.split(" ".join(words)))
        options = given.options
        if (given.command or given.timeout or given.fail_fast
                or given.print_qemu or options.migrate_every):
            raise SetupError(
                "a test runs its own commands: leave a command, --timeout, "
                "--fail-fast, --migrate-every and --print-qemu out")
    return replace(options, **{**defaults, **fields})


class Pool:
    """Keeps the last cluster running, in case the next test wants it too."""

    def __init__(self, kind: type[Guests]) -> None:
        self._kind = kind
        self._cluster: Guests | None = None
        self._keep_logs = False
        self._unbootable: dict[str, str] = {}

    def get(self, options: Options) -> Guests:
        if self._cluster and self._cluster.options != options:
            self.stop()
        if not self._cluster and repr(options) not in self._unbootable:
            self._boot(options)
        if not self._cluster:
            raise pytest.fail.Exception(self._unbootable[repr(options)],
                                        pytrace=False)
        return self._cluster

    def _boot(self, options: Options) -> None:
        try:
            self._cluster = self._kind(options)
            self._cluster.vms.boot()
        except SetupError as error:
            self._unbootable[repr(options)] = f"{error}\n{self.keep()}"
            self.stop()

    def keep(self) -> str:
        if not self._cluster:
            return ""
        self._keep_logs = True
        return f"the logs are in {self._cluster.vms.directory}"

    def stop(self) -> None:
        if self._cluster:
            self._cluster.vms.stop(self._keep_logs)
        self._cluster, self._keep_logs = None, False


@pytest.fixture(scope="session")
def cluster_type() -> type[Guests]:
    """Override it to give clusters methods and checks of your own."""
    return Guests


@pytest.fixture(scope="session")
def cluster_pool(cluster_type: type[Guests]) -> Iterator[Pool]:
    pool = Pool(cluster_type)
    yield pool
    pool.stop()


@pytest.fixture
def cluster_options(request: pytest.FixtureRequest) -> Options:
    """Those of the test's marker. Override it to choose them otherwise."""
    try:
        return options_of(request.node)
    except SetupError as error:
        reason = f"the marker 'cluster': {error}"
    raise pytest.fail.Exception(reason, pytrace=False)


@pytest.fixture
def cluster(request: pytest.FixtureRequest, cluster_pool: Pool,
            cluster_options: Options) -> Iterator[Guests]:
    """Guests that are ready for use: node1, node2 = cluster."""
    guests = cluster_pool.get(cluster_options)
    failures_before = request.session.testsfailed
    yield guests

    failed = request.session.testsfailed > failures_before
    if failed:
        print(*guests.jobs[-LAST_JOBS:], cluster_pool.keep(), sep="\n")
    guests.end_jobs()
    if complaints := guests.review(request.node):
        complaints.append(cluster_pool.keep())
    # What went wrong here must not fail the tests that follow.
    if failed or complaints or not (
            guests.running and request.config.getini("hca_reuse_clusters")):
        cluster_pool.stop()
    if complaints:
        pytest.fail("\n".join(complaints), pytrace=False)
