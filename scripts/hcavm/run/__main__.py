# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/run-vm.sh."""

import itertools
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .. import host
from ..errors import EXIT_SETUP, SetupError
from . import streams
from .arguments import Invocation, parse
from .channel import Frame, Process, Receiver
from .cluster import Cluster, commands
from .migration import migrate
from .node import Node

EXIT_TIMEOUT = 124
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# For the last output and drawing of a run that was cut short.
GRACE_SECONDS = 2.0


class Timeout(BaseException):
    """Like Ctrl-C, it comes wherever the main thread is waiting."""


@contextmanager
def _time_limit(seconds: float | None,
                describe: Callable[[], str]) -> Iterator[None]:
    def expire(number: int, frame: object) -> None:
        raise Timeout(f"timed out after {seconds:g} seconds, {describe()}")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Run:
    """The commands of a cluster, or its shell, from their start to the end."""

    def __init__(self, cluster: Cluster, invocation: Invocation,
                 console: streams.Console) -> None:
        self._cluster = cluster
        self._invocation = invocation
        self._console = console
        self._processes: dict[Node, Process] = {}
        self._outputs: list[streams.Output] = []
        self._several = len(cluster.nodes) > 1
        # By status and description, in the order in which they happened.
        self._failures: list[tuple[int, str]] = []

    def to_the_end(self) -> int:
        with _time_limit(self._invocation.timeout, self._what_is_left):
            status = (self._run_commands() if self._invocation.command
                      else self._run_shell())
            self._cluster.power_off()
            self.stop()
            for descriptor in (streams.STDOUT, streams.STDERR):
                self._console.drain(descriptor)
        return status

    def stop(self) -> None:
        self._cluster.power_off(GRACE_SECONDS)
        for output in self._outputs:
            output.flush()

    def repeat_failures(self) -> None:
        if self._several and self._failures:
            self._console.say("failed: " + ", ".join(
                description for _, description in self._failures))

    def _unfinished(self) -> str:
        return ", ".join(node.name for node, process in self._processes.items()
                         if process.status is None)

    def _what_is_left(self) -> str:
        if nodes := self._unfinished():
            return f"with the command still running on {nodes}"
        return "with output that nobody reads"

    def _sink(self, node: Node) -> Receiver:
        output = streams.Output(self._console,
                                f"{node.name}: " * self._several)
        self._outputs.append(output)

        def receive(frame: Frame, payload: bytes) -> None:
            output(frame, payload)
            if frame == Frame.EXIT and (status := payload[0]):
                self._failures.append(
                    (status, f"{node.name} with status {status}"))
                reason = (f"the command on {node.name} has failed with status "
                          f"{status}")
                if self._several:
                    self._console.say(reason)
                self._cluster.barrier.abandon(reason)
        return receive

    def _run_commands(self) -> int:
        for node in self._cluster.nodes:
            self._processes[node] = Process(
                node.port, self._invocation.command, self._sink(node))
            self._processes[node].close_input()
        self._wait()
        return self._failures[0][0] if self._failures else 0

    def _run_shell(self) -> int:
        first = self._cluster.nodes[0]
        way_on = "; 'hca-on node2' leads to node 2" * self._several
        self._console.say(
            f"this is a shell on node 1{way_on}; 'exit' ends the run")
        # While the terminal still turns a newline into a new line.
        self._console.drain(streams.STDERR)
        shell = self._processes[first] = Process(
            first.port, ["bash", "-l"], streams.Output(self._console),
            streams.window())
        with streams.terminal_given_to(shell):
            streams.forward_input(shell)
            self._wait()
            self._console.drain(streams.STDOUT)
        return shell.status or 0

    def _has_ended(self) -> bool:
        return not self._unfinished() or bool(
            self._invocation.fail_fast and self._failures)

    def _wait(self) -> None:
        period = self._cluster.options.migrate_every
        for node in itertools.cycle(self._cluster.nodes):
            if self._cluster.wait(self._has_ended, period):
                return
            self._console.say(f"migrated {node.name}, with "
                              f"{migrate(node)['downtime']} ms of downtime")


def launch(invocation: Invocation) -> int:
    if invocation.print_qemu:
        for command in commands(invocation.options):
            print(shlex.join(command))
        return 0
    console = streams.Console()
    cluster = Cluster(invocation.options)
    run = Run(cluster, invocation, console)
    keep_logs = False
    try:
        if sys.stderr.isatty():
            host.say(f"booting {', '.join(n.name for n in cluster.nodes)}")
        cluster.boot()
        return run.to_the_end()
    except (SetupError, Timeout) as error:
        keep_logs = True
        run.stop()
        console.say(str(error))
        console.say(f"the logs are in {cluster.directory}")
        return EXIT_TIMEOUT if isinstance(error, Timeout) else EXIT_SETUP
    finally:
        run.stop()
        cluster.stop(keep_logs)
        run.repeat_failures()
        for descriptor in (streams.STDOUT, streams.STDERR):
            with suppress(OSError):
                console.drain(descriptor, GRACE_SECONDS)


def _stop(number: int, frame: object) -> None:
    # A second Ctrl-C must not interrupt the cleaning up.
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> int:
    for number in STOP_SIGNALS:
        # Whoever ran us under nohup means it.
        if (number, signal.getsignal(number)) != (signal.SIGHUP,
                                                  signal.SIG_IGN):
            signal.signal(number, _stop)
    try:
        return launch(parse(sys.argv[1:]))
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (SetupError, OSError) as error:
        host.say(str(error))
        return EXIT_SETUP


if __name__ == "__main__":
    sys.exit(main())
