# SPDX-License-Identifier: GPL-2.0-or-later
"""A cluster's life: for one command, or in the background until "down"."""

import itertools
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from .. import host
from ..errors import EXIT_FINDINGS, EXIT_SETUP, SetupError
from . import service, streams
from .arguments import Invocation, parse
from .channel import Port
from .cluster import Cluster, commands
from .commands import (EXIT_TIMEOUT, GRACE_SECONDS, Commands, Timeout,
                       clock_stopped)
from .ctl import idle_rules
from .migration import migrate

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# For each node, in place of --timeout.
WRITE_BACK_TIMEOUT = 120


class Run:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._console = streams.Console()
        self._cluster = Cluster(invocation.options, self._console.say)
        self._ports: dict[int, Port] = {}
        self._commands = Commands(self._ports, self._console,
                                  self._cluster.barrier.abandon)

    def to_the_end(self, work: Callable[["Run"], int]) -> int:
        cluster, keep_logs = self._cluster, False
        reason = "the cluster was taken down"
        try:
            if sys.stderr.isatty():
                host.say("starting "
                         + ", ".join(node.name for node in cluster.nodes))
            cluster.boot()
            self._ports.update(
                (node.number, node.port) for node in cluster.nodes)
            if cluster.options.strict:
                self._console.say(
                    f"strict mode, with --seed {cluster.strict.seed}")
            with self._commands.time_limit(self._invocation.timeout):
                status = work(self)
                if self._report_findings():
                    status = status or EXIT_FINDINGS
                self._report_idle_faults()
                if not self._write_back():
                    status = status or EXIT_SETUP
                cluster.power_off()
                self._commands.drain()
            return status
        except (SetupError, Timeout) as error:
            if ended := cluster.hosts.end():
                self._console.say(ended)
                _stop(signal.SIGTERM, None)
            keep_logs, reason = True, str(error)
            self._report_findings()
            if isinstance(error, Timeout):
                with suppress(SetupError):  # A node has died as well.
                    self._write_back()
            self._stop()
            self._console.say(reason)
            self._console.say(f"the logs are in {cluster.directory}")
            return EXIT_TIMEOUT if isinstance(error, Timeout) else EXIT_SETUP
        finally:
            self._stop()
            cluster.stop(keep_logs, reason)
            self._commands.conclude()

    def run_command(self) -> int:
        if not self._invocation.command:
            several = len(self._ports) > 1
            way_on = "; 'hca-on node2' leads to node 2" * several
            return self._commands.shell(self._wait,
                                        f"{way_on}; 'exit' ends the run")
        self._commands.start(self._invocation.command)
        for process in self._commands.processes.values():
            process.close_input()
        return self._commands.wait(self._wait, self._invocation.fail_fast)

    def stay_up(self, detach: Callable[[int], None]) -> int:
        down = threading.Event()

        def take_down() -> None:
            down.set()
            self._cluster.notify()

        self._cluster.requests.on_down = take_down
        self._commands.drain()
        with self._cluster.files.create(service.LOG).open("ab") as log:
            detach(log.fileno())
        try:
            self._wait(down.is_set)
        except Timeout:
            raise Timeout("the cluster's --timeout has run out") from None
        return 0

    def _report_findings(self) -> bool:
        lines = self._cluster.report_findings()
        for line in lines:
            self._console.say(line)
        return bool(lines)

    def _report_idle_faults(self) -> None:
        if self._cluster.options.faults:
            for rule in idle_rules(self._cluster.options, self._cluster.nodes):
                self._console.say(f"the fault rule '{rule}' never struck")

    def _write_back(self) -> bool:
        patience = self._invocation.timeout and WRITE_BACK_TIMEOUT
        with clock_stopped():
            lines, whole = self._cluster.write_back.finish(patience)
        for line in lines:
            self._console.say(line)
        self._cluster.requests.answer_down(lines, whole)
        return whole

    def _stop(self) -> None:
        self._cluster.power_off(GRACE_SECONDS)
        self._commands.flush()

    def _wait(self, condition: Callable[[], bool]) -> None:
        period = self._cluster.options.migrate_every
        for node in itertools.cycle(self._cluster.nodes):
            if self._cluster.wait(condition, period):
                return
            self._console.say(f"migrated {node.name}, with "
                              f"{migrate(node)['downtime']} ms of downtime")


def _stop(number: int, frame: object) -> None:
    # A second Ctrl-C must not interrupt the cleaning up.
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def _on_stop_signals(handler: Callable[[int, object], None]) -> None:
    for number in STOP_SIGNALS:
        # Whoever ran us under nohup means it.
        if (number, signal.getsignal(number)) != (signal.SIGHUP,
                                                  signal.SIG_IGN):
            signal.signal(number, handler)


def _print(invocation: Invocation) -> int:
    if invocation.options.slurm:
        raise SetupError("--print-qemu cannot know what --slurm fills in on "
                         "each host: leave one out")
    for command in commands(invocation.options):
        print(shlex.join(command))
    return 0


def run(arguments: list[str]) -> int:
    _on_stop_signals(_stop)
    invocation = parse(arguments)
    if invocation.print_qemu:
        return _print(invocation)
    return Run(invocation).to_the_end(Run.run_command)


def _parse_up(arguments: list[str]) -> Invocation:
    invocation = parse(arguments)
    if not invocation.options.run_dir:
        raise SetupError("up needs --run-dir DIR, by which exec and down find "
                         "the cluster")
    if invocation.command or invocation.fail_fast:
        raise SetupError("up runs no command: give that, and --fail-fast, to "
                         "exec")
    return invocation


def _detach(ready: int, inherited: list[int], log: int) -> None:
    """Let go of the caller's files, for it may be waiting for their end."""
    with open(os.devnull, "r+b") as nothing:
        for descriptor in inherited:
            os.dup2(nothing.fileno(), descriptor)
    for descriptor in (streams.STDOUT, streams.STDERR):
        os.dup2(log, descriptor)
    # This fails, and ends the cluster, if the caller has been killed.
    os.write(ready, b"up")
    os.close(ready)


def up(arguments: list[str]) -> int:
    _on_stop_signals(_stop)
    invocation = _parse_up(arguments)
    if invocation.print_qemu:
        return _print(invocation)
    inherited = [int(name) for name in os.listdir("/proc/self/fd")
                 if os.path.lexists(f"/proc/self/fd/{name}")]
    news, ready = os.pipe()
    if not (keeper := os.fork()):
        os.close(news)
        # The first build may need the terminal, for sudo.
        run = Run(invocation)
        os.setsid()
        return run.to_the_end(lambda run: run.stay_up(
            partial(_detach, ready, inherited)))

    def pass_on(number: int, frame: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(keeper, number)

    os.close(ready)
    _on_stop_signals(pass_on)
    if os.read(news, 2):
        return 0
    status = os.waitstatus_to_exitcode(os.waitpid(keeper, 0)[1])
    return status if status > 0 else 128 - status
