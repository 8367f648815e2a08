# SPDX-License-Identifier: GPL-2.0-or-later
"""One process of hca-switch."""

import os
import shlex
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

from . import host
from .errors import SetupError

# For the last drawing.
STOP_TIMEOUT = 60


def cable_path(directory: Path, node: int, port: int) -> Path:
    return directory / f"cable{port}-node{node}.sock"


class Switch:
    def __init__(self, directory: Path, name: str, command: list[str]) -> None:
        self._directory = directory
        self._name = name
        self.command = command
        self.failure: Exception | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, changed: Callable[[], None]) -> None:
        """Call this from the main thread: the switch dies with its starter."""
        log = self._directory / f"{self._name}.log"
        (self._directory / f"{self._name}-command.log").write_text(
            shlex.join(self.command) + "\n")
        with log.open("wb") as errors:
            process = self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self.command],
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=errors, process_group=0)

        def cause_of_death() -> SetupError:
            return SetupError("\n".join([
                f"hca-switch ended with status {process.wait()}",
                *os.fsdecode(log.read_bytes()).splitlines()[-5:]]))

        def watch() -> None:
            process.wait()
            if process is self.process:
                self.failure = cause_of_death()
                changed()

        assert process.stdout
        with process.stdout as output:
            if not output.readline():
                raise cause_of_death()
        for warning in os.fsdecode(log.read_bytes()).splitlines():
            host.say(warning)
        threading.Thread(target=watch, daemon=True).start()

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            process.terminate()
            try:
                process.wait(STOP_TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
