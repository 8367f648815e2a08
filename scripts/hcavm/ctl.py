# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds hca-ctl, and runs it for the launcher and for the guests."""

import os
import subprocess
import tempfile
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cache, host
from .channel import DATA_MAX, Channel, Frame
from .errors import EXIT_SETUP, SetupError

NAME = "hca-ctl"
HOST_PACKAGES = ("gcc", "libc6-dev", "pkgconf", "libglib2.0-dev",
                 "libjansson-dev")
LIBRARIES = ("glib-2.0", "jansson")
FLAGS = ("-std=gnu11", "-D_GNU_SOURCE=", "-O2", "-Wall", "-Wextra", "-Werror")
# One byte more than hca-ctl takes, so that it is the one to refuse.
INPUT_MAX = (1 << 20) + 1


def binary() -> Path:
    """Without Meson, since every run needs it, and it needs no library."""
    if host.INSTALLED:
        return host.PREBUILT / NAME
    host.install(HOST_PACKAGES)

    def build(out: Path) -> None:
        host.say(f"building {NAME}")
        with tempfile.TemporaryDirectory() as copy:
            cache.sync(sources, Path(copy))
            host.run("gcc", *FLAGS, "-Iqemu-hw", "-o", out / NAME,
                     *(name for name in sources if name.endswith(".c")),
                     *host.run("pkgconf", "--cflags", "--libs",
                               *LIBRARIES).split(), cwd=Path(copy))

    sources = cache.snapshot(f"tools/{NAME}") | cache.snapshot_of_files(
        "qemu-hw/base/text.c", "qemu-hw/base/text.h")
    return cache.entry("ctl", (FLAGS, sources), build) / NAME


class Control:
    """The hca-ctl of one run, which also lies in that run's directory."""

    def __init__(self, program: Path, directory: Path) -> None:
        self._link = directory / NAME
        # One at a time, as a QMP socket serves only one client.
        self._worker = ThreadPoolExecutor(1)
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(program)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._link.unlink(missing_ok=True)

    def pass_file(self, command: str, faults: Path) -> None:
        """Check or load the rules of --faults."""
        result = self._run(["--node=all", command, faults], b"", {})
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip()
            raise SetupError(f"--faults {cause.removeprefix(f'{NAME}: ')}")

    def serve(self, node: int, caller: Channel, words: bytes) -> None:
        """Serve the command of the same name in a guest."""
        given = bytearray()
        replies: deque[tuple[Frame, bytes]] = deque()
        started = False

        def run() -> None:
            try:
                result = self._run(words.split(b"\0")[:-1], bytes(given),
                                   {"HCA_CTL_GUEST": str(node)})
            except OSError as error:
                caller.finish(EXIT_SETUP, f"{NAME}: {error.strerror}")
                return
            for frame, data in ((Frame.STDOUT, result.stdout),
                                (Frame.STDERR, result.stderr)):
                replies.extend((frame, data[start:start + DATA_MAX])
                               for start in range(0, len(data), DATA_MAX))
            replies.append((Frame.EXIT, bytes([result.returncode & 0xff])))
            caller.send(*replies.popleft())

        def receive(frame: Frame, payload: bytes) -> None:
            nonlocal started
            if frame == Frame.ACK and replies:
                caller.send(*replies.popleft())
            elif frame != Frame.STDIN or started:
                return
            elif payload and len(given) < INPUT_MAX:
                given.extend(payload)
                caller.send(Frame.ACK)
            else:
                started = True
                self._worker.submit(run)

        caller.receive = receive

    def _run(self, words: Sequence[str | bytes | Path], given: bytes,
             settings: dict[str, str]) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run([self._link, *words], input=given,
                              capture_output=True, env=os.environ | settings)
