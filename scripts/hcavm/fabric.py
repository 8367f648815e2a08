# SPDX-License-Identifier: GPL-2.0-or-later
"""The InfiniBand switches between the nodes, and the nodes' places there."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes

from . import host, seats, switchbuild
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
        self.binary = switchbuild.binary()
        if options.topology:
            self._text = _read_if_pipe(options.topology)
            self.seats = seats.in_topology(options, self._text)
        else:
            self.seats, generated = seats.one_switch(options)
            self._text = generated.encode()
        if options.draw and options.draw.suffix not in (".dot", ".gv"):
            host.install(["graphviz"])

    def _far_seat(self, seat: seats.Seat, port: int) -> int | None:
        """The index of the seat at the other end, if a VM is there."""
        guids = [each.guid for each in self.seats]
        link = seat.links.get(port)
        return (guids.index(link.peer[0]) if link and link.peer[0] in guids
                else None)

    def _cable(self, directory: Path, index: int, port: int) -> Path:
        seat = self.seats[index]
        if (far := self._far_seat(seat, port)) is not None:
            index, port = min((index, port), (far, seat.links[port].peer[1]))
        return cable_path(directory, index + 1, port)

    def properties(self, directory: Path, number: int) -> dict[str, str]:
        """A port without a link gets a cable that nobody else takes."""
        seat = self.seats[number - 1]
        # Only the native adapter has a choice of ports.
        native = self.options.model_of(number) == "native"
        ports = seat.ports if native else 1
        return {
            "guid": hex(seat.guid),
            **({"ports": str(ports)} if native else {}),
            **{f"port-guid{port}": hex(link.port_guid)
               for port, link in seat.links.items()},
            **{f"cable{port}": str(self._cable(directory, number - 1, port))
               for port in range(1, ports + 1)}}

    def manager_ports(self, number: int) -> list[int]:
        """The first port of a node in each subnet runs its manager."""
        first: dict[int, tuple[int, int]] = {}
        for node, seat in enumerate(self.seats, 1):
            for port, link in seat.links.items():
                first.setdefault(link.subnet, (node, port))
        return [port for node, port in first.values() if node == number]

    def settings(self, number: int) -> list[str]:
        """For scripts/guest/hca-setup, by the kernel's command line."""
        seat = self.seats[number - 1]
        managers = self.manager_ports(number)
        linked = ",".join(map(str, seat.links))
        return [*[f"HCA_PORTS={linked}"] * bool(self.options.topology),
                f"HCA_SM_PORTS={','.join(map(str, managers or [0]))}",
                "HCA_DESCRIPTION=" + "".join(
                    chr(byte) if bytes([byte]).isalnum() else f"\\0{byte:03o}"
                    for byte in seat.description[:DESCRIPTION_BYTES])]

    def includes(self) -> list[Path]:
        """Where the topology looks for further files."""
        if not self.options.topology:
            return []
        return [Path(os.fsdecode(unquote_to_bytes(line))) for line in
                seats.ask_switch(self.options, self._text, "--includes")]

    def write_topology(self, directory: RunDirectory) -> None:
        if self._text is not None:
            directory.create(TOPOLOGY, self._text)

    def command(self, directory: Path) -> list[str]:
        topology = (self.options.topology if self._text is None
                    else directory / TOPOLOGY)
        words = [str(self.binary), f"--topology={topology}"]
        for index, seat in enumerate(self.seats):
            words.append(f"--adapter={seat.guid:#x}")
            words += [f"--cable={seat.guid:#x}:{port}="
                      f"{self._cable(directory, index, port)}"
                      for port in seat.links
                      if self._far_seat(seat, port) is None]
        for name in ("capture", "draw"):
            if path := getattr(self.options, name):
                words.append(f"--{name}={path}")
        return words
