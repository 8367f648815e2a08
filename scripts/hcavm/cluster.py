# SPDX-License-Identifier: GPL-2.0-or-later
"""A set of nodes, brought up together and stopped together."""

import fcntl
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from . import ctl
from .barrier import Barrier
from .channel import SPAWN, Channel, Frame, Process
from .errors import EXIT_SETUP, SetupError
from .machine import Machine, NodeFiles
from .node import Node
from .options import Options

BOOT_TIMEOUT = 300
# What a socket's address leaves for the directory in which it lies.
DIRECTORY_MAX = 80
CLAIM = "run.lock"
# The node that a guest names to run hca-ctl.
HOST = 0


def _run_directory(chosen: Path | None) -> Path:
    if not chosen:
        short = len(os.fsencode(tempfile.gettempdir())) < DIRECTORY_MAX - 20
        return Path(tempfile.mkdtemp(prefix="hca-run-",
                                     dir=None if short else "/tmp"))
    if len(os.fsencode(chosen)) > DIRECTORY_MAX:
        raise SetupError(f"--run-dir {chosen} is too long to hold sockets: "
                         f"use at most {DIRECTORY_MAX} characters")
    try:
        chosen.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"--run-dir {chosen}: {error.strerror}") from None
    return chosen


class Cluster:
    """Whoever makes one must call stop()."""

    def __init__(self, options: Options) -> None:
        machine = Machine(options)
        control_program = ctl.binary()
        self.options = options
        self.fabric = machine.fabric
        self.barrier = Barrier(options.nodes)
        self._changed = threading.Condition()
        self.directory = _run_directory(options.run_dir)
        # Not on the directory itself, which the cables lock.
        self._claim = os.open(self.directory / CLAIM, os.O_CREAT, 0o644)
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"--run-dir {self.directory} is in use by "
                             "another run: choose another") from None
        every = (NodeFiles(self.directory, number)
                 for number in range(1, options.nodes + 1))
        self.nodes = [Node(files, machine.command(files), machine.disks)
                      for files in every]
        for node in self.nodes:
            node.begin_logs()
        self.switches = machine.switches(self.directory)
        self.control = ctl.Control(control_program, self.directory)

    def boot(self, nodes: Sequence[Node] = ()) -> None:
        """Start all nodes, or these, and wait until they are ready for use."""
        faults = None if nodes else self.options.faults
        nodes = nodes or self.nodes
        for switch in self.switches:
            if not switch.process:
                switch.start(self._notify)
        for node in nodes:
            node.start(partial(self._accept, node), self._notify)
        if faults:
            self._check_faults(faults)
        self._bring_up(nodes)
        if faults:
            self.control.pass_file("load", faults)

    def reboot(self, node: Node, command: str) -> None:
        """Run a shell command that restarts the guest, in the same QEMU."""
        node.qmp("set-action", reboot="reset")
        node.port.greeted = False
        Process(node.port, ["sh", "-c", command])
        self._bring_up([node])
        node.qmp("set-action", reboot="shutdown")

    def _bring_up(self, nodes: Sequence[Node]) -> None:
        if not self.wait(lambda: all(node.port.greeted for node in nodes),
                         BOOT_TIMEOUT):
            raise SetupError(f"no boot within {BOOT_TIMEOUT} seconds")
        share = "share_copy" if self.options.migrate_every else "share"
        self.set_up(nodes, "system", *[share] * bool(self.options.share),
                    "adapter", "link")
        managed = bool(self.options.infiniband_ports)
        if managed and self.options.sm:
            self.set_up([node for node in nodes
                         if self.fabric or node.number == 1], "sm")
        active = ["active"] * (self.options.sm or not managed)
        if active:
            self.set_up(nodes, *active)
        if self.options.vfs:
            self.set_up(nodes, f"vfs={self.options.vfs}", *active)

    def _check_faults(self, faults: Path) -> None:
        try:
            self.control.pass_file("check", faults)
        except SetupError:
            # If a QEMU has ended meanwhile, that is the cause to report.
            self.wait(lambda: False, 0.5)
            raise

    def set_up(self, nodes: Sequence[Node], *steps: str) -> None:
        """Run steps of scripts/guest/hca-setup."""
        runs = {node: Process(node.port, ["hca-setup", *steps])
                for node in nodes}
        for run in runs.values():
            run.close_input()
        self.wait(lambda: any(run.status for run in runs.values())
                  or all(run.status == 0 for run in runs.values()),
                  BOOT_TIMEOUT)
        for node, run in sorted(runs.items(), key=lambda x: not x[1].status):
            if run.status != 0:
                output = run.output.decode(errors="replace").rstrip()
                raise SetupError(
                    f"{node.name}: set-up ({', '.join(steps)}) "
                    f"{'failed' if run.status else 'hangs'}:\n{output}")

    def wait(self, condition: Callable[[], object],
             timeout: float | None) -> bool:
        """Wait for news from the guests. Raises if one of them dies."""
        def settled() -> bool:
            for node in self.nodes:
                if node.failure:
                    raise node.failure
            for switch in self.switches:
                if switch.failure:
                    raise switch.failure
            return bool(condition())

        with self._changed:
            return self._changed.wait_for(settled, timeout)

    def stop_fabric(self) -> None:
        """Before the nodes, so that its last drawing shows their links."""
        for switch in self.switches:
            switch.stop()

    def stop(self, keep_logs: bool) -> None:
        self.stop_fabric()
        for node in self.nodes:
            node.kill()
        self.control.close()
        if keep_logs or self.options.run_dir:
            for pattern in ("node*.sock", "node*.qcow2", "cable*.sock*",
                            CLAIM):
                for path in self.directory.glob(pattern):
                    path.unlink()
        else:
            shutil.rmtree(self.directory)
        os.close(self._claim)

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _accept(self, node: Node, caller: Channel, frame: Frame,
                payload: bytes) -> None:
        """Serve hca-barrier, hca-ctl and hca-on."""
        if frame == Frame.BARRIER:
            self.barrier.arrive(node.number, caller)
            return
        wanted = SPAWN.unpack_from(payload)[0]
        if wanted == HOST:
            self.control.serve(node.number, caller, payload[SPAWN.size:])
            return
        for target in self.nodes:
            if target.number == wanted and target.running:
                far_end = target.port.open()
                far_end.receive, caller.receive = caller.send, far_end.send
                far_end.send(frame, payload)
                return
        caller.finish(EXIT_SETUP, f"hca-on: there is no node{wanted}")
