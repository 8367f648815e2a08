# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's command line."""

import argparse
import os
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path

from ..build.architecture import ARCHITECTURES
from ..errors import SetupError
from . import share, workplace_arguments
from .options import (INITS, LINKS, MAX_NUMA, MAX_PORTS, MAX_RAILS, MAX_VFS,
                      MODELS, Options)
from .usage import PROGRAM, UsageParser, seconds
from .usage import expect as _expect

MAX_NODES = 64
MIN_MEMORY = 256
# The options that name a path, and whether the host writes there.
PATHS = {"topology": False, "faults": False, "kernel": False,
         "kernel_modules": False, "capture": True, "draw": True,
         "run_dir": True, "share": False, "root": False, "core_dumps": True,
         "image": False}

USAGE = """\
%(prog)s [OPTIONS] [-- COMMAND [ARG...]]
       %(prog)s up --run-dir DIR [OPTIONS]
       %(prog)s exec --run-dir DIR [OPTIONS] [-- COMMAND [ARG...]]
       %(prog)s down --run-dir DIR"""
EPILOG = f"""\
COMMAND runs as root on every node, with HCA_NODE (from 1) and HCA_NODES set.
Without one, you get a shell on node 1. In the guests:
  node1, node2...         names of the addresses on the RDMA interface
  hca-barrier             returns once every node has called it
  hca-on NODE [COMMAND]   gives a shell, or runs a command, on another node

"up" leaves the cluster running, for "exec" to run commands in, until "down".
"exec --help" lists its own options.

The exit status is the commands' first non-zero one, 123 for findings, as those
of --strict, 124 for a timeout, or 125 for failed set-up or a guest kernel
crash. docs/reference/run-vm.md has more.

Example:
  {PROGRAM} --nodes 2 --share . -- ./my-test.sh
"""


@dataclass(frozen=True)
class Invocation:
    options: Options
    command: Sequence[str]
    timeout: float | None
    fail_fast: bool
    print_qemu: bool


def _count(text: str, most: int = MAX_NODES) -> int:
    _expect(text.isdecimal() and 1 <= int(text) <= most, text,
            f"a number from 1 to {most}")
    return int(text)


def _node_numbers(text: str) -> list[int]:
    return sorted(set(map(_count, text.split(","))))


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


def _seed(text: str) -> int:
    _expect(re.fullmatch(r"[0-9]{1,19}", text), text,
            "a number of up to 19 digits")
    return int(text)


def _kinds(text: str) -> list[str]:
    return re.findall(r"[^,+\s]+", text.lower().replace("_", "-"))


def _names(text: str, kind: str, known: Collection[str]) -> list[str]:
    for name in text.split(","):
        _expect(name in known, name, f"{kind}: use {', '.join(known)}")
    return text.split(",")


def _links(text: str) -> str:
    _expect(len(_names(text, "a link", LINKS)) <= MAX_PORTS, text,
            "one link, or two")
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
    _expect(text and os.path.isdir(text), text, "a directory")
    return Path(text)


def _file(text: str) -> Path:
    _expect(os.path.isfile(text), text, "a file")
    return Path(text)


def _file_or_pipe(text: str) -> Path:
    _expect(os.path.exists(text) and not os.path.isdir(text), text, "a file")
    return Path(text)


def _new_file(text: str) -> Path:
    path = Path(os.path.realpath(text))
    _expect(path.parent.is_dir() and not path.is_dir(), text,
            "a file's name in a directory that exists")
    return Path(text)


def _parser() -> UsageParser:
    parser = UsageParser(
        prog=PROGRAM, usage=USAGE,
        description="Boots guests with the driver loaded, opensm running on "
        "node 1, ports\nACTIVE and IPoIB up.", epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False)
    add = parser.add_argument
    add("--nodes", type=_count, metavar="N", help="guests to boot (default 1)")
    add("--link", type=_links, metavar="L[,L]",
        help="infiniband (default), roce or iwarp; two make two ports")
    add("--rails", type=partial(_count, most=MAX_RAILS), metavar="N",
        help=f"adapters a node, up to {MAX_RAILS}, each on a fabric of its "
        "own, with addresses named nodeK-railR")
    add("--numa", type=partial(_count, most=MAX_NUMA), metavar="N",
        help="spread CPUs, memory and adapters over N NUMA nodes")
    add("--user-net", nargs="?", const="", metavar="OPTIONS",
        help="give guests outside access, by a second port on QEMU's "
        "'-netdev user,OPTIONS'; {node} stands for the node's number")
    add("--switch", action="store_true",
        help="join the nodes by a switch, as more than two always are")
    add("--ecn", action="store_true",
        help="join them by an Ethernet switch that marks congestion")
    add("--lossy", action="store_true",
        help="join them by an Ethernet switch that drops instead of pausing")
    add("--topology", type=_file_or_pipe, metavar="FILE",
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
    workplace_arguments.add_to(parser)
    add("--init", choices=INITS,
        help="systemd boots with systemd and udev; the default has neither")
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
    add("--cpus", type=_count, metavar="N",
        help="CPUs a node (default 1, or one for each NUMA node)")
    add("--memory", type=_mebibytes, metavar="SIZE",
        help="memory a node, in MiB or as 2G (default 1G, more with VFs)")
    add("--timeout", type=seconds, metavar="SECONDS",
        help="stop if the commands take longer; booting does not count")
    add("--fail-fast", action="store_true",
        help="end the run as soon as one node's command fails")
    add("--cold", action="store_true",
        help="boot the nodes, instead of resuming a snapshot of them")
    add("--slurm", action="store_true",
        help="spread the nodes over the hosts of this Slurm allocation "
        "(docs/reference/slurm.md)")
    add("--allow-reboot", action="store_true",
        help="let a node that reboots or crashes come back; the run goes on")
    add("--faults", type=_file_or_pipe, metavar="FILE",
        help="inject the fault rules in FILE as the commands start")
    add("--strict", action="store_true",
        help="make the adapter as late as the rules allow, and report the "
        "bugs that it proves (docs/reference/strict.md)")
    add("--seed", type=_seed, metavar="N",
        help="repeat the delays of a run with --strict (default: random)")
    add("--strict-ignore", type=_kinds, action="extend", metavar="KIND[,KIND]",
        help="leave out these kinds of findings (repeatable)")
    add("--migrate-every", type=seconds, metavar="SECONDS",
        help="live-migrate the nodes in turn while the commands run; /share "
        "is then a copy, which is written back at the end")
    add("--arch", dest="architectures", metavar="A[,A...]",
        type=partial(_names, kind="an architecture", known=ARCHITECTURES),
        help="amd64 (default), arm64 or ppc64el; one for all nodes, or one "
        "per node")
    add("--model", type=partial(_names, kind="a model", known=MODELS),
        dest="models", metavar="M[,M...]",
        help="native (default), cx3 or cx4 for stock mlx4 or mlx5 drivers, "
        "or the kernel's "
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
    add("--stock-qemu", type=_node_numbers, nargs="?", const=[],
        metavar="NODE[,NODE]",
        help="run all nodes, or these, on Debian's unmodified QEMU, with "
        "their adapters in hca-server")
    add("--run-dir", type=Path, metavar="DIR",
        help="put logs and sockets in DIR, and keep the logs")
    return parser


def _settings(option: str, pairs: list[tuple[str, str]]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for name, value in pairs:
        if settings.setdefault(name, value) != value:
            raise SetupError(f"{option} {name} is given twice, with different "
                             "values: leave one out")
    return settings


def _resolve_paths(given: argparse.Namespace) -> None:
    given.paths_as_typed = [
        Path(os.environ.get("HCA_CALLED_AS", ".")), Path("."),
        *(path for name in PATHS if (path := getattr(given, name))),
        *(mount.directory for mount in given.mounts)]
    shares = [*filter(None, (given.share, given.core_dumps)),
              *(mount.directory for mount in given.mounts if mount.writable)]
    for name, written in PATHS.items():
        if path := getattr(given, name):
            real = share.resolve(f"--{name.replace('_', '-')}", path, shares,
                                 written)
            # A pipe has no real path.
            setattr(given, name, real if written or real.exists() else path)
    given.mounts = tuple(dict.fromkeys(
        replace(mount, directory=share.resolve(
            "--mount", mount.directory, shares, written=False))
        for mount in given.mounts))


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
    given.hca = _settings("--hca", given.hca)
    given.env = workplace_arguments.within_limit(_settings("--env", given.env))
    given.cpus = given.cpus or given.numa
    _resolve_paths(given)
    if given.adapters and not given.nodes:
        given.nodes = len(given.adapters)
    if given.stock_qemu == []:
        given.stock_qemu = list(range(1, (given.nodes or 1) + 1))
    options = Options(**{
        option.name: getattr(given, option.name) for option in fields(Options)
        if getattr(given, option.name) is not None})
    for path in options.adapter_files():
        share.resolve("--hca", path, options.writable_directories,
                      written=True)
    return Invocation(options, list(words), given.timeout, given.fail_fast,
                      given.print_qemu)
