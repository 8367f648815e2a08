# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs hca-ctl for the launcher and for the guests."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import EXIT_SETUP, SetupError
from . import sandbox
from .channel import DATA_MAX, Channel, Frame
from .machine import adapter_ids
from .node import Node
from .options import DEVICES, Options
from .run_directory import RunDirectory

NAME = "hca-ctl"
# One byte more than hca-ctl takes, so that it is the one to refuse.
INPUT_MAX = (1 << 20) + 1
# Of output that the guests have asked for, and not yet read.
UNREAD_MAX = 256 << 20
# hca-ctl's status when its output is a request that only we can carry out.
FOR_THE_LAUNCHER = 100


@dataclass(frozen=True)
class Rules:
    """The file of --faults. It is read once, as it may be a pipe."""
    path: Path
    text: bytes


def read_rules(path: Path) -> Rules:
    with path.open("rb") as file:
        return Rules(path, file.read(INPUT_MAX))


def idle_rules(options: Options, nodes: Sequence[Node]) -> list[str]:
    """The fault rules that have struck on no adapter."""
    hits: Counter[str] = Counter()
    for node in nodes:
        if options.model_of(node.number) in DEVICES:
            for path in adapter_ids(options):
                with suppress(SetupError):  # It has been unplugged.
                    for row in node.qmp("qom-get", path=path,
                                        property="show-faults")["rows"]:
                        hits[row["rule"]] += row["hits"]
    return [rule for rule, count in hits.items() if not count]


@dataclass(eq=False)
class _Call:
    """A guest's call of hca-ctl."""
    node: int
    caller: Channel
    words: list[bytes]
    given: bytearray = field(default_factory=bytearray)
    started: bool = False
    replies: deque[tuple[Frame, bytes]] = field(default_factory=deque)


class Control:
    """The hca-ctl of one run, to which that run's directory has a link."""

    def __init__(self, program: Path, directory: RunDirectory,
                 carry_out: Callable[[Channel, list[str]], None]) -> None:
        self._carry_out = carry_out
        self._program = program
        self._directory = directory.path
        self._calls: set[_Call] = set()
        self._waiting: deque[_Call] = deque()
        self._closed = False
        self._changed = threading.Condition()
        directory.link(NAME, program)
        # One at a time, as a QMP socket serves only one client.
        threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        """A call that still runs ends by itself, once QEMU has gone."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def pass_rules(self, command: str, rules: Rules) -> None:
        """Check or load them."""
        status, _, errors = self._run(["--node=all", command, "-"],
                                      rules.text, {})
        if status:
            cause = errors.decode(errors="replace").strip()
            raise SetupError(f"--faults {rules.path}: " + cause.removeprefix(
                f"{NAME}: ").removeprefix("-: "))

    def serve(self, node: int, caller: Channel, words: bytes) -> None:
        """Serve the command of the same name in a guest."""
        call = _Call(node, caller, words.split(b"\0")[:-1])
        with self._changed:
            self._calls.add(call)

        def receive(frame: Frame, payload: bytes) -> None:
            if frame == Frame.ACK:
                self._send_reply(call)
            elif frame == Frame.CLOSE:
                self._forget(call)
            elif frame != Frame.STDIN or call.started:
                return
            elif payload and len(call.given) < INPUT_MAX:
                call.given += payload
                caller.send(Frame.ACK)
            else:
                call.started = True
                with self._changed:
                    self._waiting.append(call)
                    self._changed.notify()

        caller.receive = receive

    def _forget(self, call: _Call) -> None:
        with self._changed:
            self._calls.discard(call)
            if call in self._waiting:
                self._waiting.remove(call)

    def _send_reply(self, call: _Call) -> None:
        with self._changed:
            reply = call.replies.popleft() if call.replies else None
        if reply:
            call.caller.send(*reply)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._waiting)
                if self._closed:
                    return
                call = self._waiting.popleft()
                unread = DATA_MAX * sum(len(each.replies)
                                        for each in self._calls)
            if unread > UNREAD_MAX:
                call.caller.finish(EXIT_SETUP, f"{NAME}: earlier calls have "
                                   "too much output that nobody reads")
            else:
                self._answer(call)

    def _answer(self, call: _Call) -> None:
        try:
            status, output, errors = self._run(
                call.words, bytes(call.given),
                {"HCA_CTL_GUEST": str(call.node)})
        except OSError as error:
            call.caller.finish(EXIT_SETUP, f"{NAME}: {error.strerror}")
            return
        if status == FOR_THE_LAUNCHER:
            self._carry_out(call.caller, output.decode().split())
            return
        with self._changed:
            for frame, data in (Frame.STDOUT, output), (Frame.STDERR, errors):
                call.replies.extend((frame, data[start:start + DATA_MAX])
                                    for start in range(0, len(data), DATA_MAX))
            call.replies.append((Frame.EXIT, bytes([status & 0xff])))
        self._send_reply(call)

    def _run(self, words: Sequence[str | bytes], given: bytes,
             settings: dict[str, str]) -> tuple[int, bytes, bytes]:
        return sandbox.run([self._program, *words], given,
                           {"HCA_RUN_DIR": str(self._directory), **settings})
