# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's side of hca-barrier."""

import threading

from .channel import Channel, Frame


class Barrier:
    def __init__(self, nodes: int) -> None:
        self._waiting: list[list[Channel]] = [[] for _ in range(nodes)]
        self._failures: list[str] = []
        self._lock = threading.Lock()

    def arrive(self, node: int, caller: Channel) -> None:
        queue = self._waiting[node - 1]

        def leave(frame: Frame, payload: bytes) -> None:
            with self._lock:
                if frame == Frame.CLOSE and caller in queue:
                    queue.remove(caller)

        caller.receive = leave
        with self._lock:
            queue.append(caller)
            self._release()

    def abandon(self, reason: str) -> None:
        """Fail the callers, since they would otherwise wait for ever."""
        with self._lock:
            self._failures.append(reason)
            self._release()

    def restore(self, reason: str) -> None:
        """That reason to abandon it holds no longer."""
        with self._lock:
            if reason in self._failures:
                self._failures.remove(reason)

    def _release(self) -> None:
        if all(self._waiting):
            for queue in self._waiting:
                queue.pop(0).finish(0)
        elif self._failures:
            for queue in self._waiting:
                while queue:
                    queue.pop().finish(1, f"hca-barrier: {self._failures[0]}")
