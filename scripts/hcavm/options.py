# SPDX-License-Identifier: GPL-2.0-or-later
"""What a cluster is to be, and the command line that says so."""

import argparse
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NoReturn

from . import host
from .errors import SetupError

LINKS = ("infiniband", "roce", "iwarp")
# QEMU's device for each model of adapter.
DEVICES = {"native": "hca", "cx4": "hca-cx4"}
# The kernel's own RDMA on virtio-net, and what each speaks.
SOFT_MODELS = {"rxe": "roce", "siw": "iwarp"}
MODELS = (*DEVICES, *SOFT_MODELS)
MAX_PORTS = 2
MAX_NODES = 64
MAX_VFS = 127
MIN_MEMORY = 256

PROGRAM = "hca-run" if host.INSTALLED else "run-vm.sh"
EPILOG = f"""\
COMMAND runs as root on every node, with HCA_NODE (from 1) and HCA_NODES set.
Without one, you get a shell on node 1. In the guests:
  node1, node2...         names of the addresses on the RDMA interface
  hca-barrier             returns once every node has called it
  hca-on NODE [COMMAND]   gives a shell, or runs a command, on another node

The exit status is the commands' first non-zero one, 124 for a timeout, or 125
for failed set-up or a guest kernel crash. docs/run-vm.md has more.

Example:
  {PROGRAM} --nodes 2 --share . -- ./my-test.sh
"""


@dataclass(frozen=True)
class Options:
    nodes: int = 1
    models: Sequence[str] = ("native",)
    link: str | None = None
    user_net: str | None = None
    hca: dict[str, str] = field(default_factory=dict)
    vfs: int = 0
    iommu: bool = False
    sm: bool = True
    cpus: int = 1
    memory: int | None = None
    share: Path | None = None
    packages: Sequence[str] = ()
    kernel: Path | None = None
    kernel_modules: Path | None = None
    debug_kernel: bool = False
    newer_kernel: bool = False
    append: Sequence[str] = ()
    qemu_args: Sequence[str] = ()
    accel: str = "auto"
    run_dir: Path | None = None
    switch: bool = False
    topology: Path | None = None
    adapters: Sequence[str] = ()
    capture: Path | None = None
    draw: Path | None = None
    faults: Path | None = None
    migrate_every: float | None = None

    def __post_init__(self) -> None:
        if len(self.models) not in (1, self.nodes):
            raise SetupError(
                f"--model names {len(self.models)} models, but --nodes is "
                f"{self.nodes}: give one for all, or one per node")
        self._check_models()
        self._check_cx4()
        self._check_links()
        self._check_fabric()
        for name in self.hca:
            if name.startswith(("cable", "port-guid")) and (
                    self.nodes > 1 or self.switched):
                raise SetupError(f"--hca {name} needs --nodes 1, and no "
                                 "switch: the launcher cables other nodes")
        if self.migrate_every and (
                "capture" in self.hca or self.capture and not self.switched):
            raise SetupError("--migrate-every would restart the adapter's "
                             "capture: use --capture with --switch")
        if self.kernel_modules and not self.kernel:
            raise SetupError("--kernel-modules needs --kernel")
        kernels = [f"--{name.replace('_', '-')}" for name in
                   ("debug_kernel", "newer_kernel", "kernel")
                   if getattr(self, name)]
        if len(kernels) > 1:
            raise SetupError(f"{kernels[0]} and {kernels[1]} each choose the "
                             "kernel: leave one out")
        if self.newer_kernel and "siw" in self.models:
            raise SetupError("--model siw is built for the usual kernel: "
                             "leave --newer-kernel out")

    def _check_models(self) -> None:
        if not self.soft_models:
            return
        soft, *others = self.soft_models
        if others:
            raise SetupError(f"--model cannot mix {soft} with {others[0]}, "
                             "which speak different protocols: leave one out")
        if self.links != (SOFT_MODELS[soft],):
            raise SetupError(
                f"--model {soft} has one port, which speaks "
                f"{SOFT_MODELS[soft]}: leave out --link, and --hca ports")
        unfit = ["switch", "topology", "draw", "user_net"]
        if not self.first_adapter_node:
            unfit += ["hca", "vfs", "capture", "faults"]
        for name in unfit:
            if getattr(self, name) != getattr(Options(), name):
                raise SetupError(
                    f"--{name.replace('_', '-')} has no effect on --model "
                    f"{soft}: leave one of them out")

    def _check_cx4(self) -> None:
        if "cx4" not in self.models:
            return
        if len(self.links) > 1 or "ports" in self.hca or (
                self.user_net is not None):
            raise SetupError("--model cx4 has one port: name one link, and "
                             "leave out --user-net and --hca ports")
        if "iwarp" in self.links:
            raise SetupError("--model cx4 has no iWARP: use --link roce, or "
                             "--model native")
        if self.ethernet_ports and (self.vfs or "vfs" in self.hca):
            raise SetupError("--model cx4 has VFs only on InfiniBand: leave "
                             "out --link, or use --model native")

    def _check_links(self) -> None:
        for name in ("link1", "link2"):
            if name in self.hca:
                raise SetupError(f"--hca {name} is set by the launcher: "
                                 "use --link")
        if self.link and "," in self.link and "ports" in self.hca:
            raise SetupError(f"--link {self.link} gives two ports already: "
                             "leave --hca ports out")
        if self.user_net is not None and (
                len(self.links) > 1 or "ports" in self.hca or self.topology):
            raise SetupError("--user-net takes the adapter's second port: "
                             "name one link, and no --hca ports or --topology")

    def _check_fabric(self) -> None:
        if self.topology and self.ethernet_ports:
            raise SetupError("--topology is for InfiniBand, not for --link "
                             f"{self.link}: leave one out")
        if self.draw and not self.infiniband_ports:
            raise SetupError("--draw is for InfiniBand, not for --link "
                             f"{self.link}: leave one out")
        if (self.capture and self.switched and self.ethernet_ports
                and len(self.links) > 1):
            raise SetupError("--capture cannot join several switches' "
                             "packets: use one port, or --hca capture")
        if self.adapters and not self.topology:
            raise SetupError("--adapter needs --topology")
        if self.adapters and len(self.adapters) != self.nodes:
            raise SetupError(
                f"--adapter is given {len(self.adapters)} times, but --nodes "
                f"is {self.nodes}: give it once for each node")
        for name in ("guid", "ports"):
            if self.topology and name in self.hca:
                raise SetupError(f"--hca {name} is set by --topology: "
                                 "change it in the file")
        if self.draw and not self.switched:
            raise SetupError("--draw needs a switch: add --switch")
        if self.capture and "capture" in self.hca:
            raise SetupError("give --capture or --hca capture, not both")

    def hca_number(self, name: str, default: int) -> int:
        text = self.hca.get(name, str(default))
        try:
            return int(text, 0)
        except ValueError:
            raise SetupError(f"--hca {name}={text}: give a number") from None

    def model_of(self, node: int) -> str:
        return self.models[(node - 1) % len(self.models)]

    @property
    def first_adapter_node(self) -> int | None:
        return next((node for node, model in enumerate(self.models, 1)
                     if model in DEVICES), None)

    @property
    def soft_models(self) -> list[str]:
        return sorted(set(self.models) & set(SOFT_MODELS))

    @property
    def links(self) -> tuple[str, ...]:
        """What each port that joins the nodes speaks."""
        usual = [SOFT_MODELS[model] for model in self.soft_models] or LINKS
        named = tuple((self.link or usual[0]).split(","))
        # The device itself refuses a wrong number of ports.
        return named * (2 if self.hca_number("ports", 1) == MAX_PORTS else 1)

    @property
    def infiniband_ports(self) -> list[int]:
        return [port for port, link in enumerate(self.links, 1)
                if link == "infiniband"]

    @property
    def ethernet_ports(self) -> list[int]:
        return [port for port, link in enumerate(self.links, 1)
                if link != "infiniband"]

    @property
    def switched(self) -> bool:
        """Whether hca-switch lies between the nodes."""
        return not self.soft_models and bool(
            self.switch or self.topology or self.nodes > 2)


@dataclass(frozen=True)
class Invocation:
    options: Options
    command: Sequence[str]
    timeout: float | None
    print_qemu: bool


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message} (see --help)")


def _expect(valid: object, text: str, wanted: str) -> None:
    if not valid:
        raise argparse.ArgumentTypeError(f"'{text}' is not {wanted}")


def _count(text: str) -> int:
    _expect(text.isdecimal() and 1 <= int(text) <= MAX_NODES, text,
            f"a number from 1 to {MAX_NODES}")
    return int(text)


def _vf_count(text: str) -> int:
    _expect(text.isdecimal() and int(text) <= MAX_VFS, text,
            f"a number from 0 to {MAX_VFS}")
    return int(text)


def _mebibytes(text: str) -> int:
    size = re.fullmatch(r"(\d+)(?:([MG])(?:I?B)?)?", text.upper())
    amount = int(size[1]) * (1024 if size[2] == "G" else 1) if size else 0
    _expect(amount >= MIN_MEMORY, text,
            f"a size of at least {MIN_MEMORY}M, such as 512M or 2G")
    return amount


def _seconds(text: str) -> float:
    _expect(re.fullmatch(r"\d{1,9}(\.\d+)?", text) and float(text), text,
            "a positive number of seconds")
    return float(text)


def _models(text: str) -> list[str]:
    for name in text.split(","):
        _expect(name in MODELS, name, f"a model: use {', '.join(MODELS)}")
    return text.split(",")


def _links(text: str) -> str:
    for name in text.split(","):
        _expect(name in LINKS, name, f"a link: use {', '.join(LINKS)}")
    _expect(text.count(",") < MAX_PORTS, text, "one link, or two")
    return text


def _properties(text: str) -> list[tuple[str, str]]:
    pairs = [pair.partition("=") for pair in text.split(",")]
    _expect(all(name and value for name, _, value in pairs), text,
            "of the form PROP=VALUE")
    return [(name, value) for name, _, value in pairs]


def _package(text: str) -> str:
    _expect(re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", text), text,
            "the name of a Debian package")
    return text


def _directory(text: str) -> Path:
    _expect(text and Path(text).is_dir(), text, "a directory")
    return Path(text).resolve()


def _file(text: str) -> Path:
    _expect(Path(text).is_file(), text, "a file")
    return Path(text).resolve()


def _new_file(text: str) -> Path:
    path = Path(text).resolve()
    _expect(path.parent.is_dir() and not path.is_dir(), text,
            "a file's name in a directory that exists")
    return path


def _parser() -> _Parser:
    parser = _Parser(
        prog=PROGRAM, usage="%(prog)s [OPTIONS] [-- COMMAND [ARG...]]",
        description="Boots guests with the driver loaded, opensm running on "
        "node 1, ports\nACTIVE and IPoIB up.", epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False)
    add = parser.add_argument
    add("--nodes", type=_count, metavar="N", help="guests to boot (default 1)")
    add("--link", type=_links, metavar="L[,L]",
        help="infiniband (default), roce or iwarp; two make two ports")
    add("--user-net", nargs="?", const="", metavar="OPTIONS",
        help="give guests outside access, by a second port on QEMU's "
        "'-netdev user,OPTIONS'; {node} stands for the node's number")
    add("--switch", action="store_true",
        help="join the nodes by a switch, as more than two always are")
    add("--topology", type=_file, metavar="FILE",
        help="build the fabric in this ibnetdiscover output or ibsim net file")
    add("--adapter", action="append", dest="adapters", metavar="NAME",
        help="the file's adapter that the next node replaces (repeatable; "
        "default: the first ones)")
    add("--capture", type=_new_file, metavar="FILE",
        help="write the cables' packets to a pcap file")
    add("--draw", type=_new_file, metavar="FILE",
        help="keep a drawing of the fabric and its link states (.svg, .dot)")
    add("--share", type=_directory, metavar="DIR",
        help="make DIR writable at /share, the command's working directory")
    add("--package", type=_package, action="append", dest="packages",
        metavar="NAME", help="add a Debian package to the guest (repeatable)")
    add("--hca", type=_properties, action="extend", metavar="PROP=VALUE",
        default=[], help="set a property of the adapter (repeatable)")
    add("--vfs", type=_vf_count, metavar="N",
        help=f"enable N virtual functions on each node, up to {MAX_VFS}")
    add("--iommu", action="store_true",
        help="put the adapter behind an emulated Intel IOMMU")
    add("--no-sm", action="store_false", dest="sm",
        help="start no subnet manager: ports stay in INIT")
    add("--cpus", type=_count, metavar="N", help="CPUs a node (default 1)")
    add("--memory", type=_mebibytes, metavar="SIZE",
        help="memory a node, in MiB or as 2G (default 1G, more with VFs)")
    add("--timeout", type=_seconds, metavar="SECONDS",
        help="stop if the commands take longer; booting does not count")
    add("--faults", type=_file, metavar="FILE",
        help="inject the fault rules in FILE as the commands start")
    add("--migrate-every", type=_seconds, metavar="SECONDS",
        help="live-migrate the nodes in turn while the commands run; /share "
        "is then a copy")
    add("--model", type=_models, dest="models", metavar="M[,M...]",
        help="native (default), cx4 for stock mlx5 drivers, or the kernel's "
        "rxe or siw on virtio-net; one for all nodes, or one per node")
    add("--qemu-args", type=shlex.split, action="extend", metavar="'ARGS'",
        help="more arguments for each QEMU, split as a shell would; {node} "
        "stands for the node's number (repeatable)")
    add("--print-qemu", action="store_true",
        help="print the QEMU command lines, and boot nothing")
    add("--kernel", type=_file, metavar="IMAGE", help="boot your own kernel")
    add("--kernel-modules", type=_directory, metavar="DIR",
        help="that kernel's modules (default /lib/modules/RELEASE)")
    add("--debug-kernel", action="store_true",
        help="boot a kernel with KASAN, lockdep, kmemleak and DMA debugging, "
        "which is built on first use")
    add("--newer-kernel", action="store_true",
        help="boot the kernel of Debian's backports")
    add("--append", action="append", metavar="'ARGS'",
        help="more for the kernel's command line (repeatable)")
    add("--accel", choices=("auto", "kvm", "tcg"),
        help="default auto: KVM where it works, else emulation")
    add("--run-dir", type=lambda text: Path(text).resolve(), metavar="DIR",
        help="put logs and sockets in DIR, and keep the logs")
    return parser


def parse(arguments: list[str]) -> Invocation:
    words = iter(arguments)
    flags = []
    for word in words:
        if word == "--":
            break
        # Its value begins with a dash, which argparse would take for a flag.
        flags.append(f"{word}={next(words, '')}" if word == "--qemu-args"
                     else word)
    parser = _parser()
    given, unknown = parser.parse_known_args(flags)
    if unknown:
        parser.error(f"unknown option {unknown[0]}"
                     if unknown[0].startswith("-") else
                     f"unexpected '{unknown[0]}': put -- before the command")
    given.hca = dict(given.hca)
    if given.adapters and not given.nodes:
        given.nodes = len(given.adapters)
    options = Options(**{
        option.name: getattr(given, option.name) for option in fields(Options)
        if getattr(given, option.name) is not None})
    return Invocation(options, list(words), given.timeout, given.print_qemu)
