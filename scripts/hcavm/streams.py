# SPDX-License-Identifier: GPL-2.0-or-later
"""Connects the guests' commands to the launcher's own input and output."""

import fcntl
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .channel import DATA_MAX, Frame, Process

DESCRIPTORS = {Frame.STDOUT: 1, Frame.STDERR: 2}
_writing = threading.Lock()


def _write(descriptor: int, data: bytes) -> None:
    with _writing:
        while data:
            # Whoever shares the descriptor may have made it non-blocking.
            select.select([], [descriptor], [])
            with suppress(BlockingIOError):
                data = data[os.write(descriptor, data):]


class Output:
    """Passes bytes on as they are; or, with a prefix, as whole lines."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix.encode()
        self._unfinished = {frame: b"" for frame in DESCRIPTORS}

    def __call__(self, frame: Frame, data: bytes) -> None:
        if frame == Frame.EXIT:
            self.flush()
            return
        if self._prefix:
            *lines, self._unfinished[frame] = (
                self._unfinished[frame] + data).split(b"\n")
            data = b"".join(self._prefix + line + b"\n" for line in lines)
        _write(DESCRIPTORS[frame], data)

    def flush(self) -> None:
        for frame, unfinished in self._unfinished.items():
            if unfinished:
                self(frame, b"\n")


def forward_input(process: Process) -> None:
    def pump() -> None:
        with suppress(OSError):
            while data := os.read(0, DATA_MAX):
                process.write(data)
        process.close_input()

    threading.Thread(target=pump, daemon=True).start()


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
