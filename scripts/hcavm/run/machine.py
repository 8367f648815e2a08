# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns options into the files and the QEMU command line of each node."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..build import (debian, debug_kernel, guest_software, host_tools, image,
                     initramfs, kernel, qemu, siw)
from ..build.qemu import escape
from ..errors import SetupError
from . import sandbox
from .fabric import Fabric
from .node_placement import GUID_STRIDE
from .options import DEVICES, Options
from .overlay import Overlay
from .share import Share
from .switch import Switch, cable_path

DEVICE_ID = "hca0"
NETDEVS = ("netdev", "netdev2")
# MiB of addresses that hold one function's BARs, however they are aligned.
FUNCTION_WINDOW = 8
# MiB for a node, and for each port of a VF: IPoIB's receive buffers are large.
NODE_MEMORY = 1024
VF_PORT_MEMORY = 20
# x86-64-v3, which distributions have begun to build for. Without xsaveopt,
# QEMU refuses to turn XSAVE on, and Linux hangs.
EMULATED_CPU = ("Nehalem,+rdrand,+rdtscp,+abm,+avx,+avx2,+bmi1,+bmi2,+f16c,"
                "+fma,+movbe,+xsave,+xsaveopt,level=13")
KERNEL_ARGUMENTS = (
    "console=ttyS0", "loglevel=5", "panic=-1", "oops=panic", "mitigations=off",
    "cryptomgr.notests",
    # A guest that waits for a busy host's CPU must not take that for a fault.
    "no_timer_check", "tsc=reliable",
)
NO_LOCKUP_DETECTORS = ("nowatchdog", "rcupdate.rcu_cpu_stall_suppress=1")
# A soft lockup takes twice as many seconds, as long as an RCU stall does.
LOCKUP_DETECTORS = ("watchdog_thresh=30",)


def kvm_works() -> bool:
    """/dev/kvm can exist and open where it cannot run a guest."""
    flags = Path("/proc/cpuinfo").read_text()
    return (os.access("/dev/kvm", os.R_OK | os.W_OK)
            and re.search(r"\b(vmx|svm)\b", flags) is not None)


def kernel_of(options: Options) -> kernel.Kernel:
    if options.kernel:
        return kernel.custom(options.kernel, options.kernel_modules)
    if options.debug_kernel:
        return debug_kernel.kernel()
    return kernel.stock(
        debian.BACKPORTS if options.newer_kernel else debian.SUITE)


@dataclass(frozen=True)
class NodeFiles:
    """A node's sockets, logs and disks."""
    directory: Path
    number: int
    disks: dict[str, Overlay]

    def __getitem__(self, name: str) -> Path:
        return self.directory / f"node{self.number}-{name}"


class Machine:
    """Builds, or finds in the cache, all that the nodes boot from."""

    def __init__(self, options: Options) -> None:
        if options.accel == "kvm" and not kvm_works():
            raise SetupError("--accel kvm: this host cannot run KVM guests; "
                             "leave the option out")
        self.options = options
        self.fabric = (Fabric(options) if options.switched
                       and options.infiniband_ports else None)
        self.kernel = kernel_of(options)
        self.overlays = {
            "hca-root": image.empty_overlay(image.root_disk(options.packages)),
            "hca-modules":
                image.empty_overlay(image.modules_disk(self.kernel))}
        self.initramfs = {
            model: initramfs.build(self.kernel, self._guest_parts(model))
            for model in sorted(set(options.models))}
        self.qemu = qemu.binary()
        self.share = options.share and Share(
            options.share, options, self.kernel,
            self.fabric.includes() if self.fabric else [])
        self.confined = not sandbox.chosen_by_user(options.qemu_args)

    def node_files(self, directory: Path, disks_in: Path | None
                   ) -> list[NodeFiles]:
        return [NodeFiles(directory, number,
                          {name: Overlay(empty, disks_in)
                           for name, empty in self.overlays.items()})
                for number in range(1, self.options.nodes + 1)]

    def _guest_parts(self, model: str) -> list[Path]:
        parts = guest_software.programs()
        if model == "native":
            parts += [guest_software.driver(self.kernel),
                      guest_software.provider()]
        # It is written for our kernels, and a copy of the share needs none.
        if self.options.share and not (self.options.kernel
                                       or self.options.migrate_every):
            parts.append(guest_software.share_module(self.kernel))
        # Every kernel but Debian's brings its siw along.
        if model == "siw" and not self.kernel.headers:
            parts.append(siw.module(self.kernel))
        return parts

    def command(self, files: NodeFiles) -> list[str]:
        emulated = self.options.model_of(files.number) in DEVICES
        return [
            str(self.qemu), "-name", f"node{files.number}",
            *sandbox.SECCOMP * self.confined,
            *self._board(), *self._boot(files), *self._control(files),
            *(self.share.qemu_arguments(files.directory) if self.share
              else ()),
            *self._wire(files), *self._user_net(files),
            *(self._adapter(files) if emulated else self._virtio_net(files)),
            *(word.replace("{node}", str(files.number))
              for word in self.options.qemu_args)]

    def switches(self, directory: Path) -> list[Switch]:
        """InfiniBand's share a process; each Ethernet has one of its own."""
        found = []
        if self.fabric:
            found.append(Switch("switch", self.fabric.command(directory),
                                self.fabric.standard_input(directory)))
        capture = self.options.capture
        for port in self.options.ethernet_ports * self.options.switched:
            found.append(Switch(f"ethernet{port}", [
                str(host_tools.switch()), "--ethernet",
                *[f"--capture={capture}"] * bool(capture),
                *(str(cable_path(directory, node, port))
                  for node in range(1, self.options.nodes + 1))]))
        return found

    def _board(self) -> list[str]:
        kvm = self.options.accel != "tcg" and kvm_works()
        # Code for a lone vCPU needs no atomic instructions, and is faster.
        threads = "multi" if self.options.cpus > 1 else "single"
        return [
            "-nodefaults", "-display", "none", "-no-reboot",
            "-machine", "q35,sata=off,smbus=off,i8042=off,smm=off",
            "-accel", "kvm" if kvm else f"tcg,thread={threads}",
            "-cpu", "host" if kvm else EMULATED_CPU,
            "-smp", str(self.options.cpus), "-m", f"{self._memory()}M",
            "-d", "guest_errors", *self._iommu()]

    def _memory(self) -> int:
        ports = self.options.total_vfs * len(self.options.links)
        return self.options.memory or NODE_MEMORY + ports * VF_PORT_MEMORY

    def _iommu(self) -> list[str]:
        # VFIO insists on interrupt remapping, which needs QEMU's own I/O APIC.
        return ["-machine", "kernel-irqchip=split",
                "-device", "intel-iommu,intremap=on"] * self.options.iommu

    def _boot(self, files: NodeFiles) -> list[str]:
        number = files.number
        model = self.options.model_of(number)
        outside = self.options.user_net is not None
        lockups = (LOCKUP_DETECTORS if self.options.debug_kernel
                   else NO_LOCKUP_DETECTORS)
        # The kernel hands settings that it does not know to its first process.
        arguments = (*KERNEL_ARGUMENTS, *lockups, f"HCA_NODE={number}",
                     f"HCA_NODES={self.options.nodes}", f"HCA_MODEL={model}",
                     *["HCA_DHCP_PORT=2"] * outside,
                     *(self.fabric.settings(number) if self.fabric else ()),
                     *["intel_iommu=on"] * self.options.iommu,
                     *self.options.append)
        words = ["-kernel", str(self.kernel.image),
                 "-initrd", str(self.initramfs[model]),
                 "-append", " ".join(arguments)]
        for name, disk in files.disks.items():
            words += [
                "-drive",
                f"if=none,id={name},format=qcow2,cache=unsafe,"
                f"file={disk.path}",
                "-device", f"virtio-blk-pci,drive={name},serial={name}"]
        return words

    def _control(self, files: NodeFiles) -> list[str]:
        def server(name: str) -> str:
            return (f"socket,id={name},server=on,wait=off,"
                    f"path={escape(files[name + '.sock'])}")

        return [
            "-chardev",
            f"file,id=console,append=on,path={escape(files['console.log'])}",
            "-serial", "chardev:console",
            "-chardev", server("qmp"), "-mon", "qmp,mode=control",
            "-chardev", server("control"),
            "-device", "virtio-serial-pci,max_ports=4",
            "-device", "virtserialport,chardev=control,name=hca-control"]

    def _cabling(self, files: NodeFiles) -> dict[str, str]:
        options = self.options
        if self.fabric:
            return self.fabric.properties(files.directory, files.number)
        properties = {}
        if options.capture and not options.switched and (
                files.number == options.first_adapter_node):
            properties["capture"] = str(options.capture)
        if guid := options.hca_number("guid", 0):
            properties["guid"] = hex(guid + (files.number - 1) * GUID_STRIDE)
        if options.soft_models:
            return properties | {"netdev": "wire"}
        for port, netdev in zip(range(1, len(options.links) + 1), NETDEVS):
            if netdev not in options.hca and (
                    options.switched or options.nodes > 1):
                properties[f"cable{port}"] = str(
                    cable_path(files.directory, files.number, port)
                    if options.switched
                    else files.directory / f"cable{port}.sock")
        return properties

    def _links(self) -> dict[str, str]:
        links = self.options.links
        properties = {f"link{port}": links[port - 1]
                      for port in self.options.ethernet_ports}
        if self.options.user_net is not None:
            properties |= {"ports": "2", "netdev2": "outside",
                           "link2": properties.get("link1", "roce")}
        elif len(links) > 1:
            properties["ports"] = "2"
        return properties

    def _adapter(self, files: NodeFiles) -> list[str]:
        properties = {"id": DEVICE_ID, "bus": "slot0"}
        for name, value in self.options.hca.items():
            properties[name] = value.replace("{node}", str(files.number))
        for name, value in (self._cabling(files) | self._links()).items():
            # The device refuses a wrong number of ports, so it must see it.
            if name != "ports" or name not in properties:
                properties[name] = escape(value)
        slot = "pcie-root-port,id=slot0,chassis=1"
        if vfs := self.options.total_vfs:
            properties["vfs"] = str(vfs)
            # The BIOS leaves no room for the BARs of VFs by itself.
            slot += f",pref64-reserve={FUNCTION_WINDOW << vfs.bit_length()}M"
        device = DEVICES[self.options.model_of(files.number)]
        return [
            "-device", slot,
            "-device", ",".join([device, *map("=".join, properties.items())])]

    def _user_net(self, files: NodeFiles) -> list[str]:
        if self.options.user_net is None:
            return []
        more = self.options.user_net.replace("{node}", str(files.number))
        return ["-netdev", f"user,id=outside,{more}".rstrip(",")]

    def _wire(self, files: NodeFiles) -> list[str]:
        """For virtio-net. Node 1 holds a hub, unless one cable will do."""
        def cable(name: str, far_node: int) -> list[str]:
            path = escape(files.directory / f"cable{far_node}.sock")
            role = "server=on" if files.number == 1 else "reconnect-ms=200"
            return ["-netdev", f"stream,id={name},{role},addr.type=unix,"
                    f"addr.path={path}"]

        if not self.options.soft_models:
            return []
        if files.number > 1 or self.options.nodes == 2:
            return cable("wire", max(files.number, 2))
        words = ["-netdev", "hubport,id=wire,hubid=0"]
        for far in range(2, self.options.nodes + 1):
            words += [*cable(f"to{far}", far), "-netdev",
                      f"hubport,id=hub{far},hubid=0,netdev=to{far}"]
        return words

    def _virtio_net(self, files: NodeFiles) -> list[str]:
        return ["-device",
                "virtio-net-pci,netdev=wire,romfile=,host_mtu=9000,"
                f"mac=52:54:00:11:01:{files.number:02x}"]
