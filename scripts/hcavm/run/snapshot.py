# SPDX-License-Identifier: GPL-2.0-or-later
"""Saves booted nodes and their switches, and starts others from that state."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from ..errors import SetupError
from . import snapshot_store
from .migration import UNLIMITED, has_ended, wait_for
from .node import LOGS, Node
from .snapshot_store import Draft, Snapshot
from .switch import Switch


def _save_node(node: Node, draft: Draft) -> None:
    node.qmp("migrate-set-parameters", **{"max-bandwidth": UNLIMITED})
    node.qmp("migrate", channels=[{"channel-type": "main", "addr": {
        "transport": "file", "offset": 0,
        "filename": str(draft.path / f"{node.name}.state")}}])
    wait_for(node, lambda: has_ended(node.qmp("query-migrate")))
    report = node.qmp("query-migrate")
    if report["status"] != "completed":
        raise SetupError(f"{node.name}: {report.get('error-desc')}")
    wait_for(node,
             lambda: node.qmp("query-status")["status"] == "postmigrate")
    for name, disk in node.files.disks.items():
        (draft.path / f"{node.name}.{name}").write_bytes(disk.content())
    # What the boot has complained of belongs to each run.
    for log in LOGS:
        (draft.path / f"{node.name}.{log}").write_bytes(
            node.files[log].read_bytes())


def _save_nodes(nodes: Sequence[Node], draft: Draft) -> None:
    _save_node(nodes[0], draft)
    if draft.size * len(nodes) > (room := snapshot_store.room()):
        raise SetupError(f"it would need {draft.size * len(nodes) >> 20} MiB, "
                         f"and the cache has {room >> 20} MiB for snapshots")
    for node in nodes[1:]:
        _save_node(node, draft)


def save(key: str, is_current: Callable[[], bool], nodes: Sequence[Node],
         switches: Sequence[Switch]) -> str:
    """Returns why it could not, if so. Either way, the cluster runs on."""
    for node in nodes:
        node.qmp("stop")
    with ExitStack() as stack:
        try:
            draft = Draft()
            stack.callback(draft.close)
            _save_nodes(nodes, draft)
        except (SetupError, OSError) as error:
            _continue(nodes)
            return str(error)
        states = {switch.name: switch.save() for switch in switches}
        _continue(nodes)
        try:
            for name, state in states.items():
                (draft.path / f"{name}.state").write_bytes(state)
            if is_current():
                draft.publish(key)
        except OSError as error:
            return str(error)
    return ""


def _continue(nodes: Sequence[Node]) -> None:
    for node in nodes:
        node.qmp("cont")


def _has_its_cables(node: Node) -> bool:
    """A network back end drops frames until it is connected."""
    listing = node.qmp("human-monitor-command",
                       **{"command-line": "info network"})
    return all("unix:" in line for line in listing.splitlines()
               if "type=stream" in line)


def resume(snapshot: Snapshot, nodes: Sequence[Node],
           switches: Sequence[Switch]) -> None:
    """QEMU reads a node's state only once that has been checked."""
    with ExitStack() as stack:
        states = {node: stack.enter_context(snapshot.open(
            f"{node.name}.state")) for node in nodes}
        for node, state in states.items():
            for name, disk in node.files.disks.items():
                disk.reset(snapshot.read(f"{node.name}.{name}"))
            for log in LOGS:
                node.write_log(log, snapshot.read(f"{node.name}.{log}"))
            node.launch("-incoming", "defer", descriptors=[state.fileno()])
        for node, state in states.items():
            snapshot.check(f"{node.name}.state", state)
            node.serve(node.connect_control(), resumed=True)
            # Its addresses have not moved. But with no round at all, QEMU
            # crashes at the next reset of a virtio-net.
            node.qmp("migrate-set-parameters", **{"announce-rounds": 1})
            node.qmp("migrate-incoming",
                     uri=f"file:/proc/self/fd/{state.fileno()}")
    for switch in switches:
        switch.start(snapshot.read(f"{switch.name}.state"))
    for node in nodes:
        wait_for(node, lambda: node.qmp("query-status")["status"] == "paused"
                 and _has_its_cables(node))
    _continue(nodes)
