# SPDX-License-Identifier: GPL-2.0-or-later
"""Packs the initramfs, which carries every file of ours into the guest."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import cache, host
from . import image
from .kernel import Kernel

BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "crc32c_generic",
                "ext4")
SCRIPTS = {
    "init": "init", "install-packages": "install-packages",
    "hca-rsh": "payload/usr/local/bin/hca-rsh",
    **{name: f"payload/usr/local/sbin/{name}"
       for name in ("hca-setup", "hca-dhcp")},
    **{name: f"payload/usr/local/lib/hca/{name}"
       for name in ("node.sh", "workplace.sh", "hca-mount", "hca-furnish",
                    "hca-keep-core", "write_back.py")},
    **{name: name for name in ("systemd/hca-agent.service",
                               "systemd/hca-rail@.service")}}


def boot_modules(kernel: Kernel) -> list[str]:
    """The modules that reach the disks, each after those that it needs."""
    needs = {}
    for line in (kernel.modules / "modules.dep").read_text().splitlines():
        path, _, others = line.partition(":")
        name = Path(path).name.split(".")[0].replace("-", "_")
        needs[name] = [*reversed(others.split()), path]
    return list(dict.fromkeys(
        path for name in BOOT_MODULES for path in needs.get(name, ())))


def read_scripts() -> cache.Snapshot:
    return {target: (host.CHECKOUT / "scripts/guest" / name).read_bytes()
            for name, target in SCRIPTS.items()}


def build(kernel: Kernel, parts: Sequence[Path]) -> Path:
    """Each part is a cache entry that is laid over the guest's root."""
    busybox = image.busybox(kernel.arch)
    scripts = read_scripts()

    def pack(out: Path) -> None:
        host.install(["cpio"])
        root = out / "root"
        for name in ("bin", "dev", "proc", "sys", "root", "modules",
                     "payload/etc"):
            (root / name).mkdir(parents=True)
        shutil.copy(busybox, root / "bin")
        (root / "bin/sh").symlink_to("busybox")
        for order, module in enumerate(boot_modules(kernel)):
            shutil.copy(kernel.modules / module,
                        root / "modules" / f"{order:02}-{Path(module).name}")
        for part in parts:
            # Without their modes, which may be read-only in a bundle.
            cache.sync(cache.snapshot(".", base=part), root / "payload")
        cache.sync(scripts, root)
        host.run("chmod", "-R", "755", root)
        host.run("sh", "-c", "find . | cpio -o -H newc -R 0:0 >../initramfs",
                 cwd=root)
        shutil.rmtree(root)

    inputs = (kernel.identity, busybox, BOOT_MODULES, scripts, parts)
    return cache.entry("initramfs", inputs, pack) / "initramfs"
