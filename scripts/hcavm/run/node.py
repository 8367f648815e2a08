# SPDX-License-Identifier: GPL-2.0-or-later
"""One virtual machine: its QEMU process, its logs and its connections."""

import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import SetupError
from . import listeners, sandbox
from .channel import FIRST_RESUMED_CHANNEL, Opener, Port
from .machine import NodeFiles
from .monitor import TIMEOUT, Message, Monitor
from .run_directory import RunDirectory, last_words

LOGS = ("console.log", "qemu.log")
# For a guest's last output, which nobody may be reading.
LAST_FRAMES_TIMEOUT = 5
WIRE = re.compile(r"stream,id=([^,]+)")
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
        self.on_event: Callable[[Message], None] = lambda event: None
        self._accept: Opener
        self._changed: Callable[[], None]
        self._monitor: Monitor
        self._server: threading.Thread
        self._console_start = 0
        self._qemu: sandbox.Child | None = None
        # The QEMUs that the guest has lived in since it was started.
        self._homes: list[sandbox.Child] = []

    def attach(self, directory: RunDirectory, accept: Opener,
               changed: Callable[[], None]) -> None:
        self._accept, self._changed = accept, changed
        for log in LOGS:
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

    def write_log(self, name: str, content: bytes) -> None:
        self.files[name].write_bytes(content)

    def launch(self, *arguments: str, descriptors: Sequence[int] = ()) -> None:
        """Call this from the main thread: QEMU dies with its starter."""
        self.failure = None
        ours, theirs = socket.socketpair()
        with theirs:
            self._qemu = self._spawn(theirs, arguments, descriptors)
        self._homes = [self._qemu]
        self._monitor = Monitor(ours, lambda event: self.on_event(event))

    def _whole_command(self, monitor: object,
                       arguments: Sequence[str]) -> list[str]:
        return [*self.command, "-chardev", f"socket,id=launcher,fd={monitor}",
                "-mon", "launcher,mode=control", *arguments]

    def _spawn(self, monitor: socket.socket, arguments: Sequence[str],
               descriptors: Sequence[int]) -> sandbox.Child:
        command = self._whole_command(monitor.fileno(), arguments)
        with (self.files["qemu.log"].open("ab") as log, listeners.for_qemu(
                command, self.files.directory) as (words, sockets)):
            return sandbox.start(
                words, self.confined, stdout=log, stderr=log, pass_fds=[
                    monitor.fileno(), *descriptors, *sockets,
                    *(disk.descriptor for disk in self.files.disks.values())])

    def start(self) -> None:
        """Launch it on fresh disks, and serve its guest."""
        for disk in self.files.disks.values():
            disk.reset()
        self.launch()
        self.serve(self.connect("control.sock"))

    def serve(self, control: socket.socket, resumed: bool = False) -> None:
        self.port = Port(self.name, control,
                         FIRST_RESUMED_CHANNEL if resumed else 2)
        self.port.greeted = resumed
        self._server = threading.Thread(
            target=self._serve, daemon=True, args=(self._homes, self.port))
        self._server.start()

    def reset_and_halt(self, reason: str) -> None:
        """As a loss of power, but QEMU keeps its disks, cables and faults.

        The firmware may reset the machine again, so resets stay allowed.
        """
        self._set_wires(up=False)
        self.qmp("stop")
        self.qmp("set-action", reboot="reset")
        self._execute("system_reset", {}, "RESET")
        # Only now do the cables' far ends learn that there is nobody to await.
        self.qmp("cont")
        self.qmp("stop")
        # Half a frame may be on its way, so the next boot gets a new stream.
        self.port.hang_up(reason)
        self._server.join(LAST_FRAMES_TIMEOUT)
        self.port.cut_channels(reason)
        self._console_start = self.files["console.log"].stat().st_size
        self._wait_for_control(connected=False)
        self.serve(self.connect_control())

    def power_on(self) -> None:
        self._set_wires(up=True)
        self.qmp("cont")

    def _set_wires(self, up: bool) -> None:
        """A stopped QEMU lets frames pile up, and that hangs a peer's rxe."""
        for wire in filter(None, map(WIRE.match, self.command)):
            self.qmp("set_link", name=wire[1], up=up)

    def give_way_to(self, heir: "Node") -> None:
        """Take the QEMU that the guest has migrated to, and end the old."""
        self._homes += heir._homes
        self._monitor = heir._monitor
        self._qemu, heir._qemu = heir._qemu, self._qemu
        heir.kill()

    def kill(self) -> None:
        """Pull the plug."""
        Node.kill_all([self])

    @staticmethod
    def kill_all(nodes: "Sequence[Node]") -> None:
        """At once, as each QEMU takes a while to give its memory back."""
        dying = [node._qemu for node in nodes if node._qemu]
        for node in nodes:
            node._qemu = None
        for qemu in dying:
            qemu.kill()
        for qemu in dying:
            qemu.wait()

    def heap_bytes(self) -> int:
        """QEMU's, without the large mappings of RAM and translated code."""
        maps = Path(f"/proc/{self.pid}/smaps").read_text()
        return 1024 * sum(int(used) for size, used in re.findall(
            r"(?ms)^Size: +(\d+).*?^Anonymous: +(\d+)", maps)
            if int(size) < 512 * 1024)

    def qmp(self, command: str, **arguments: object) -> Any:
        """Run a command in QEMU's monitor, and return its result."""
        return self._execute(command, arguments)

    def pass_socket(self, name: str, connection: socket.socket) -> None:
        """QEMU's commands can then use it as fd:NAME."""
        self._execute("getfd", {"fdname": name},
                      descriptors=[connection.fileno()])

    def _execute(self, command: str, arguments: Message,
                 event: str | None = None,
                 descriptors: Sequence[int] = ()) -> Any:
        qemu = self._qemu
        reply = self._monitor.execute(command, arguments, event, descriptors)
        if reply and "error" in reply:
            raise SetupError(f"{command}: {reply['error']['desc']}")
        if reply:
            return reply["return"]
        with suppress(subprocess.TimeoutExpired):
            raise self._cause_of_death(qemu.wait(1) if qemu else None)
        raise SetupError(f"{self.name}: QEMU did not answer {command}")

    def connect_control(self) -> socket.socket:
        """Before a state arrives, or the guest would see its host go away."""
        self.qmp("query-status")  # Its sockets are there once it answers.
        connection = self.connect("control.sock")
        self._wait_for_control(connected=True)
        return connection

    def _wait_for_control(self, connected: bool) -> None:
        deadline = time.monotonic() + TIMEOUT
        while connected == any(
                chardev["label"] == "control"
                and chardev["filename"].startswith("disconnected")
                for chardev in self.qmp("query-chardev")):
            if time.monotonic() > deadline:
                raise SetupError(f"{self.name}: QEMU ignores its control.sock")
            time.sleep(0.002)

    def connect(self, name: str) -> socket.socket:
        deadline = time.monotonic() + TIMEOUT
        while self._qemu and self._qemu.poll() is None:
            connection = socket.socket(socket.AF_UNIX)
            if connection.connect_ex(os.fspath(self.files[name])) == 0:
                return connection
            connection.close()
            if time.monotonic() > deadline:
                raise SetupError(f"{self.name}: QEMU did not open its sockets")
            time.sleep(0.01)
        raise self._cause_of_death(self._qemu.poll() if self._qemu else None)

    def crash(self) -> str:
        """What made the kernel of this boot panic, if it did."""
        return crash_in(last_words(self.files["console.log"],
                                   self._console_start))

    def _serve(self, homes: list[sandbox.Child], port: Port) -> None:
        failure: Exception
        try:
            port.serve(self._accept, self._changed)
            if port.lost:
                return
            # Its last words may follow the closing of its sockets.
            with suppress(subprocess.TimeoutExpired):
                homes[-1].wait(TIMEOUT)
            failure = self._cause_of_death(homes[-1].poll())
        except Exception as error:  # For the main thread to raise.
            failure = error
        if homes[-1] is self._qemu:
            self.failure = failure
        self._changed()

    def _cause_of_death(self, status: int | None) -> SetupError:
        if crash := self.crash():
            return SetupError(
                f"{self.name}: the guest kernel crashed: {crash}")
        if not status:
            return SetupError(f"{self.name}: the guest reset or powered off")
        how = f"status {status}" if status > 0 else f"signal {-status}"
        return SetupError("\n".join([
            f"{self.name}: QEMU ended with {how}",
            *last_words(self.files["qemu.log"])[-5:]]))
