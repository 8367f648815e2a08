# SPDX-License-Identifier: GPL-2.0-or-later
"""A set of nodes, brought up together and stopped together."""

import math
import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .. import host
from ..build import host_tools
from ..errors import SetupError
from . import cloud_boot, ctl, snapshot, snapshot_key, waiting
from .barrier import Barrier
from .channel import Process, Renewal
from .findings import Finding
from .hosts import Hosts
from .kernel_watch import KernelWatch
from .machine import Machine
from .node import LOGS, Node
from .options import Options
from .power import Power
from .requests import Requests
from .run_directory import RunDirectory
from .slurm.hosts import SlurmHosts
from .snapshot_store import Snapshot
from .strict import Strict
from .switch import STOP_TIMEOUT
from .write_back import WriteBack

# For each eight nodes, as they share the host's cores.
BOOT_TIMEOUT = 300


def commands(options: Options) -> list[list[str]]:
    """Those of switches, servers and nodes. No run directory is touched."""
    machine = Machine(options)
    directory = options.run_dir or Path(tempfile.gettempdir(), "hca-run")
    nodes = machine.node_files(directory, None)
    return [*(switch.command for switch in machine.switches(directory)),
            *(machine.server_command(files) for files in nodes
              if files.number in options.stock_qemu),
            *map(machine.command, nodes)]


class Cluster:
    """Whoever makes one must call stop()."""

    def __init__(self, options: Options,
                 say: Callable[[str], None] = host.say) -> None:
        self._faults = (ctl.read_rules(options.faults) if options.faults
                        else None)
        self.hosts = SlurmHosts(options) if options.slurm else Hosts()
        machine = Machine(options)
        self.hosts.check(machine)
        control_program = host_tools.ctl()
        self.options = options
        self._boot_timeout = BOOT_TIMEOUT * math.ceil(options.nodes / 8)
        self.fabric = machine.fabric
        self._workplace = machine.workplace
        self.barrier = Barrier(options.nodes)
        # Whether boot() found a snapshot.
        self.resumed = False
        self._say = say
        self._changed = threading.Condition()
        self.files = RunDirectory(options.run_dir)
        self.directory = self.files.path
        self.nodes = [
            self.hosts.node(machine, files)
            for files in machine.node_files(self.directory, self.directory)]
        self._kernels = KernelWatch(options)
        self.power = Power(self.nodes, self.barrier, self._bring_back,
                           self._kernels.note_crash, self.notify, say)
        self.strict = Strict(options, self.wait, self.power.stays_off)
        self.write_back = WriteBack(self.nodes, self._workplace.copies(),
                                    self.wait)
        self.requests = Requests(options, self.files, control_program,
                                 self.nodes, self.barrier, self.power,
                                 self.report_findings)
        self.control = self.requests.control
        for node in self.nodes:
            node.attach(self.files, partial(self.requests.from_guest, node),
                        self.notify)
        if self.fabric:
            self.fabric.write_topology(self.files)
        self.switches = self.hosts.switches(machine, self.directory)
        for switch in self.switches:
            switch.attach(self.files, self.notify)

    def boot(self, nodes: Sequence[Node] = ()) -> None:
        """Start all nodes, or these, and wait until they are ready for use."""
        if not nodes:
            self.hosts.start(self.files, self.notify, self.wait)
        if nodes or snapshot_key.must_boot(self.options):
            self._boot(nodes or self.nodes, None if nodes else self._faults)
        else:
            self._start_from_snapshot()
        self._begin_run(nodes or self.nodes)
        if nodes:
            return
        self.write_back.start(self._boot_timeout)
        if self._faults:
            self.control.pass_rules("load", self._faults)
        if self.options.allow_reboot:
            self.power.allow_reboots()
        self.requests.listen()

    def reboot(self, node: Node, command: str) -> None:
        """Run a shell command that restarts the guest, in the same QEMU."""
        node.qmp("set-action", reboot="reset")
        node.port.greeted = False
        Process(node.port, ["sh", "-c", command])
        self._bring_back(node)

    def findings(self) -> list[Finding]:
        """Those since the last call. With any, the run is no success."""
        return self.strict.news() + self._kernels.news()

    def report_findings(self) -> list[str]:
        """The same, as lines to say."""
        lines = list(map(str, self.findings()))
        count = f"{len(lines)} finding" + "s" * (len(lines) > 1)
        seed = f", with --strict --seed {self.strict.seed}"
        return lines and [*lines, count + seed * self.options.strict]

    def snapshot_key(self) -> str:
        return snapshot_key.key_of(
            self.options, self.directory, self.nodes, self.switches,
            self.fabric.includes() if self.fabric else [])

    def _start_from_snapshot(self) -> None:
        key = self.snapshot_key()
        self.resumed = self._resume(Snapshot(key))
        if self.resumed:
            return
        self._boot(self.nodes, self._faults, saves=True)
        # A file that has changed during the boot may have shaped it.
        if trouble := snapshot.save(key, lambda: self.snapshot_key() == key,
                                    self.nodes, self.switches):
            self._say(f"no snapshot of this cluster was saved: {trouble}")
        self._renew()

    def _resume(self, saved: Snapshot) -> bool:
        if not saved.exists():
            return False
        try:
            snapshot.resume(saved, self.nodes, self.switches)
            self._renew()
            return True
        except (SetupError, OSError) as error:
            self.power_off()
            self._say(f"booting, as the snapshot cannot be resumed: {error}")
        saved.discard()
        for node in self.nodes:
            for log in LOGS:
                node.write_log(log, b"")
        return False

    def _renew(self) -> None:
        """Twice: a guest that has only just resumed takes the time late."""
        for _ in range(2):
            renewals = {node: Renewal(node.port) for node in self.nodes}
            self.wait(lambda: all(each.status is not None
                                  for each in renewals.values()),
                      self._boot_timeout)
        for node, renewal in renewals.items():
            if renewal.status != 0:
                raise SetupError(f"{node.name}: the guest does not take the "
                                 "time and new random numbers: use --cold")

    def _boot(self, nodes: Sequence[Node], faults: ctl.Rules | None,
              saves: bool = False) -> None:
        for switch in self.switches:
            if not switch.process:
                switch.start(saves=saves)
        for node in nodes:
            node.start()
        if faults:
            self._check_faults(faults)
        self._await_greeting(nodes)
        self._bring_up(nodes)

    def _await_greeting(self, nodes: Sequence[Node]) -> None:
        if self.options.image:
            cloud_boot.await_agents(self.options, nodes, self._wait_on)
        elif not self._wait_on(
                nodes, lambda: all(node.port.greeted for node in nodes)):
            raise SetupError(f"no boot within {self._boot_timeout} seconds")

    def _bring_up(self, nodes: Sequence[Node], linked: bool = True) -> None:
        """All that a snapshot holds. Unless `linked`, no port is awaited."""
        self.set_up(nodes, "system", *self._workplace.early_steps(),
                    "adapter", *["link"] * linked)
        managed = bool(self.options.infiniband_ports)
        # mstconfig may have changed a port's type before a reboot.
        if self.options.sm and (managed or "cx4" in self.options.models):
            self.set_up([node for node in nodes
                         if self.fabric or node.number == 1], "sm")
        active = ["active"] * (linked and (self.options.sm or not managed))
        if active:
            self.set_up(nodes, *active)
        if self.options.vfs:
            self.set_up(nodes, f"vfs={self.options.vfs}", *active)
        if self.options.init == "systemd" or self.options.image:
            self.set_up(nodes, "watch")

    def _begin_run(self, nodes: Sequence[Node]) -> None:
        """What belongs to one run, and so comes after the snapshot."""
        if steps := self._workplace.steps():
            self.set_up(nodes, *steps)
        self._kernels.start(nodes)
        self.strict.start(nodes)

    def _bring_back(self, node: Node) -> None:
        self._await_greeting([node])
        node.qmp("set-action", reboot="shutdown")
        try:
            self._bring_up([node], linked=not any(
                map(self.power.stays_off, self._needed_for_links())))
        finally:
            # Even without its ports, it is of use for finding out why.
            self._begin_run([node])

    def _needed_for_links(self) -> Sequence[Node]:
        """The far ends of cables, and the subnet managers' nodes."""
        if self.options.topology or not self.options.switched and (
                not self.options.soft_models):
            return self.nodes
        return self.nodes[:1] if self.options.infiniband_ports else []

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
        self._wait_on(nodes, lambda: any(run.status for run in runs.values())
                      or all(run.status == 0 for run in runs.values()))
        for node, run in sorted(runs.items(), key=lambda x: not x[1].status):
            if run.status != 0:
                output = "\n".join(run.last_lines())
                # Not their arguments: those of --env may be secret.
                names = dict.fromkeys(step.split("=")[0] for step in steps)
                raise SetupError(
                    f"{node.name}: set-up ({', '.join(names)}) "
                    f"{'failed' if run.status else 'hangs'}:\n{output}")

    def _wait_on(self, nodes: Sequence[Node],
                 condition: Callable[[], object]) -> bool:
        """For a part of their boot."""
        def settled() -> object:
            for node in nodes:
                if self.power.is_interrupted(node) or not node.running:
                    raise SetupError(f"{node.name} went down while it booted")
            return condition()

        return self.wait(settled, self._boot_timeout)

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

        return waiting.wait_for(self._changed, settled, timeout)

    def notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def power_off(self, patience: float = STOP_TIMEOUT) -> None:
        # The switches first, so that their last drawing shows the links.
        for switch in self.switches:
            switch.stop(patience)
        Node.kill_all(self.nodes)

    def stop(self, keep_logs: bool,
             reason: str = "the cluster was taken down") -> None:
        self.requests.close(reason)
        self.power_off()
        self.hosts.stop()
        for node in self.nodes:
            for disk in node.files.disks.values():
                disk.close()
        self.files.close(keep_logs)
