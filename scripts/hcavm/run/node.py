# SPDX-License-Identifier: GPL-2.0-or-later
"""One virtual machine: its QEMU process, its logs and its connections."""

import json
import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import SetupError
from . import sandbox
from .channel import Opener, Port
from .machine import NodeFiles
from .run_directory import RunDirectory, last_words

QMP_TIMEOUT = 120
PANIC = re.compile(r"Kernel panic - not syncing.*")
OOPS = re.compile(r"Oops: .*")
BUG = re.compile(r"(BUG: |kernel BUG at ).*")
# The most lines that the kernel prints between such a line and its oops.
BUG_LINES = 8


def _last(pattern: re.Pattern[str], lines: list[str]) -> tuple[int, str]:
    for number in reversed(range(len(lines))):
        if found := pattern.search(lines[number]):
            return number, found[0].strip()
    return 0, ""


def crash_in(console: list[str]) -> str:
    """What made the kernel panic, if it did. It survived all else there."""
    end, panic = _last(PANIC, console)
    if "Fatal exception" not in panic:
        return panic
    end, oops = _last(OOPS, console[:end])
    return _last(BUG, console[:end][-BUG_LINES:])[1] or oops or panic


class Node:
    def __init__(self, files: NodeFiles, command: list[str],
                 confined: bool) -> None:
        self.number = files.number
        self.name = f"node{files.number}"
        self.files = files
        self.command = command
        self.failure: Exception | None = None
        self.port: Port
        self.confined = confined
        self._qemu: subprocess.Popen[bytes] | None = None
        # The QEMUs that the guest has lived in since it was started.
        self._homes: list[subprocess.Popen[bytes]] = []

    def begin_logs(self, directory: RunDirectory) -> None:
        for log in ("console.log", "qemu.log"):
            directory.create(self.files[log].name)
        directory.log_command(self.name, self.command)

    @property
    def running(self) -> bool:
        return self._qemu is not None

    @property
    def pid(self) -> int:
        assert self._qemu
        return self._qemu.pid

    def log(self, name: str) -> str:
        return self.files[f"{name}.log"].read_text(errors="replace")

    def launch(self) -> None:
        """Call this from the main thread: QEMU dies with its starter."""
        with self.files["qemu.log"].open("ab") as log:
            self._qemu = sandbox.start(
                self.command, self.confined, stdout=log, stderr=log, pass_fds=[
                    disk.descriptor for disk in self.files.disks.values()])
        self._homes = [self._qemu]

    def start(self, accept: Opener, changed: Callable[[], None]) -> None:
        """Launch it on fresh disks, and serve its guest."""
        self.failure = None
        for disk in self.files.disks.values():
            disk.reset()
        self.launch()
        self.port = Port(self.name, self.connect("control.sock"))
        threading.Thread(
            target=self._serve, daemon=True,
            args=(self._homes, self.port, accept, changed)).start()

    def give_way_to(self, heir: "Node") -> None:
        """Take the QEMU that the guest has migrated to, and end the old."""
        self._homes += heir._homes
        self._qemu, heir._qemu = heir._qemu, self._qemu
        heir.kill()

    def kill(self) -> None:
        """Pull the plug."""
        qemu, self._qemu = self._qemu, None
        if qemu:
            qemu.kill()
            qemu.wait()

    def heap_bytes(self) -> int:
        """QEMU's, without the large mappings of RAM and translated code."""
        maps = Path(f"/proc/{self.pid}/smaps").read_text()
        return 1024 * sum(int(used) for size, used in re.findall(
            r"(?ms)^Size: +(\d+).*?^Anonymous: +(\d+)", maps)
            if int(size) < 512 * 1024)

    def qmp(self, command: str, **arguments: object) -> Any:
        """Run a command in QEMU's monitor, and return its result."""
        with self.connect("qmp.sock") as monitor, suppress(
                OSError, json.JSONDecodeError):
            monitor.settimeout(QMP_TIMEOUT)
            monitor.sendall(b'{"execute": "qmp_capabilities"}' + json.dumps(
                {"execute": command, "arguments": arguments, "id": 1}
            ).encode())
            for line in monitor.makefile("rb"):
                reply = json.loads(line)
                if "error" in reply:
                    raise SetupError(f"{command}: {reply['error']['desc']}")
                if "id" in reply:
                    return reply["return"]
        raise SetupError(f"{self.name}: QEMU did not answer {command}")

    def connect(self, name: str) -> socket.socket:
        deadline = time.monotonic() + QMP_TIMEOUT
        while self._qemu and self._qemu.poll() is None:
            connection = socket.socket(socket.AF_UNIX)
            if connection.connect_ex(os.fspath(self.files[name])) == 0:
                return connection
            connection.close()
            if time.monotonic() > deadline:
                raise SetupError(f"{self.name}: QEMU did not open its sockets")
            time.sleep(0.01)
        raise self._cause_of_death(self._qemu.poll() if self._qemu else None)

    def _serve(self, homes: "list[subprocess.Popen[bytes]]", port: Port,
               accept: Opener, changed: Callable[[], None]) -> None:
        failure: Exception
        try:
            port.serve(accept, changed)
            # Its last words may follow the closing of its sockets.
            with suppress(subprocess.TimeoutExpired):
                homes[-1].wait(QMP_TIMEOUT)
            failure = self._cause_of_death(homes[-1].poll())
        except Exception as error:  # For the main thread to raise.
            failure = error
        if homes[-1] is self._qemu:
            self.failure = failure
        changed()

    def _cause_of_death(self, status: int | None) -> SetupError:
        if crash := crash_in(last_words(self.files["console.log"])):
            return SetupError(
                f"{self.name}: the guest kernel crashed: {crash}")
        if not status:
            return SetupError(f"{self.name}: the guest reset or powered off")
        how = f"status {status}" if status > 0 else f"signal {-status}"
        return SetupError("\n".join([
            f"{self.name}: QEMU ended with {how}",
            *last_words(self.files["qemu.log"])[-5:]]))
