# SPDX-License-Identifier: GPL-2.0-or-later
"""Answers what the guests, and the clients on the host, ask of a cluster."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

from ..errors import EXIT_SETUP
from . import ctl, power
from .barrier import Barrier
from .channel import HOST, SPAWN, Channel, Frame
from .node import Node
from .options import Options
from .relay import Relay
from .run_directory import RunDirectory
from .service import Service


class Requests:
    """Whoever makes one must call close()."""

    def __init__(self, options: Options, directory: RunDirectory,
                 control_program: Path, nodes: list[Node], barrier: Barrier,
                 supply: power.Power,
                 findings: Callable[[], list[str]]) -> None:
        self._options = options
        self._directory = directory.path
        self._nodes = {node.number: node for node in nodes}
        self._barrier = barrier
        self._power = supply
        self._findings = findings
        self._service: Service | None = None
        # The callers of "down" that wait for their answer.
        self._downers: list[Channel] = []
        self.control = ctl.Control(control_program, directory, self._switch)
        # What "down" calls. A run with a command of its own ends with that.
        self.on_down: Callable[[], None] | None = None

    def answer_down(self, lines: list[str], succeeded: bool) -> None:
        while self._downers:
            self._downers.pop().finish(0 if succeeded else EXIT_SETUP,
                                       "\n".join(lines))

    def listen(self) -> None:
        self._service = Service(self._directory, self._from_client)

    def close(self, reason: str) -> None:
        service, self._service = self._service, None
        self.answer_down([reason], False)
        if service:
            service.close(lambda channel: channel.finish(
                EXIT_SETUP, f"hca: {reason}"))
        self.control.close()

    def from_guest(self, node: Node, caller: Channel, frame: Frame,
                   payload: bytes) -> None:
        """Serve hca-barrier, hca-ctl and hca-on."""
        if frame == Frame.BARRIER:
            self._barrier.arrive(node.number, caller)
        elif SPAWN.unpack_from(payload)[0] == HOST:
            self.control.serve(node.number, caller, payload[SPAWN.size:])
        else:
            self._relay(caller, payload, "hca-on", lingers=False)

    def _relay(self, caller: Channel, request: bytes, speaker: str,
               lingers: bool) -> None:
        wanted = SPAWN.unpack_from(request)[0]
        if (node := self._nodes.get(wanted)) and node.running:
            Relay(caller, request, node, self._power, speaker, lingers)
        else:
            caller.finish(EXIT_SETUP, f"{speaker}: there is no node{wanted}")

    def _from_client(self, caller: Channel, frame: Frame,
                     payload: bytes) -> None:
        if frame == Frame.SPAWN and SPAWN.unpack_from(payload)[0] != HOST:
            self._relay(caller, payload, "hca", lingers=True)
            return
        match os.fsdecode(payload[SPAWN.size:]).split("\0")[:-1]:
            case ["nodes"]:
                caller.send(Frame.STDOUT, str(len(self._nodes)).encode())
                caller.finish(0)
            case ["abandon", reason]:
                self._abandon_barrier(caller, reason)
            case ["findings"]:
                # A run with a command of its own reports them itself.
                for line in self._findings() if self.on_down else ():
                    caller.send(Frame.STDOUT, f"{line}\n".encode())
                caller.finish(0)
            case ["down"]:
                self._down(caller)
            case ["power", *_] as words:
                self._switch(caller, words)
            case _:
                caller.finish(EXIT_SETUP, "hca: another release has started "
                              "this cluster: use that one")

    def _abandon_barrier(self, caller: Channel, reason: str) -> None:
        """For as long as the caller stays."""
        def receive(frame: Frame, payload: bytes) -> None:
            if frame == Frame.CLOSE:
                self._barrier.restore(reason)
                caller.send(Frame.CLOSE)

        caller.receive = receive
        self._barrier.abandon(reason)

    def _down(self, caller: Channel) -> None:
        if not (self.on_down and self._service):
            caller.finish(EXIT_SETUP, f"hca: the run in {self._directory} was "
                          "not started by 'up', and ends with its command")
            # Or it would wait for the run's end.
            caller.port.hang_up()
            return
        self._service.keep_connected(caller.port)
        self._downers.append(caller)
        self.on_down()

    def _switch(self, caller: Channel, words: list[str]) -> None:
        """The words are "power", the action, and the node or 0 for all."""
        nodes = [node for number, node in self._nodes.items()
                 if words[2:] in (["0"], [str(number)])]
        if not nodes or words[1] not in power.ACTIONS:
            caller.finish(1, f"{ctl.NAME}: there is no such node or action")
            return
        if self._options.migrate_every:
            caller.finish(1, f"{ctl.NAME}: --migrate-every cannot move a node "
                          "that is down: leave that option out")
            return
        troubles: list[str] = []
        lock = threading.Lock()

        def done(trouble: str) -> None:
            with lock:
                troubles.append(trouble)
                if len(troubles) == len(nodes):
                    first = next(filter(None, troubles), "")
                    caller.finish(bool(first),
                                  first and f"{ctl.NAME}: {first}")

        for node in nodes:
            self._power.switch(node, words[1], done)
