# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's end of the agent's protocol: see scripts/guest/agent/agent.h."""

import itertools
import os
import socket
import struct
import threading
import time
from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager, suppress
from enum import IntEnum

from .. import host
from ..errors import EXIT_SETUP, SetupError
from . import outbox

HEADER = struct.Struct("<III")
SPAWN = struct.Struct("<II8s")
RENEWAL = struct.Struct("<Q64s")
PAYLOAD_MAX = 128 * 1024
DATA_MAX = 32 * 1024
# As many as the agent can serve at a time.
GUEST_CHANNELS_MAX = 512
# Of a command's collected output, the last so many bytes are kept.
COLLECTED_MAX = 64 << 20
LINES_SHOWN = 40
# Above any channel that a guest may remember from before its snapshot.
FIRST_RESUMED_CHANNEL = 1 << 20
# The number that stands for the launcher where a node is named.
HOST = 0


class Frame(IntEnum):
    HELLO = 0
    SPAWN = 1
    BARRIER = 2
    STDIN = 3
    STDOUT = 4
    STDERR = 5
    ACK = 6
    RESIZE = 7
    EXIT = 8
    CLOSE = 9
    SIGNAL = 10
    RENEW = 11


_DATA = range(DATA_MAX + 1)
# The lengths that the payload of each frame from a guest may have.
LENGTHS: dict[int, Container[int]] = {
    Frame.HELLO: [0], Frame.SPAWN: range(SPAWN.size, PAYLOAD_MAX + 1),
    Frame.BARRIER: [0], Frame.STDIN: _DATA, Frame.STDOUT: _DATA,
    Frame.STDERR: _DATA, Frame.ACK: [0], Frame.RESIZE: [8], Frame.EXIT: [1],
    Frame.CLOSE: [0], Frame.SIGNAL: [1],
}

Receiver = Callable[[Frame, bytes], None]


class Channel:
    def __init__(self, port: "Port", number: int) -> None:
        self.port = port
        self.number = number
        self.receive: Receiver = lambda frame, payload: None

    def send(self, frame: Frame, payload: bytes = b"") -> None:
        self.port.send(frame, self.number, payload)
        if frame == Frame.CLOSE:
            self.port.channels.pop(self.number, None)
        elif frame == Frame.SPAWN and self.port.lost:
            self.receive(Frame.CLOSE, self.port.lost.encode(errors="replace"))

    def finish(self, status: int, complaint: str = "") -> None:
        """End a client in the guest with this exit status."""
        if complaint:
            text = f"{host.printable(complaint)}\n".encode(errors="replace")
            self.send(Frame.STDERR, text[-DATA_MAX:])
        self.send(Frame.EXIT, bytes([status]))


Opener = Callable[[Channel, Frame, bytes], None]


class Port:
    """The channels to one guest. Those that it opens have odd numbers."""

    def __init__(self, name: str, connection: socket.socket,
                 first_channel: int = 2) -> None:
        self._name = name
        self.channels: dict[int, Channel] = {}
        self.greeted = False
        # Why we have hung up, if we have.
        self.lost = ""
        # Called if the guest greets again, as it does after a kexec.
        self.restarted: Callable[[], None] = lambda: None
        self._outbox = outbox.Outbox(connection)
        # The reader's: it takes each to its end, and then the next.
        self._unread = [connection]
        self._numbers = itertools.count(first_channel, 2)

    def open(self, number: int | None = None) -> Channel:
        channel = Channel(self, number or next(self._numbers))
        self.channels[channel.number] = channel
        return channel

    def send(self, frame: Frame, number: int, payload: bytes) -> None:
        self._outbox.put(HEADER.pack(frame, number, len(payload)) + payload)

    def held(self) -> AbstractContextManager[None]:
        """Send nothing meanwhile, as a migrating QEMU might lose it."""
        return self._outbox.held()

    def is_drained(self) -> bool:
        """Whether QEMU has read all that was sent."""
        return self._outbox.is_drained()

    def continue_on(self, connection: socket.socket) -> None:
        """The guest is now behind another QEMU. The old one must end."""
        self._outbox.connection = connection
        self._unread.append(connection)

    def hang_up(self, reason: str = "the connection has ended") -> None:
        """serve() then delivers what has arrived, and returns."""
        self.lost = reason
        with suppress(OSError):
            self._outbox.connection.shutdown(socket.SHUT_RDWR)

    def cut_channels(self, reason: str) -> None:
        """Each gets a CLOSE with the reason, which no guest can send."""
        for number in list(self.channels):
            if channel := self.channels.pop(number, None):
                channel.receive(Frame.CLOSE, reason.encode(errors="replace"))

    def serve(self, accept: Opener, changed: Callable[[], None]) -> None:
        """Deliver frames until the guest has gone."""
        while len(header := self._read(HEADER.size)) == HEADER.size:
            kind, number, length = HEADER.unpack(header)
            if length not in LENGTHS.get(kind, ()):
                raise self._bad_frame(f"type {kind} with {length} bytes")
            if len(payload := self._read(length)) < length:
                return
            self._deliver(Frame(kind), number, payload, accept)
            changed()
            outbox.wait_for_room()

    def _read(self, length: int) -> bytes:
        data = b""
        while len(data) < length and self._unread:
            part = b""
            with suppress(ConnectionResetError):
                part = self._unread[0].recv(length - len(data))
            if not part:
                self._unread.pop(0).close()
            data += part
        return data

    def _bad_frame(self, what: str) -> SetupError:
        return SetupError(
            f"{self._name}: the guest's agent sent a bad frame: {what}")

    def _guest_channels(self) -> list[int]:
        return [number for number in list(self.channels) if number % 2]

    def _deliver(self, frame: Frame, number: int, payload: bytes,
                 accept: Opener) -> None:
        if frame == Frame.HELLO:
            # After a reboot, the guest numbers its channels anew.
            for stale in self._guest_channels():
                self._deliver(Frame.CLOSE, stale, b"", accept)
            if self.greeted:
                self.restarted()
            self.greeted = True
        elif frame in (Frame.SPAWN, Frame.BARRIER):
            opened = self._guest_channels()
            if (number % 2 == 0 or number in opened
                    or len(opened) >= GUEST_CHANNELS_MAX):
                raise self._bad_frame(f"it cannot open channel {number}")
            accept(self.open(number), frame, payload)
        elif channel := self.channels.get(number):
            channel.receive(frame, payload)
            if frame == Frame.CLOSE:
                self.channels.pop(number, None)


class Renewal:
    """Gives a guest that was saved the time, and randomness of its own."""

    def __init__(self, port: Port) -> None:
        self.status: int | None = None
        self._channel = port.open()
        self._channel.receive = self._receive
        self._channel.send(Frame.RENEW,
                           RENEWAL.pack(time.time_ns(), os.urandom(64)))

    def _receive(self, frame: Frame, payload: bytes) -> None:
        self.status = payload[0] if frame == Frame.EXIT else EXIT_SETUP
        self._channel.port.channels.pop(self._channel.number, None)


class Process:
    """A command in a guest. Its output goes to a sink, or is collected."""

    def __init__(self, port: Port, command: Sequence[str],
                 sink: Receiver | None = None,
                 window: bytes | None = None, node: int = HOST) -> None:
        """The node matters only on a port that leads to a launcher."""
        request = SPAWN.pack(node, window is not None, window or b"")
        request += b"".join(os.fsencode(word) + b"\0" for word in command)
        if len(request) > PAYLOAD_MAX:
            raise SetupError("the command is too long: put it in a script, "
                             "and use --share")
        self.status: int | None = None
        self.output = bytearray()
        self._sink = sink or self._collect
        self._input_taken = threading.Semaphore(0)
        self.channel = port.open()
        self.channel.receive = self._receive
        self.channel.send(Frame.SPAWN, request)

    def write(self, data: bytes) -> None:
        """Give it input, and wait until it has room for more or has ended."""
        if self.status is None:
            self.channel.send(Frame.STDIN, data)
            outbox.wait_for_room()
            self._input_taken.acquire()

    def last_lines(self) -> list[str]:
        """Of the collected output, for a message."""
        return self.output.decode(errors="replace").splitlines()[-LINES_SHOWN:]

    def close_input(self) -> None:
        self.channel.send(Frame.STDIN)

    def signal(self, number: int) -> None:
        if self.status is None:
            self.channel.send(Frame.SIGNAL, bytes([number]))

    def kill(self) -> None:
        """Kill it and its process group, unless it has ended."""
        if self.status is None:
            self.channel.send(Frame.CLOSE)
            self._end(137)

    def _end(self, status: int) -> None:
        self.status = status
        self._input_taken.release()

    def _collect(self, frame: Frame, payload: bytes) -> None:
        if frame in (Frame.STDOUT, Frame.STDERR):
            self.output += payload
            del self.output[:-COLLECTED_MAX]

    def _receive(self, frame: Frame, payload: bytes) -> None:
        if frame == Frame.ACK:
            self._input_taken.release()
        elif frame in (Frame.STDOUT, Frame.STDERR):
            self._sink(frame, payload)
            self.channel.send(Frame.ACK)
        elif frame == Frame.CLOSE and payload and self.status is None:
            # Its node has gone down, so it has no status of its own.
            self._sink(frame, payload)
            self._end(EXIT_SETUP)
        elif frame in (Frame.EXIT, Frame.CLOSE) and self.status is None:
            if frame == Frame.CLOSE:
                self._sink(Frame.STDERR,
                           b"hca: the agent lost track of the command\n")
                payload = bytes([EXIT_SETUP])
            self._sink(Frame.EXIT, payload)
            self._end(payload[0])
