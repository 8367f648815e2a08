# SPDX-License-Identifier: GPL-2.0-or-later
"""One process of hca-switch."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

from .. import host
from ..errors import SetupError
from . import sandbox
from .run_directory import RunDirectory, last_words

# For the last drawing.
STOP_TIMEOUT = 60


def cable_path(directory: Path, node: int, port: int) -> Path:
    return directory / f"cable{port}-node{node}.sock"


class Switch:
    def __init__(self, name: str, command: list[str],
                 standard_input: Path | None = None) -> None:
        self._input = standard_input or Path(os.devnull)
        self._name = name
        self.command = command
        self.failure: Exception | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, directory: RunDirectory,
              changed: Callable[[], None]) -> None:
        """Call this from the main thread: the switch dies with its starter."""
        log = directory.create(f"{self._name}.log")
        directory.log_command(self._name, self.command)
        with log.open("ab") as errors, self._input.open("rb") as given:
            process = self.process = sandbox.start(
                self.command, stdin=given, stdout=subprocess.PIPE,
                stderr=errors)

        def cause_of_death() -> SetupError:
            return SetupError("\n".join([
                f"hca-switch ended with status {process.wait()}",
                *last_words(log)[-5:]]))

        def watch() -> None:
            process.wait()
            if process is self.process:
                self.failure = cause_of_death()
                changed()

        assert process.stdout
        with process.stdout as output:
            if not output.readline():
                raise cause_of_death()
        for warning in last_words(log):
            host.say(warning)
        threading.Thread(target=watch, daemon=True).start()

    def stop(self, timeout: float = STOP_TIMEOUT) -> None:
        process, self.process = self.process, None
        if process:
            process.terminate()
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                pass
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)  # With its dot.
                    process.wait()
