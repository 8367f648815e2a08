# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's end of the agent's protocol, with a guest that breaks it."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from harness import TIMEOUT
from hcavm.errors import SetupError
from hcavm.run import node, outbox, power, qp_creators, streams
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


def within_time(work):
    done = threading.Event()
    threading.Thread(target=lambda: (work(), done.set()), daemon=True).start()
    return done.wait(TIMEOUT)


def test_guest_that_does_not_read_holds_up_only_its_reader(monkeypatch):
    """And it loses nothing, if it was only slow."""
    monkeypatch.setattr(outbox, "BACKLOG_MAX", 1000)
    waits = threading.Event()
    wait_for_room = outbox.Outbox.wait_for_room
    monkeypatch.setattr(outbox.Outbox, "wait_for_room",
                        lambda self: (waits.set(), wait_for_room(self)))
    host_end, guest_end = socket.socketpair()
    with host_end, guest_end:
        port = Port("node1", host_end)
        process = Process(port, ["true"])
        guest_end.recv(1000)
        reader = threading.Thread(target=port.serve, daemon=True,
                                  args=(None, lambda: None))
        with port.held():
            guest_end.sendall(frame(Frame.STDOUT, 2, b"x") * 500)
            reader.start()
            assert waits.wait(TIMEOUT)
            assert len(process.output) == 1000 // HEADER.size + 1
        big = bytes(range(256)) * 4096
        assert within_time(lambda: port.send(Frame.STDIN, 4, big))
        assert not port.is_drained()
        expected = frame(Frame.STDIN, 4, big), frame(Frame.ACK, 2) * 500
        got = guest_end.recv(sum(map(len, expected)), socket.MSG_WAITALL)
        assert got.replace(expected[0], b"") == expected[1]
        guest_end.shutdown(socket.SHUT_WR)
        reader.join(TIMEOUT)


def test_flood_of_greetings_gets_one_complaint():
    booted = threading.Event()
    guest, said = Mock(), []
    supply = power.Power([guest], Mock(), lambda node: booted.wait(),
                         Mock(), lambda: None, said.append)
    supply.allow_reboots()
    for _ in range(3 * power.REQUESTS_MAX):
        guest.port.restarted()
    booted.set()
    assert sum("too many" in line for line in list(said)) == 1


def test_trace_is_read_in_linear_time():
    """A pattern that backtracks would take days."""
    task = "       my-server-71      (     70) [000] .....    9.123456: "
    trace = ["-1 (1) [ qp: " * 100000, *["-1 (1) [ qp: " * 39] * 2000,
             task + "qp: (hca_cmd_create_qp+0x9/0x99 [hca] <- hca_command) "
             'op=1536 le=5 pci="0000:01:00.0" error=0 name="my-server"',
             task + "signal_deliver: sig=9 errno=0 code=0", "bus 0000:01"]
    assert qp_creators.parse("\n".join(trace)) == {
        (1, 5): qp_creators.Creator("my-server", "70", True)}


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
