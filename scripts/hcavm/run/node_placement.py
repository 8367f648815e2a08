# SPDX-License-Identifier: GPL-2.0-or-later
"""Which adapter of a topology each node takes the place of."""

import os
from dataclasses import dataclass, field

from ..build import host_tools
from ..errors import SetupError
from . import sandbox
from .options import MAX_PORTS, Options

SWITCH_PORTS = 36
# Between the GUIDs of two nodes, leaving room for those of their ports.
GUID_STRIDE = 0x100
RAIL_GUID_STRIDE = 1 << 24
# Its first byte is the device's own: 0x02 would not do for SRP.
SWITCH_GUID = 0x5200_00ca_0000_0000
# For the adapters that are faster than a switch's port is by default.
RATES = {"hdr": " # 4xHDR", "200g": " # 4xHDR", "50g": " # 1xHDR",
         "ndr": " # 4xNDR", "400g": " # 4xNDR"}


@dataclass(frozen=True)
class Link:
    port_guid: int
    subnet: int
    peer: tuple[int, int]  # a node's GUID and its port


@dataclass
class Placement:
    guid: int
    ports: int
    description: bytes
    links: dict[int, Link] = field(default_factory=dict)


def guid_of(first: int, node: int, rail: int) -> int:
    return first + (node - 1) * GUID_STRIDE + (rail - 1) * RAIL_GUID_STRIDE


def one_switch(options: Options) -> tuple[list[Placement], str]:
    """A switch for each InfiniBand port of each rail, and the topology.

    The places are those of rail 1 in the order of the nodes, then of rail 2.
    """
    ports = len(options.links)
    first = options.hca_number("guid", 0) or SWITCH_GUID + GUID_STRIDE
    size = max(SWITCH_PORTS, options.nodes)
    rate = RATES.get(options.hca.get("speed", ""), "")
    lines, places = [], []
    for rail in options.rail_numbers:
        planes = {port: options.plane(rail, port)
                  for port in options.infiniband_ports}
        suffix = f"-rail{rail}" * (options.rails > 1)
        lines += [f"switchguid={SWITCH_GUID + plane:x}\n"
                  f'Switch {size} "switch{port}{suffix}"'
                  for port, plane in planes.items()]
        for number in range(1, options.nodes + 1):
            guid, name = guid_of(first, number, rail), f"node{number}{suffix}"
            places.append(Placement(guid, ports, name.encode(), {
                port: Link(guid + port, plane, (SWITCH_GUID + plane, number))
                for port, plane in planes.items()}))
            lines.append(f'caguid={guid:x}\nCa {ports} "{name}"')
            lines += [f'[{port}] "switch{port}{suffix}"[{number}]{rate}'
                      for port in planes]
    return places, "\n".join(lines) + "\n"


def ask_switch(options: Options, text: bytes | None,
               *flags: str) -> list[bytes]:
    """The lines that hca-switch prints about the topology."""
    topology = options.topology if text is None else "/dev/stdin"
    status, output, errors = sandbox.run(
        [host_tools.switch(), f"--topology={topology}", *flags], text or b"")
    if status:
        raise SetupError(os.fsdecode(errors).strip()
                         .replace("hca-switch: ", "")
                         .replace(str(topology), str(options.topology)))
    return output.split(b"\n")[:-1]


def _listed(options: Options, text: bytes | None) -> list[Placement]:
    places: dict[int, Placement] = {}
    for line in ask_switch(options, text, "--list", *(
            f"--adapter={name}" for name in options.adapters)):
        *numbers, description = line.split(b"\t", 7)
        guid, ports, port, port_guid, subnet, peer, peer_port = (
            int(number, 0) for number in numbers)
        place = places.setdefault(
            guid, Placement(guid, min(ports, MAX_PORTS), description))
        place.links[port] = Link(port_guid, subnet, (peer, peer_port))
    return list(places.values())


def _fits(place: Placement, model: str) -> bool:
    return max(place.links) <= (1 if model == "cx4" else MAX_PORTS)


def in_topology(options: Options,
                text: bytes | None = None) -> list[Placement]:
    """The text is the topology's, if that cannot be read a second time."""
    free = _listed(options, text)
    places = []
    for node in range(1, options.nodes + 1):
        model = options.model_of(node)
        places += [place for place in (free[:1] if options.adapters else free)
                   if _fits(place, model)][:1]
        if len(places) < node:
            raise _no_place(options, len(places), model)
        free.remove(places[-1])
    return places


def _no_place(options: Options, found: int, model: str) -> SetupError:
    last = "1, as --model cx4 needs" if model == "cx4" else MAX_PORTS
    if options.adapters:
        return SetupError("--adapter: name each adapter once, and only those "
                          f"that have a link, and none beyond port {last}")
    return SetupError(
        f"--nodes {options.nodes}: {options.topology} has only {found} linked "
        f"adapters for VMs to replace, with no link beyond port {last}")
