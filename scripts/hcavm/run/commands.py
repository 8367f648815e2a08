# SPDX-License-Identifier: GPL-2.0-or-later
"""A command on several nodes, or a shell on one: their output and status."""

import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from ..errors import EXIT_SETUP
from . import streams
from .channel import Frame, Port, Process, Receiver

EXIT_TIMEOUT = 124
# For the last output and drawing of a run that was cut short.
GRACE_SECONDS = 2.0

# Returns once the condition holds.
Waiter = Callable[[Callable[[], bool]], object]


class Timeout(BaseException):
    """Like Ctrl-C, it comes wherever the main thread is waiting."""


@contextmanager
def clock_stopped() -> Iterator[None]:
    """That of Commands.time_limit()."""
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, left)


class Commands:
    """`abandon` is to fail the callers of hca-barrier, for a reason."""

    def __init__(self, ports: Mapping[int, Port], console: streams.Console,
                 abandon: Callable[[str], None]) -> None:
        self._ports = ports
        self._console = console
        self._abandon = abandon
        self.processes: dict[int, Process] = {}
        self._outputs: list[streams.Output] = []
        # By status and description, in the order in which they happened.
        self._failures: list[tuple[int, str]] = []
        # Why the command that ended last has no status, if it has none.
        self._cut_short = ""

    @property
    def _several(self) -> bool:
        return len(self._ports) > 1

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        def expire(number: int, frame: object) -> None:
            left = (f"the command still running on {self._unfinished()}"
                    if self._unfinished() else "output that nobody reads")
            raise Timeout(f"timed out after {seconds:g} seconds, with {left}")

        signal.signal(signal.SIGALRM, expire)
        signal.setitimer(signal.ITIMER_REAL, seconds or 0)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def start(self, command: Sequence[str]) -> None:
        for number, port in self._ports.items():
            self.processes[number] = Process(
                port, command, self._sink(f"node{number}"), node=number)

    def wait(self, waiter: Waiter, fail_fast: bool) -> int:
        waiter(lambda: not self._unfinished()
               or bool(fail_fast and self._failures))
        if self._failures:
            return self._failures[0][0]
        if self._cut_short:
            self._console.say(f"{self._cut_short} before its command ended, "
                              "and no other command was running")
            return EXIT_SETUP
        return 0

    def shell(self, waiter: Waiter, hint: str) -> int:
        """On the first of the nodes."""
        number, port = next(iter(self._ports.items()))
        self._console.say(f"this is a shell on node {number}{hint}")
        # While the terminal still turns a newline into a new line.
        self._console.drain(streams.STDERR)
        shell = self.processes[number] = Process(
            port, ["bash", "-l"], streams.Output(self._console),
            streams.window(), number)
        with streams.terminal_given_to(shell):
            streams.forward_input([shell])
            waiter(lambda: shell.status is not None)
            self._console.drain(streams.STDOUT)
        return shell.status or 0

    def flush(self) -> None:
        for output in self._outputs:
            output.flush()

    def drain(self) -> None:
        self.flush()
        for descriptor in (streams.STDOUT, streams.STDERR):
            self._console.drain(descriptor)

    def conclude(self) -> None:
        """Repeat the failures, and give the last output a little time."""
        if self._several and self._failures:
            self._console.say("failed: " + ", ".join(
                description for _, description in self._failures))
        for descriptor in (streams.STDOUT, streams.STDERR):
            with suppress(OSError):
                self._console.drain(descriptor, GRACE_SECONDS)

    def _unfinished(self) -> str:
        return ", ".join(f"node{number}" for number, process
                         in self.processes.items() if process.status is None)

    def _sink(self, node: str) -> Receiver:
        output = streams.Output(self._console, f"{node}: " * self._several)
        self._outputs.append(output)

        def receive(frame: Frame, payload: bytes) -> None:
            output(frame, payload)
            if frame == Frame.CLOSE:
                self._cut_short = payload.decode()
                self._console.say(f"the command on {node} was cut short")
            elif frame == Frame.EXIT:
                self._cut_short = ""
                if payload[0]:
                    self._fail(node, payload[0])
        return receive

    def _fail(self, node: str, status: int) -> None:
        self._failures.append((status, f"{node} with status {status}"))
        reason = f"the command on {node} has failed with status {status}"
        if self._several:
            self._console.say(reason)
        self._abandon(reason)
