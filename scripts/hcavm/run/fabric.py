# SPDX-License-Identifier: GPL-2.0-or-later
"""The InfiniBand switches between the nodes, and the nodes' places there."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes

from .. import host
from ..build import host_tools
from . import node_placement
from .options import Options
from .run_directory import RunDirectory
from .switch import cable_path

DESCRIPTION_BYTES = 64
# In the run directory, for a topology that is no file of the user's.
TOPOLOGY = "switch-topology.net"
# One byte more than hca-switch takes, so that it is the one to refuse.
TOPOLOGY_MAX = (64 << 20) + 1


def _read_if_pipe(path: Path) -> bytes | None:
    """Or if it is a link, such as /dev/stdin, that only we can follow."""
    if path.is_file() and not path.is_symlink():
        return None
    with path.open("rb") as pipe:
        return pipe.read(TOPOLOGY_MAX)


class Fabric:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.binary = host_tools.switch()
        if options.topology:
            self._text = _read_if_pipe(options.topology)
            self.places = node_placement.in_topology(options, self._text)
        else:
            self.places, generated = node_placement.one_switch(options)
            self._text = generated.encode()
        if options.draw and options.draw.suffix not in (".dot", ".gv"):
            host.install(["graphviz"])

    def _far_place(self, place: node_placement.Placement,
                   port: int) -> int | None:
        """The index of the place at the other end, if a VM is there."""
        guids = [each.guid for each in self.places]
        link = place.links.get(port)
        return (guids.index(link.peer[0]) if link and link.peer[0] in guids
                else None)

    def _cable(self, directory: Path, index: int, port: int) -> Path:
        place = self.places[index]
        if (far := self._far_place(place, port)) is not None:
            index, port = min((index, port), (far, place.links[port].peer[1]))
        rail, node = divmod(index, self.options.nodes)
        return cable_path(directory, node + 1,
                          self.options.plane(rail + 1, port))

    def properties(self, directory: Path, number: int,
                   rail: int) -> dict[str, str]:
        """A port without a link gets a cable that nobody else takes."""
        index = (rail - 1) * self.options.nodes + number - 1
        place = self.places[index]
        # With two ports, a ConnectX is two nodes, where a topology has one.
        ports = (1 if self.options.topology
                 and self.options.model_of(number) == "cx4" else place.ports)
        return {
            "guid": hex(place.guid),
            "ports": str(ports),
            **{f"port-guid{port}": hex(link.port_guid)
               for port, link in place.links.items()},
            **{f"cable{port}": str(self._cable(directory, index, port))
               for port in range(1, ports + 1)}}

    def manager_ports(self, number: int) -> list[int]:
        """The first port in each subnet runs its manager, on all rails."""
        first: dict[int, tuple[int, int]] = {}
        for node, place in enumerate(self.places[:self.options.nodes], 1):
            for port, link in place.links.items():
                first.setdefault(link.subnet, (node, port))
        return [port for node, port in first.values() if node == number]

    def settings(self, number: int) -> list[str]:
        """For scripts/guest/hca-setup, by the kernel's command line."""
        place = self.places[number - 1]
        managers = self.manager_ports(number)
        settings = [f"HCA_SM_PORTS={','.join(map(str, managers or [0]))}"]
        if not self.options.topology:
            return settings
        return [*settings, f"HCA_PORTS={','.join(map(str, place.links))}",
                "HCA_DESCRIPTION=" + "".join(
                    chr(byte) if bytes([byte]).isalnum() else f"\\0{byte:03o}"
                    for byte in place.description[:DESCRIPTION_BYTES])]

    def includes(self) -> list[Path]:
        """Where the topology looks for further files."""
        if not self.options.topology:
            return []
        lines = node_placement.ask_switch(self.options, self._text,
                                          "--includes")
        return [Path(os.fsdecode(unquote_to_bytes(line))) for line in lines]

    def write_topology(self, directory: RunDirectory) -> None:
        if self._text is not None:
            directory.create(TOPOLOGY, self._text)

    def standard_input(self, directory: Path) -> Path | None:
        """A piped topology must not find its includes in the run directory."""
        piped = self.options.topology and self._text is not None
        return directory / TOPOLOGY if piped else None

    def command(self, directory: Path) -> list[str]:
        topology = ("/dev/stdin" if self.standard_input(directory)
                    else self.options.topology or directory / TOPOLOGY)
        words = [str(self.binary), f"--topology={topology}"]
        for index, place in enumerate(self.places):
            words.append(f"--adapter={place.guid:#x}")
            words += [f"--cable={place.guid:#x}:{port}="
                      f"{self._cable(directory, index, port)}"
                      for port in place.links
                      if self._far_place(place, port) is None]
        for name in ("capture", "draw"):
            if path := getattr(self.options, name):
                words.append(f"--{name}={path}")
        return words
