# SPDX-License-Identifier: GPL-2.0-or-later
"""Carries a command of hca-on or exec between its caller and its node."""

import threading

from ..errors import EXIT_SETUP
from .channel import Channel, Frame, Port
from .node import Node
from .power import Power

# The request, one frame of input, and some signals. More is dropped.
EARLY_FRAMES_MAX = 16


class Relay:
    """With `lingers`, what the command has left running may go on writing."""

    def __init__(self, caller: Channel, request: bytes, node: Node,
                 power: Power, speaker: str, lingers: bool = False) -> None:
        self._caller = caller
        self._node = node
        self._power = power
        self._speaker = speaker
        self._lingers = lingers
        self._far_end: Channel | None = None
        self._early = [(Frame.SPAWN, request)]
        self._ended = False
        self._caller_left = False
        self._lock = threading.Lock()
        caller.receive = self._from_caller
        power.visit(node, self._connect)

    def _fail(self, reason: str) -> None:
        if not self._ended:
            self._ended = True
            self._caller.finish(EXIT_SETUP, f"{self._speaker}: {reason}")

    def _connect(self, port: Port | str) -> None:
        if isinstance(port, str):
            self._fail(port)
            return
        with self._lock:
            if not self._caller_left:
                self._far_end = port.open()
                self._far_end.receive = self._from_node
                for frame in self._early:
                    self._far_end.send(*frame)

    def _from_caller(self, frame: Frame, payload: bytes) -> None:
        with self._lock:
            self._caller_left |= frame == Frame.CLOSE
            far_end = self._far_end
            if not far_end and len(self._early) < EARLY_FRAMES_MAX:
                self._early.append((frame, payload))
        if not far_end:
            if frame == Frame.CLOSE:
                self._power.forget(self._node, self._connect)
        elif frame != Frame.CLOSE:
            far_end.send(frame, payload)
        elif self._lingers and self._ended:
            # The caller may have left without taking the last output.
            far_end.send(Frame.ACK)
        else:
            far_end.send(Frame.CLOSE)

    def _from_node(self, frame: Frame, payload: bytes) -> None:
        assert self._far_end
        if self._caller_left:
            if frame in (Frame.STDOUT, Frame.STDERR):
                self._far_end.send(Frame.ACK)
        elif frame == Frame.CLOSE and payload:
            self._fail(payload.decode())
            self._caller.send(Frame.CLOSE)
        else:
            self._ended |= frame == Frame.EXIT
            self._caller.send(frame, payload)
