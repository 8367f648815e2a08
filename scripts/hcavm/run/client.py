# SPDX-License-Identifier: GPL-2.0-or-later
"""exec and down. They import little, as each call pays for that."""

import argparse
import os
import queue
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable

from ..errors import EXIT_FINDINGS, EXIT_SETUP, SetupError
from . import service, streams, waiting
from .channel import Port, Process
from .commands import EXIT_TIMEOUT, Commands, Timeout
from .usage import PROGRAM, UsageParser, expect, seconds

PASSED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM,
                  signal.SIGUSR1, signal.SIGUSR2)
# A launcher answers at once, unless it is stopped or something else listens.
ANSWER_TIMEOUT = 30


class Launcher:
    """The one that holds the cluster in a run directory."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._changed = threading.Condition()
        self._failure: BaseException | None = None
        self._gone = False
        self.port = self.connect()

    def connect(self) -> Port:
        """Each node gets a connection, so that none holds up another."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            # The directory's name, as it was typed, may be too long.
            directory = os.open(self._directory, os.O_PATH | os.O_DIRECTORY)
            connection.connect(f"/proc/self/fd/{directory}/{service.SOCKET}")
            os.close(directory)
        except OSError as error:
            raise SetupError(self._explain(error)) from None
        port = Port("the launcher", connection, first_channel=1)
        threading.Thread(target=self._serve, args=(port,), daemon=True).start()
        return port

    def ask(self, *words: str,
            timeout: float | None = ANSWER_TIMEOUT) -> Process:
        request = Process(self.port, words)
        if not self.wait(lambda: request.status is not None, timeout):
            raise SetupError(f"the launcher in {self._directory} does not "
                             "answer")
        if request.status:
            raise SetupError(request.output.decode(errors="replace").strip()
                             .removeprefix("hca: ") or self.port.lost)
        return request

    def wait(self, condition: Callable[[], object],
             timeout: float | None = None) -> bool:
        waiting.wait_for(self._changed, lambda: self._failure or condition(),
                         timeout)
        if self._failure:
            raise self._failure
        return bool(condition())

    def wait_for_its_end(self) -> None:
        waiting.wait_for(self._changed, lambda: self._gone, None)

    def _explain(self, error: OSError) -> str:
        directory = self._directory
        if isinstance(error, PermissionError):
            return (f"--run-dir {directory}: {error.strerror}; only the user "
                    "who started a cluster can reach it")
        if not os.path.isdir(directory):
            return f"--run-dir {directory} is no directory"
        if os.path.exists(log := os.path.join(directory, service.LOG)):
            return (f"the cluster in {directory} is no longer up"
                    + f"; {log} may say why" * bool(os.path.getsize(log)))
        return (f"no cluster is up in {directory}: start one with "
                f"'{PROGRAM} up --run-dir {directory}'")

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _serve(self, port: Port) -> None:
        try:
            port.serve(lambda *_: None, self._notify)
            port.hang_up(f"the cluster in {self._directory} has ended")
            port.cut_channels(port.lost)
        except Exception as error:  # For the main thread to raise.
            self._failure = error
        self._gone = True
        self._notify()


def _node(text: str) -> int:
    digits = text.removeprefix("node")
    expect(text == "all" or digits.isdecimal() and int(digits), text,
           "a node: give its number, or all")
    return 0 if text == "all" else int(digits)


def _parser(name: str, usage: str, description: str) -> UsageParser:
    parser = UsageParser(prog=f"{PROGRAM} {name}", description=description,
                         usage=f"%(prog)s --run-dir DIR{usage}",
                         allow_abbrev=False)
    parser.add_argument("--run-dir", required=True, metavar="DIR",
                        help="the one that was given to up")
    return parser


def _parse_exec(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = _parser(
        "exec", " [OPTIONS] [-- COMMAND [ARG...]]",
        "Runs a command in a cluster that is up, with input, output, signals "
        "and status passed through. Without one, you get a shell.")
    add = parser.add_argument
    add("--node", type=_node, metavar="N",
        help="the node (default: all for a command, and 1 for a shell)")
    add("--timeout", type=seconds, metavar="SECONDS",
        help="kill the commands if they take longer")
    add("--fail-fast", action="store_true",
        help="kill the commands as soon as one of them fails")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    given, unknown = parser.parse_known_args(arguments[:end])
    if unknown:
        parser.error(f"exec has no option {unknown[0]}: those of the cluster "
                     "go to up" if unknown[0].startswith("-") else
                     f"unexpected '{unknown[0]}': put -- before the command")
    return given, arguments[end + 1:]


def _catch_signals() -> Callable[[Iterable[Process]], None]:
    """Returns what starts to pass them on. A handler must take no lock."""
    caught: queue.SimpleQueue[int] = queue.SimpleQueue()

    def pass_on(processes: Iterable[Process]) -> None:
        while number := caught.get():
            for process in processes:
                process.signal(number)

    for number in PASSED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: caught.put(number))
    return lambda processes: threading.Thread(
        target=pass_on, args=(processes,), daemon=True).start()


def _chosen_nodes(launcher: Launcher, wanted: int | None) -> range:
    count = int(launcher.ask("nodes").output)
    if wanted and wanted > count:
        raise SetupError(f"--node {wanted}: this cluster's last is {count}")
    return range(wanted, wanted + 1) if wanted else range(1, count + 1)


def _report_findings(launcher: Launcher, say: Callable[[str], None]) -> int:
    """Those that nobody has been told yet. Returns a status."""
    lines = launcher.ask("findings").output.decode().splitlines()
    for line in lines:
        say(line)
    return EXIT_FINDINGS if lines else 0


def execute(arguments: list[str]) -> int:
    given, command = _parse_exec(arguments)
    launcher = Launcher(given.run_dir)
    nodes = _chosen_nodes(launcher, given.node or (None if command else 1))

    def abandon(reason: str) -> None:
        if len(nodes) > 1:
            Process(launcher.port, ["abandon", reason])

    console = streams.Console()
    commands = Commands({number: launcher.connect() for number in nodes},
                        console, abandon)
    # In the background, reading the terminal then fails, not stopping us.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    try:
        with commands.time_limit(given.timeout):
            if command:
                pass_signals_to = _catch_signals()
                commands.start(command)
                pass_signals_to(commands.processes.values())
                streams.forward_input(list(commands.processes.values()))
                status = commands.wait(launcher.wait, given.fail_fast)
                for number in PASSED_SIGNALS:
                    signal.signal(number, signal.SIG_DFL)
            else:
                status = commands.shell(launcher.wait,
                                        "; the cluster stays up after 'exit'")
            _kill(commands)
            found = _report_findings(launcher, console.say)
            commands.drain()
        return status or found
    except (SetupError, Timeout) as error:
        _kill(commands)
        console.say(str(error))
        return EXIT_TIMEOUT if isinstance(error, Timeout) else EXIT_SETUP
    finally:
        commands.conclude()


def _kill(commands: Commands) -> None:
    for process in commands.processes.values():
        process.kill()
    commands.flush()


def down(arguments: list[str]) -> int:
    given = _parser("down", "", "Ends a cluster that is up. Its logs are kept."
                    ).parse_args(arguments)
    launcher = Launcher(given.run_dir)

    def say(line: str) -> None:
        print(f"hca: {line}", file=sys.stderr)

    status = _report_findings(launcher, say)
    try:
        # The nodes may first have to write their mounts back.
        for line in launcher.ask("down", timeout=None).output.splitlines():
            say(line.decode())
    finally:
        launcher.wait_for_its_end()
    return status
