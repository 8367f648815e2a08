# SPDX-License-Identifier: GPL-2.0-or-later
"""A set of nodes, brought up together and stopped together."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ..build import host_tools
from ..errors import EXIT_SETUP, SetupError
from . import ctl
from .barrier import Barrier
from .channel import SPAWN, Channel, Frame, Process
from .machine import Machine
from .node import Node
from .options import Options
from .run_directory import RunDirectory
from .switch import STOP_TIMEOUT

BOOT_TIMEOUT = 300
# The node that a guest names to run hca-ctl.
HOST = 0
# The lines of a failed step that are shown.
SET_UP_LINES = 40


def commands(options: Options) -> list[list[str]]:
    """Those of the switches and the nodes. No run directory is touched."""
    machine = Machine(options)
    directory = options.run_dir or Path(tempfile.gettempdir(), "hca-run")
    return [*(switch.command for switch in machine.switches(directory)),
            *map(machine.command, machine.node_files(directory, None))]


class Cluster:
    """Whoever makes one must call stop()."""

    def __init__(self, options: Options) -> None:
        self._faults = options.faults and ctl.read_rules(options.faults)
        machine = Machine(options)
        control_program = host_tools.ctl()
        self.options = options
        self.fabric = machine.fabric
        self._workplace = machine.workplace
        self.barrier = Barrier(options.nodes)
        self._changed = threading.Condition()
        self._files = RunDirectory(options.run_dir)
        self.directory = self._files.path
        self.nodes = [
            Node(files, machine.command(files), machine.confined)
            for files in machine.node_files(self.directory, self.directory)]
        for node in self.nodes:
            node.begin_logs(self._files)
        if self.fabric:
            self.fabric.write_topology(self._files)
        self.switches = machine.switches(self.directory)
        self.control = ctl.Control(control_program, self._files)

    def boot(self, nodes: Sequence[Node] = ()) -> None:
        """Start all nodes, or these, and wait until they are ready for use."""
        faults = None if nodes else self._faults
        nodes = nodes or self.nodes
        for switch in self.switches:
            if not switch.process:
                switch.start(self._files, self._notify)
        for node in nodes:
            node.start(partial(self._accept, node), self._notify)
        if faults:
            self._check_faults(faults)
        self._bring_up(nodes)
        if faults:
            self.control.pass_rules("load", faults)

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
        self.set_up(nodes, "system", "adapter", "link")
        managed = bool(self.options.infiniband_ports)
        if managed and self.options.sm:
            self.set_up([node for node in nodes
                         if self.fabric or node.number == 1], "sm")
        active = ["active"] * (self.options.sm or not managed)
        if active:
            self.set_up(nodes, *active)
        if self.options.vfs:
            self.set_up(nodes, f"vfs={self.options.vfs}", *active)
        if self.options.init == "systemd":
            self.set_up(nodes, "watch")
        if steps := self._workplace.steps():
            self.set_up(nodes, *steps)

    def _check_faults(self, faults: ctl.Rules) -> None:
        try:
            self.control.pass_rules("check", faults)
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
                output = "\n".join(run.output.decode(errors="replace")
                                   .splitlines()[-SET_UP_LINES:])
                # Not their arguments: those of --env may be secret.
                names = dict.fromkeys(step.split("=")[0] for step in steps)
                raise SetupError(
                    f"{node.name}: set-up ({', '.join(names)}) "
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

    def power_off(self, patience: float = STOP_TIMEOUT) -> None:
        # The switches first, so that their last drawing shows the links.
        for switch in self.switches:
            switch.stop(patience)
        for node in self.nodes:
            node.kill()

    def stop(self, keep_logs: bool) -> None:
        self.power_off()
        self.control.close()
        for node in self.nodes:
            for disk in node.files.disks.values():
                disk.close()
        self._files.close(keep_logs)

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
