# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/run-vm.sh."""

import itertools
import math
import shlex
import signal
import sys
import time
from collections.abc import Sequence

from . import host, streams
from .arguments import Invocation, parse
from .channel import Frame, Process, Receiver
from .cluster import Cluster
from .errors import EXIT_SETUP, SetupError
from .migration import migrate
from .node import Node

EXIT_TIMEOUT = 124
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Timeout(Exception):
    pass


def _wait(cluster: Cluster, processes: dict[Node, Process],
          timeout: float | None) -> None:
    def unfinished() -> list[str]:
        return [node.name for node, process in processes.items()
                if process.status is None]

    deadline = time.monotonic() + (timeout or math.inf)
    period = cluster.options.migrate_every or math.inf
    for node in itertools.cycle(cluster.nodes):
        span = min(period, deadline - time.monotonic())
        if cluster.wait(lambda: not unfinished(),
                        span if span < math.inf else None):
            return
        if span < period:
            break
        downtime = migrate(node)["downtime"]
        host.say(f"migrated {node.name}, with {downtime} ms of downtime")
    raise Timeout(f"timed out after {timeout:g} seconds, with the command "
                  f"still running on {', '.join(unfinished())}")


def run_command(cluster: Cluster, command: Sequence[str],
                timeout: float | None) -> int:
    failures: list[int] = []
    several = len(cluster.nodes) > 1
    outputs = {node: streams.Output(f"{node.name}: " if several else "")
               for node in cluster.nodes}

    def sink(node: Node) -> Receiver:
        def receive(frame: Frame, payload: bytes) -> None:
            outputs[node](frame, payload)
            if frame == Frame.EXIT and payload[0]:
                failures.append(payload[0])
                cluster.barrier.abandon(f"the command on {node.name} has "
                                        f"failed with status {payload[0]}")
        return receive

    processes = {node: Process(node.port, command, sink(node))
                 for node in cluster.nodes}
    for process in processes.values():
        process.close_input()
    try:
        _wait(cluster, processes, timeout)
    finally:
        cluster.stop_fabric()
        for node, output in outputs.items():
            node.kill()
            output.flush()
    return failures[0] if failures else 0


def run_shell(cluster: Cluster, timeout: float | None) -> int:
    first = cluster.nodes[0]
    way_on = "; 'hca-on node2' leads to node 2" * (len(cluster.nodes) > 1)
    host.say(f"this is a shell on node 1{way_on}; 'exit' ends the run")
    shell = Process(first.port, ["bash", "-l"], streams.Output(),
                    streams.window())
    with streams.terminal_given_to(shell):
        streams.forward_input(shell)
        _wait(cluster, {first: shell}, timeout)
    return shell.status or 0


def launch(invocation: Invocation) -> int:
    cluster = Cluster(invocation.options)
    keep_logs = False
    try:
        if invocation.print_qemu:
            for switch in cluster.switches:
                print(shlex.join(switch.command))
            for node in cluster.nodes:
                print(shlex.join(node.command))
            return 0
        if sys.stderr.isatty():
            host.say(f"booting {', '.join(n.name for n in cluster.nodes)}")
        cluster.boot()
        if invocation.command:
            return run_command(cluster, invocation.command, invocation.timeout)
        return run_shell(cluster, invocation.timeout)
    except (SetupError, Timeout) as error:
        keep_logs = True
        host.say(str(error))
        host.say(f"the logs are in {cluster.directory}")
        return EXIT_TIMEOUT if isinstance(error, Timeout) else EXIT_SETUP
    finally:
        cluster.stop(keep_logs)


def _stop(number: int, frame: object) -> None:
    # A second Ctrl-C must not interrupt the cleaning up.
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> int:
    for number in STOP_SIGNALS:
        # Whoever ran us under nohup means it.
        if (number, signal.getsignal(number)) != (signal.SIGHUP,
                                                  signal.SIG_IGN):
            signal.signal(number, _stop)
    try:
        return launch(parse(sys.argv[1:]))
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (SetupError, OSError) as error:
        host.say(str(error))
        return EXIT_SETUP


if __name__ == "__main__":
    sys.exit(main())
