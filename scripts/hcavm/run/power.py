# SPDX-License-Identifier: GPL-2.0-or-later
"""Nodes that lose power or reboot, while the rest of the cluster runs on."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ..errors import SetupError
from .barrier import Barrier
from .channel import Port
from .monitor import Message
from .node import Node

ACTIONS = ("off", "on", "cycle")
# For each node. A guest could otherwise ask without end.
REQUESTS_MAX = 64

# It is told what went wrong, or "".
Done = Callable[[str], None]
# It gets the node's port, or else the reason why there is none.
Visitor = Callable[[Port | str], None]


@dataclass
class _Request:
    action: str
    reason: str
    done: Done
    # If the guest itself asked: the port of the boot that did.
    boot: Port | None = None


@dataclass
class _Supply:
    off: bool = False
    # Whether the guest has ever asked for more than REQUESTS_MAX.
    flooded: bool = False
    # The first is being carried out.
    requests: deque[_Request] = field(default_factory=deque)
    visitors: list[Visitor] = field(default_factory=list)


class Power:
    def __init__(self, nodes: list[Node], barrier: Barrier,
                 bring_back: Callable[[Node], None],
                 crashed: Callable[[Node, str], None],
                 changed: Callable[[], None],
                 say: Callable[[str], None]) -> None:
        self._supplies = {node: _Supply() for node in nodes}
        self._barrier = barrier
        self._bring_back = bring_back
        self._crashed = crashed
        self._changed = changed
        self._say = say
        self._allows_reboots = False
        self._lock = threading.RLock()

    def allow_reboots(self) -> None:
        """From now on, a guest that ends leaves its QEMU waiting."""
        self._allows_reboots = True
        for node in self._supplies:
            node.on_event = partial(self._notice, node)
            node.qmp("set-action", shutdown="pause")
            self._watch(node)

    def stays_off(self, node: Node) -> bool:
        supply = self._supplies[node]
        with self._lock:
            return (supply.requests[-1].action == "off" if supply.requests
                    else supply.off)

    def is_interrupted(self, node: Node) -> bool:
        """Whether its boot is to give way to a later request."""
        # Without the lock, as the caller may hold the cluster's.
        return any(request.action != "on" for request
                   in list(self._supplies[node].requests)[1:])

    def visit(self, node: Node, visitor: Visitor) -> None:
        """Call the visitor once the node has booted, or if it is off."""
        supply = self._supplies[node]
        with self._lock:
            off, port = self.stays_off(node), node.port
            if supply.requests and not off:
                supply.visitors.append(visitor)
                return
        visitor(f"{node.name} is off" if off else port)

    def forget(self, node: Node, visitor: Visitor) -> None:
        with self._lock:
            if visitor in (visitors := self._supplies[node].visitors):
                visitors.remove(visitor)

    def switch(self, node: Node, action: str, done: Done) -> None:
        self._add(node, _Request(action, f"{node.name} has lost power", done))

    def _watch(self, node: Node) -> None:
        if self._allows_reboots:
            node.port.restarted = partial(self._notice_kexec, node)

    def _notice(self, node: Node, event: Message) -> None:
        if event["event"] != "SHUTDOWN" or not event["data"]["guest"]:
            return
        if event["data"]["reason"] == "guest-shutdown":
            action, reason = "off", f"{node.name} has powered itself off"
        elif crash := node.crash():
            action, reason = "cycle", f"{node.name} has crashed ({crash})"
            self._crashed(node, crash)
        else:
            action, reason = "cycle", f"{node.name} has rebooted"
        self._add(node, _Request(action, reason, self._complain, node.port))

    def _notice_kexec(self, node: Node) -> None:
        reason = f"{node.name} has started another kernel"
        self._add(node, _Request("kexec", reason, self._complain, node.port))

    def _complain(self, trouble: str) -> None:
        if trouble:
            self._say(trouble)

    def _add(self, node: Node, request: _Request) -> None:
        supply = self._supplies[node]
        requests = supply.requests
        with self._lock:
            if accepted := len(requests) < REQUESTS_MAX:
                requests.append(request)
                if len(requests) == 1:
                    threading.Thread(target=self._work, args=(node,),
                                     daemon=True).start()
            elif request.boot:
                if supply.flooded:
                    return
                supply.flooded = True
        if not accepted:
            request.done(f"{node.name} has too many such requests waiting")
        self._changed()

    def _work(self, node: Node) -> None:
        supply, more = self._supplies[node], True
        while more:
            request, trouble = supply.requests[0], ""
            try:
                if request.boot in (None, node.port):
                    self._carry_out(node, request)
            except SetupError as error:
                # A guest that reboots during its set-up is not at fault.
                if not (request.boot and self.is_interrupted(node)):
                    trouble = str(error)
            with self._lock:
                supply.requests.popleft()
                more = bool(supply.requests)
                visitors, supply.visitors = supply.visitors, []
            for visitor in visitors:
                self.visit(node, visitor)
            request.done(trouble if node.running else "")

    def _carry_out(self, node: Node, request: _Request) -> None:
        supply = self._supplies[node]
        absence = f"{node.name} is down"
        if request.boot:
            self._say(request.reason)
        if request.action == "kexec":
            node.port.cut_channels(request.reason)
        elif request.action != "on" and not supply.off:
            self._barrier.abandon(absence)
            node.reset_and_halt(request.reason)
            supply.off = True
            self._changed()
        if request.action == "off" or (request.action == "on"
                                       and not supply.off):
            return
        supply.off = False
        try:
            self._watch(node)
            node.power_on()
            self._bring_back(node)
        finally:
            self._barrier.restore(absence)
