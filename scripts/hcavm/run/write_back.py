# SPDX-License-Identifier: GPL-2.0-or-later
"""With --migrate-every: brings what the nodes have written to the host."""

from collections.abc import Callable, Sequence

from ..errors import SetupError
from .channel import Process
from .node import Node

OURS = "/usr/local/lib/hca"
# Outside --root, and without --env.
PROGRAM = (f"/proc/1/root{OURS}/busybox", "env", "-i",
           "PATH=/usr/sbin:/usr/bin", f"/proc/1/root{OURS}/busybox", "chroot",
           "/proc/1/root", "python3", "-IS", f"{OURS}/write_back.py")

Waiter = Callable[[Callable[[], object], float | None], bool]


class WriteBack:
    def __init__(self, nodes: Sequence[Node], copies: list[str],
                 wait: Waiter) -> None:
        self._nodes = list(nodes) if copies else []
        self._copies = copies
        self._wait = wait

    def start(self, timeout: float) -> None:
        """Once the copies have been made."""
        for node, run in self._run(self._nodes, "note", timeout).items():
            if run.status != 0:
                raise SetupError("\n".join([
                    f"{node.name} cannot list its mounts", *run.last_lines()]))

    def finish(self, timeout: float | None) -> tuple[list[str], bool]:
        """Returns lines to say, and whether all went well. It acts once."""
        nodes, self._nodes = self._nodes, []
        lines, whole = [], True
        # In turn, so that each sees what the others have changed.
        for node in nodes:
            run = self._run([node], "write", timeout)[node]
            lines += [f"{node.name}: {line}" for line in run.last_lines()]
            if run.status != 0:
                run.kill()
                whole = False
                lines.append(f"not all that {node.name} has written to its "
                             "mounts has reached the host")
        return lines, whole

    def _run(self, nodes: Sequence[Node], action: str,
             timeout: float | None) -> dict[Node, Process]:
        runs = {node: Process(node.port,
                              [*PROGRAM, action, node.name, *self._copies])
                for node in nodes}
        self._wait(lambda: all(run.status is not None
                               for run in runs.values()), timeout)
        return runs
