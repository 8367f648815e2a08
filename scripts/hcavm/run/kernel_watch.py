# SPDX-License-Identifier: GPL-2.0-or-later
"""The findings of the guests' kernels: warnings, and crashes they survive."""

import re
import threading
from collections.abc import Iterable, Sequence

from .findings import Finding, GrowingLog
from .node import Node
from .options import KERNEL_WARNING, Options

KERNEL_CRASH = "kernel-crash"
MAX_WARNINGS = 20
WARNING = re.compile(r"(WARNING:|BUG:|UBSAN:|INFO: task .* blocked for more"
                     r"|unregister_netdevice: waiting for|rcu: INFO:"
                     r"|Watchdog detected hard LOCKUP).*")
# Verbs let a page be registered twice, which DMA debugging takes for a bug.
# And mlx4_ib warns of a subnet manager that answers late.
HARMLESS = re.compile(r" add_dma_entry\+|Got MAD response to existing MGID")
ON_PURPOSE = "sysrq triggered crash"


def warnings_in(lines: Iterable[str]) -> list[str]:
    warnings: dict[str, None] = {}
    for line in lines:
        found = WARNING.search(line)
        if (found and len(warnings) < MAX_WARNINGS
                and not HARMLESS.search(line)):
            warnings[found[0]] = None
    return list(warnings)


class KernelWatch:
    def __init__(self, options: Options) -> None:
        self._wants_warnings = (options.strict or options.debug_kernel) and (
            KERNEL_WARNING not in options.strict_ignore)
        self._lock = threading.Lock()
        self._consoles: dict[Node, GrowingLog] = {}
        self._crashes: dict[Finding, None] = {}

    def start(self, nodes: Sequence[Node]) -> None:
        """On nodes that have just come up. It counts from their first time."""
        with self._lock:
            for node in nodes if self._wants_warnings else ():
                path = node.files["console.log"]
                self._consoles.setdefault(
                    node, GrowingLog(path, path.stat().st_size))

    def note_crash(self, node: Node, cause: str) -> None:
        if ON_PURPOSE not in cause:
            with self._lock:
                self._crashes[self._finding(node, KERNEL_CRASH, cause)] = None

    def news(self) -> list[Finding]:
        """The findings since the last call."""
        with self._lock:
            crashes, self._crashes = self._crashes, {}
            return [*(self._finding(node, KERNEL_WARNING, warning)
                      for node, console in self._consoles.items()
                      for warning in warnings_in(console.new_lines())),
                    *crashes]

    def _finding(self, node: Node, kind: str, text: str) -> Finding:
        log = node.files["console.log"].name
        return Finding(node.name, kind, f"{text}. Its stack is in {log}.")
