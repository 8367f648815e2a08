# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's end of the agent's protocol, with a guest that breaks it."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hcavm.errors import SetupError
from hcavm.run import node, streams
from hcavm.run.channel import HEADER, SPAWN, Frame, Port, Process


def frame(kind, channel, payload=b""):
    return HEADER.pack(kind, channel, len(payload)) + payload


def serve(*frames):
    """Returns the port, and a process of the host's on channel 2."""
    host_end, guest_end = socket.socketpair()
    with host_end, guest_end, ThreadPoolExecutor() as pool:
        port = Port("node1", host_end)
        process = Process(port, ["true"])
        served = pool.submit(port.serve, lambda *_: None, lambda: None)
        guest_end.sendall(b"".join(frames))
        guest_end.shutdown(socket.SHUT_WR)
        served.result()
    return port, process


@pytest.mark.parametrize("frames", [
    [frame(99, 2)],
    [HEADER.pack(Frame.STDOUT, 2, 1 << 31)],
    [frame(Frame.EXIT, 2)],
    [frame(Frame.SPAWN, 1, b"\0")],
    [frame(Frame.SPAWN, 2, bytes(SPAWN.size))],
    [frame(Frame.BARRIER, 1)] * 2,
    [frame(Frame.BARRIER, number) for number in range(1, 2000, 2)],
], ids=["unknown", "too long", "no status", "short request", "host's channel",
        "open channel", "too many channels"])
def test_bad_frame_is_named(frames):
    with pytest.raises(SetupError, match="node1: .* sent a bad frame"):
        serve(*frames)


def test_only_a_status_ends_a_command():
    _, process = serve(frame(Frame.STDIN, 2), frame(Frame.RESIZE, 2, bytes(8)),
                       frame(Frame.EXIT, 2, b"\7"),
                       frame(Frame.EXIT, 2, b"\0"))
    assert process.status == 7


def test_cut_frame_is_the_end():
    _, process = serve(frame(Frame.EXIT, 2, b"\0")[:-1])
    assert process.status is None


def test_rebooted_guest_opens_its_channels_again():
    port, _ = serve(frame(Frame.BARRIER, 1), frame(Frame.BARRIER, 3),
                    frame(Frame.HELLO, 0), frame(Frame.BARRIER, 1))
    assert sorted(port.channels) == [1, 2]


def test_endless_line_is_cut(monkeypatch, capfd):
    monkeypatch.setattr(streams, "LINE_MAX", 5)
    console = streams.Console()
    output = streams.Output(console, "n: ")
    for part in (b"ab", b"cd", b"ef", b"g\n\nh"):
        output(Frame.STDOUT, part)
    output.flush()
    console.drain(streams.STDOUT)
    assert capfd.readouterr().out == "n: abcd\nn: efg\nn: \nn: h\n"


@pytest.mark.parametrize("console, cause", [
    (["BUG: sleeping function called", "Out of memory: Killed process 9"], ""),
    (["BUG: survived", *["other"] * 20, "Oops: general protection fault",
      "Kernel panic - not syncing: Fatal exception"],
     "Oops: general protection fault"),
    (["[ 1.0] BUG: kernel NULL pointer dereference", "#PF: read", "Oops: 0000",
      "Kernel panic - not syncing: Fatal exception in interrupt"],
     "BUG: kernel NULL pointer dereference"),
])
def test_cause_of_a_crash(console, cause):
    assert node.crash_in(console) == cause
