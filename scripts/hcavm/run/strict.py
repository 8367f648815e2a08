# SPDX-License-Identifier: GPL-2.0-or-later
"""--strict: turns the mode on in each adapter, and collects its findings."""

import random
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from ..errors import SetupError
from . import qp_creators
from .channel import Process
from .findings import Finding, GrowingLog
from .machine import adapter_ids
from .node import Node
from .options import DEVICES, KERNEL_WARNING, Options

START_TIMEOUT = 120
# A client waits for the findings, but not for long.
READ_TIMEOUT = 20
FINDING = re.compile(r"hca: finding ([\w-]+) on (\w+): (\w+ QP (\d+): .*)")
# When the kernel clears up after a killed process, it causes these itself.
OF_TEARDOWN = ("key-destroyed", "queue-destroyed")

Waiter = Callable[[Callable[[], object], float], bool]


class Strict:
    """The strict mode of one cluster. It does nothing without --strict."""

    def __init__(self, options: Options, wait: Waiter,
                 is_off: Callable[[Node], bool]) -> None:
        self._options = options
        self._wait = wait
        self._is_off = is_off
        self.seed = (random.randrange(1 << 32) if options.seed is None
                     else options.seed)
        self._lock = threading.Lock()
        self._logs: dict[Node, GrowingLog] = {}
        self._untold: list[Finding] = []

    def start(self, nodes: Sequence[Node]) -> None:
        """On nodes that have just come up. It counts from here on."""
        if not self._options.strict:
            return
        traces = []
        for node in nodes:
            self._begin_reading(node)
            if (model := self._options.model_of(node.number)) in DEVICES:
                traces.append(
                    self._run(node, qp_creators.start_command(model)))
                self._turn_on(node)
        # A kernel without kprobes only leaves the processes nameless.
        self._wait(lambda: all(trace.status is not None for trace in traces),
                   START_TIMEOUT)

    def news(self) -> list[Finding]:
        """The findings since the last call."""
        with self._lock:
            found = {node: self._new_of_adapters(node) for node in self._logs}
            traces = self._read_traces(list(filter(found.get, found)))
            findings, self._untold = self._untold, []
            for node, lines in found.items():
                findings += self._describe(node, lines, traces.get(node, ""))
        return findings

    def _begin_reading(self, node: Node) -> None:
        with self._lock:
            if node in self._logs:
                # The new boot's trace will give the same numbers to other QPs.
                self._untold += self._describe(
                    node, self._new_of_adapters(node), "")
            else:
                self._logs[node] = GrowingLog(node.files["qemu.log"])

    def _turn_on(self, node: Node) -> None:
        ignored = set(self._options.strict_ignore) - {KERNEL_WARNING}
        for rail, path in enumerate(adapter_ids(self._options)):
            seed = self.seed + node.number + rail * self._options.nodes
            for name, value in (("strict-seed", seed),
                                ("strict-ignore", "+".join(ignored)),
                                ("strict", True)):
                try:
                    node.qmp("qom-set", path=path, property=name, value=value)
                except SetupError as error:
                    raise SetupError(str(error).replace(
                        "qom-set", f"--{name}", 1)) from None

    def _run(self, node: Node, command: Sequence[str]) -> Process:
        process = Process(node.port, command)
        process.close_input()
        return process

    def _read_traces(self, nodes: Sequence[Node]) -> dict[Node, str]:
        readers = {node: self._run(node, qp_creators.READ) for node in nodes
                   if node.running and not node.failure
                   and not self._is_off(node)}
        with suppress(SetupError):  # Another node has died.
            self._wait(lambda: all(reader.status is not None
                                   for reader in readers.values()),
                       READ_TIMEOUT)
        return {node: reader.output.decode(errors="replace")
                for node, reader in readers.items()}

    def _new_of_adapters(self, node: Node) -> list[re.Match[str]]:
        """From QEMU's log, which outlasts a migration or a crash."""
        return list(filter(None, map(
            FINDING.search, self._logs[node].new_lines())))

    def _describe(self, node: Node, lines: list[re.Match[str]],
                  trace: str) -> Iterator[Finding]:
        creators = qp_creators.parse(trace)
        rails = {path: rail for rail, path
                 in enumerate(adapter_ids(self._options), 1)}
        for kind, path, text, qpn in (line.groups() for line in lines):
            rail = rails.get(path, 0)
            creator = creators.get((rail, int(qpn)))
            if not (creator and creator.was_killed and kind in OF_TEARDOWN):
                yield Finding(
                    node.name + f" rail {rail}" * (len(rails) > 1), kind, text,
                    f"process {creator.name} (PID {creator.pid})"
                    if creator else "")
