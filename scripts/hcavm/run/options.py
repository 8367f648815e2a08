# SPDX-License-Identifier: GPL-2.0-or-later
"""What a cluster is to be."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..build.architecture import AMD64, ARCHITECTURES, PPC64EL, Architecture
from ..errors import SetupError
from . import mounts
from .mounts import Mount

LINKS = ("infiniband", "roce", "iwarp")
# QEMU's device for each model of adapter.
DEVICES = {"native": "hca", "cx3": "hca-cx3", "cx4": "hca-cx4"}
# The kernel's own RDMA on virtio-net, and what each speaks.
SOFT_MODELS = {"rxe": "roce", "siw": "iwarp"}
MODELS = (*DEVICES, *SOFT_MODELS)
MAX_PORTS = 2
MAX_VFS = 127
# The one kind of finding that is the launcher's, and not the adapter's.
KERNEL_WARNING = "kernel-warning"
MAX_RAILS = 8
MAX_NUMA = 8
INITS = ("minimal", "systemd")
# The properties that name what only one adapter can have.
ONE_ADAPTERS = ("capture", "cable", "netdev", "mac", "port-guid")
# What to do in an image, in place of each option that shapes our own guest.
NOT_WITH_IMAGE = {
    **dict.fromkeys(("kernel", "debug_kernel", "newer_kernel"),
                    "install the kernel in the image"),
    "append": "give the arguments to the image's boot loader",
    "packages": "install the package in the image",
    "init": "the image starts its own",
    "root": "put the files in the image, or --mount them"}
# The options that are built for amd64 alone.
ONLY_ON_AMD64 = ("kernel", "debug_kernel", "newer_kernel", "image", "root",
                 "stock_qemu", "slurm", "numa")


def filled_in(value: str, node: int, rail: int) -> str:
    """The value of --hca for one adapter."""
    return value.replace("{node}", str(node)).replace("{rail}", str(rail))


@dataclass(frozen=True)
class Options:
    nodes: int = 1
    models: Sequence[str] = ("native",)
    architectures: Sequence[str] = (AMD64.name,)
    link: str | None = None
    user_net: str | None = None
    hca: dict[str, str] = field(default_factory=dict)
    rails: int = 1
    numa: int = 1
    vfs: int = 0
    iommu: bool = False
    sm: bool = True
    cpus: int = 1
    memory: int | None = None
    share: Path | None = None
    mounts: Sequence[Mount] = ()
    root: Path | None = None
    image: Path | None = None
    env: dict[str, str] = field(default_factory=dict)
    core_dumps: Path | None = None
    init: str = INITS[0]
    packages: Sequence[str] = ()
    kernel: Path | None = None
    kernel_modules: Path | None = None
    debug_kernel: bool = False
    newer_kernel: bool = False
    append: Sequence[str] = ()
    qemu_args: Sequence[str] = ()
    accel: str = "auto"
    # The numbers of the nodes whose adapters are in an hca-server.
    stock_qemu: Sequence[int] = ()
    run_dir: Path | None = None
    switch: bool = False
    ecn: bool = False
    lossy: bool = False
    topology: Path | None = None
    adapters: Sequence[str] = ()
    capture: Path | None = None
    draw: Path | None = None
    faults: Path | None = None
    migrate_every: float | None = None
    cold: bool = False
    slurm: bool = False
    allow_reboot: bool = False
    strict: bool = False
    seed: int | None = None
    strict_ignore: Sequence[str] = ()
    # The same command must find the same files again, whatever guests do.
    paths_as_typed: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if len(self.models) not in (1, self.nodes):
            raise SetupError(
                f"--model names {len(self.models)} models, but --nodes is "
                f"{self.nodes}: give one for all, or one per node")
        self._check_architectures()
        self._check_models()
        self._check_connectx()
        self._check_links()
        self._check_fabric()
        self._check_rails()
        self._check_workplace()
        self._check_stock_qemu()
        self.hca_number("guid", 0)
        if not self.vfs <= self.total_vfs <= MAX_VFS:
            raise SetupError(
                f"--hca vfs={self.total_vfs}: give a number from {self.vfs} "
                f"(what --vfs enables) to {MAX_VFS}")
        if self.vfs and self.infiniband_ports and self.hca.get(
                "zero-vf-guids") in ("on", "yes", "true", "y"):
            raise SetupError("--vfs waits for ports that need a GUID first: "
                             f"with zero-vf-guids, use --hca vfs={self.vfs}")
        for name in self.hca:
            if name.startswith(("cable", "port-guid")) and (
                    self.nodes > 1 or self.switched):
                raise SetupError(f"--hca {name} needs --nodes 1, and no "
                                 "switch: the launcher cables other nodes")
        if self.migrate_every and (
                "capture" in self.hca or self.capture and not self.switched):
            raise SetupError("--migrate-every would restart the adapter's "
                             "capture: use --capture with --switch")
        if self.migrate_every and self.first_adapter_node and (
                "iwarp" in self.links):
            raise SetupError("--migrate-every cannot move an adapter that has "
                             "an iWARP connection: use --link roce")
        if self.migrate_every and self.allow_reboot:
            raise SetupError("--migrate-every cannot move a node that is "
                             "down: leave --allow-reboot out")
        if self.slurm and self.migrate_every:
            raise SetupError("--migrate-every moves nodes only within the "
                             "launcher's host: leave it or --slurm out")
        if self.slurm and self.image:
            raise SetupError("--slurm cannot bring --image to other hosts: "
                             "use --root, or leave --slurm out")
        if self.slurm and self.soft_models:
            raise SetupError(
                f"--slurm has no cable for --model {self.soft_models[0]}: use "
                "native or cx4")
        ignored = [kind for kind in self.strict_ignore
                   if not (self.debug_kernel and kind == KERNEL_WARNING)]
        if not self.strict and (self.seed is not None or ignored):
            raise SetupError("--seed and --strict-ignore need --strict")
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

    def _check_architectures(self) -> None:
        if len(self.architectures) not in (1, self.nodes):
            raise SetupError(
                f"--arch names {len(self.architectures)} architectures, but "
                f"--nodes is {self.nodes}: give one for all, or one per node")
        if not self.foreign_architectures:
            return
        foreign = f"--arch {self.foreign_architectures[0]}"
        for name in ONLY_ON_AMD64:
            if getattr(self, name) != getattr(Options, name):
                raise SetupError(
                    f"--{name.replace('_', '-')} is only for amd64 nodes: "
                    f"leave it or {foreign} out")
        if self.accel == "kvm":
            raise SetupError(f"{foreign} is always emulated: leave --accel "
                             "kvm out")
        if self.total_vfs and PPC64EL.name in self.architectures:
            raise SetupError("--arch ppc64el cannot have VFs, as QEMU's "
                             "pseries has no SR-IOV: use arm64 or amd64")
        if any(self.pfs_of(node) > 1 and self.arch_of(node) == PPC64EL
               for node in self.node_numbers):
            raise SetupError("--arch ppc64el gives cx4 only one port, as two "
                             "need a root port: use --rails, or another model")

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
        unfit = ["switch", "ecn", "lossy", "topology", "draw", "user_net",
                 "rails"]
        if not self.first_adapter_node:
            unfit += ["hca", "vfs", "capture", "faults", "strict"]
        for name in unfit:
            if getattr(self, name) != getattr(Options(), name):
                raise SetupError(
                    f"--{name.replace('_', '-')} has no effect on --model "
                    f"{soft}: leave one of them out")

    def _check_connectx(self) -> None:
        for model in ("cx3", "cx4"):
            if model in self.models and "iwarp" in self.links:
                raise SetupError(f"--model {model} has no iWARP: use --link "
                                 "roce, or --model native")

    def _check_links(self) -> None:
        for name in ("link1", "link2"):
            if name in self.hca:
                raise SetupError(f"--hca {name} is set by the launcher: "
                                 "use --link")
        if self.soft_models and "netdev" in self.hca:
            raise SetupError("--hca netdev is set by --model "
                             f"{self.soft_models[0]}: leave one out")
        if self.user_net is not None and "netdev2" in self.hca:
            raise SetupError("--hca netdev2 is set by --user-net: leave one "
                             "out")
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
        if (self.ecn or self.lossy) and not self.ethernet_ports:
            raise SetupError("--ecn and --lossy are for Ethernet: add --link "
                             "roce")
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

    def _check_rails(self) -> None:
        if self.cpus < self.numa:
            raise SetupError(f"--numa {self.numa} needs a CPU for each NUMA "
                             f"node: give --cpus {self.numa} or more")
        if self.rails == 1:
            return
        if self.topology:
            raise SetupError("--rails makes a fabric for each rail, and "
                             "--topology one for all: leave one out")
        if self.capture and (self.ethernet_ports or not self.switched):
            raise SetupError(
                "--capture joins several rails only at InfiniBand switches: "
                "use those, or --hca capture=node{node}-rail{rail}.pcap")
        for name, value in self.hca.items():
            if name.startswith(ONE_ADAPTERS) and "{rail}" not in value:
                raise SetupError(f"--hca {name}={value} would be the same on "
                                 "all rails: put {rail} in it")

    def _check_workplace(self) -> None:
        if len(self.mounts) > mounts.MAX_MOUNTS:
            raise SetupError(f"--mount can be given {mounts.MAX_MOUNTS} "
                             "times: mount a directory that holds several")
        mounts.check(list(self.tagged_mounts.values()))
        for name, remedy in NOT_WITH_IMAGE.items():
            if self.image and getattr(self, name) not in (
                    getattr(Options, name), []):
                flag = name.replace("_", "-").removesuffix("s")
                raise SetupError("--image brings its own system, so leave "
                                 f"--{flag} out: {remedy}")
        if self.root and self.packages:
            raise SetupError("--root hides what --package adds: install it "
                             "in that file system")
        if self.root and self.init == "systemd":
            raise SetupError("--root hides systemd from the command, and its "
                             "units from systemd: leave one out")
        if self.migrate_every and self.root and self.root.is_dir():
            raise SetupError("--migrate-every cannot move a node whose --root "
                             "is a directory: give a tar archive of it")
        if self.migrate_every and self.core_dumps:
            raise SetupError("--migrate-every cannot move a node that writes "
                             "--core-dumps to the host: leave one out")

    def _check_stock_qemu(self) -> None:
        if not self.stock_qemu:
            return
        if max(self.stock_qemu) > self.nodes:
            raise SetupError(f"--stock-qemu names node {max(self.stock_qemu)}"
                             f", but --nodes is {self.nodes}")
        back_ends = "hca-server has none of QEMU's network back ends"
        for given, option, reason in (
                (self.soft_models, "--model rxe or siw", back_ends),
                (self.user_net is not None, "--user-net", back_ends),
                (self.total_vfs, "VFs", "QEMU hides the server's SR-IOV"),
                (self.migrate_every, "--migrate-every",
                 "QEMU would leave the adapter's state behind"),
                (self.slurm, "--slurm", "srun would start no hca-server"),
                (self.core_dumps, "--core-dumps",
                 "only our QEMU can let guests write to the host safely")):
            if given:
                raise SetupError(f"--stock-qemu cannot go with {option}, as "
                                 f"{reason}: leave one out")

    def hca_number(self, name: str, default: int) -> int:
        text = self.hca.get(name, str(default))
        try:
            return int(text, 0)
        except ValueError:
            raise SetupError(f"--hca {name}={text}: give a number") from None

    def adapter_files(self) -> list[Path]:
        """The captures and the sockets that --hca names."""
        return list(dict.fromkeys(
            Path(filled_in(value, node, rail))
            for name, value in self.hca.items()
            if name in ("capture", "cable1", "cable2")
            and not value.startswith(("tcp:", "tcp-listen:"))
            for node in self.node_numbers for rail in self.rail_numbers))

    def plane(self, rail: int, port: int) -> int:
        """Numbers the networks: each port of each rail has one of its own."""
        return (rail - 1) * MAX_PORTS + port

    @property
    def node_numbers(self) -> range:
        return range(1, self.nodes + 1)

    @property
    def rail_numbers(self) -> range:
        return range(1, self.rails + 1)

    @property
    def tagged_mounts(self) -> dict[str, Mount]:
        """By 9p's tag, in the order in which the guest mounts them."""
        tagged = {f"mount{index}": mount
                  for index, mount in enumerate(self.mounts)}
        if self.share:
            tagged["share"] = Mount(self.share, mounts.SHARE)
        return dict(sorted(tagged.items(), key=lambda item: item[1].target))

    @property
    def writable_directories(self) -> list[Path]:
        """Those of the host in which guests can write."""
        return [*(mount.directory for mount in self.tagged_mounts.values()
                  if mount.writable), *filter(None, [self.core_dumps])]

    def model_of(self, node: int) -> str:
        return self.models[(node - 1) % len(self.models)]

    def arch_of(self, node: int) -> Architecture:
        return ARCHITECTURES[
            self.architectures[(node - 1) % len(self.architectures)]]

    @property
    def foreign_architectures(self) -> list[str]:
        return [name for name in self.architectures if name != AMD64.name]

    def pfs_of(self, node: int) -> int:
        """On each rail. A ConnectX has one for each port."""
        two_ports = len(self.links) > 1 or self.user_net is not None
        return 2 if two_ports and self.model_of(node) == "cx4" else 1

    @property
    def total_vfs(self) -> int:
        return self.hca_number("vfs", self.vfs)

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
            self.switch or self.ecn or self.lossy or self.topology
            or self.slurm or self.nodes > 2)
