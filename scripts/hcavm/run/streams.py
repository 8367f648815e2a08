# SPDX-License-Identifier: GPL-2.0-or-later
"""Connects the guests' commands to the launcher's own input and output."""

import fcntl
import os
import select
import signal
import termios
import threading
import tty
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Queue

from .. import host
from .channel import DATA_MAX, Frame, Process
from .waiting import wait_for

STDOUT, STDERR = 1, 2
DESCRIPTORS = {Frame.STDOUT: STDOUT, Frame.STDERR: STDERR}
# A guest waits while so much is yet to be written.
BACKLOG_MAX = 256 << 10
# A longer line is cut, as it would otherwise take memory without end.
LINE_MAX = 64 << 20
# Of the input, by so much may one node's command be ahead of another's.
INPUT_AHEAD_MAX = 64 << 20


class _Writer:
    """The one thread that waits for a file's reader, who may never read."""

    def __init__(self) -> None:
        self._backlog: deque[tuple[int, bytes]] = deque()
        self._bytes = 0
        self._failure: OSError | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    def put(self, descriptor: int, data: bytes) -> None:
        with self._changed:
            self._backlog.append((descriptor, data))
            self._bytes += len(data)
            self._changed.notify_all()

    def wait(self, backlog: int, timeout: float | None = None) -> None:
        """Wait until no more than that is left. Raises if a write failed."""
        wait_for(self._changed,
                 lambda: self._failure or self._bytes <= backlog, timeout)
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        while not self._failure:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog)
                descriptor, data = self._backlog.popleft()
            try:
                _write(descriptor, memoryview(data))
            except OSError as error:
                self._failure = error
            with self._changed:
                self._bytes -= len(data)
                self._changed.notify_all()


def _write(descriptor: int, data: memoryview) -> None:
    while data:
        # Whoever shares the descriptor may have made it non-blocking.
        select.select([], [descriptor], [])
        with suppress(BlockingIOError):
            data = data[os.write(descriptor, data):]


class Console:
    """Standard output and standard error, for callers that must not block."""

    def __init__(self) -> None:
        output = _Writer()
        # Two writers of one file would mix their lines.
        shared = os.path.sameopenfile(STDOUT, STDERR)
        self._writers = {STDOUT: output,
                         STDERR: output if shared else _Writer()}

    def put(self, descriptor: int, data: bytes) -> None:
        self._writers[descriptor].put(descriptor, data)

    def say(self, message: str) -> None:
        line = f"{host.message_line(message)}\n"
        self.put(STDERR, line.encode(errors="backslashreplace"))

    def wait_for_room(self, descriptor: int) -> None:
        self._writers[descriptor].wait(BACKLOG_MAX)

    def drain(self, descriptor: int, timeout: float | None = None) -> None:
        self._writers[descriptor].wait(0, timeout)


class Output:
    """Passes bytes on as they are; or, with a prefix, as whole lines."""

    def __init__(self, console: Console, prefix: str = "") -> None:
        self._console = console
        self._prefix = prefix.encode()
        self._unfinished = {each: bytearray() for each in (STDOUT, STDERR)}
        self._lock = threading.Lock()

    def __call__(self, frame: Frame, data: bytes) -> None:
        if frame not in DESCRIPTORS:
            self.flush()
            return
        descriptor = DESCRIPTORS[frame]
        if self._prefix:
            with self._lock:
                self._add_to_lines(descriptor, data)
        elif data:
            self._console.put(descriptor, data)
        self._console.wait_for_room(descriptor)

    def flush(self) -> None:
        with self._lock:
            for descriptor, unfinished in self._unfinished.items():
                if unfinished:
                    self._end_lines(descriptor)

    def _add_to_lines(self, descriptor: int, data: bytes) -> None:
        unfinished = self._unfinished[descriptor]
        whole, newline, rest = data.rpartition(b"\n")
        if newline or len(unfinished) + len(rest) > LINE_MAX:
            unfinished += whole
            self._end_lines(descriptor)
        unfinished += rest

    def _end_lines(self, descriptor: int) -> None:
        lines = self._unfinished[descriptor]
        self._console.put(descriptor, b"".join(
            (self._prefix, lines.replace(b"\n", b"\n" + self._prefix), b"\n")))
        lines.clear()


def forward_input(processes: Sequence[Process]) -> None:
    """Each gets all of it. One that does not read holds up the others late."""
    ahead = INPUT_AHEAD_MAX // DATA_MAX if len(processes) > 1 else 1
    queues = {process: Queue[bytes](ahead) for process in processes}

    def feed(process: Process) -> None:
        while data := queues[process].get():
            process.write(data)
        process.close_input()

    def pump() -> None:
        with suppress(OSError):
            while data := _read_input():
                for queue in queues.values():
                    queue.put(data)
        for queue in queues.values():
            queue.put(b"")

    threading.Thread(target=pump, daemon=True).start()
    for process in processes:
        threading.Thread(target=feed, args=(process,), daemon=True).start()


def _read_input() -> bytes:
    while True:
        try:
            return os.read(0, DATA_MAX)
        except BlockingIOError:
            select.select([0], [], [])


def window() -> bytes | None:
    """The size of the user's terminal, if there is one."""
    if not os.isatty(0):
        return None
    return fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))


@contextmanager
def terminal_given_to(process: Process) -> Iterator[None]:
    """Let the guest have every key, Ctrl-C included."""
    if not os.isatty(0):
        yield
        return
    saved = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, lambda *_: process.channel.send(
        Frame.RESIZE, window() or b""))
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, signal.SIG_DFL)
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, saved)
