# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds Debian's kernel source with the kernel's own checks switched on."""

import shutil
from pathlib import Path

from .. import cache, host
from ..errors import SetupError
from . import debian
from .kernel import Kernel

CONFIG = host.CHECKOUT / "scripts/guest/debug-kernel.config"
HOST_PACKAGES = ("gcc", "libc6-dev", "make", "bc", "bison", "flex", "kmod",
                 "libelf-dev", "perl")
# The kernel would carry its builder's name.
ANONYMOUS = {"KBUILD_BUILD_USER": "hca", "KBUILD_BUILD_HOST": "hca"}


def _make(tree: Path, *arguments: str) -> str:
    return host.run("make", "-s", host.JOBS, "-C", tree, *arguments,
                    env=ANONYMOUS)


def _configure(tree: Path, config: str) -> None:
    (tree / "wanted.config").write_text(config)
    _make(tree, "KCONFIG_ALLCONFIG=wanted.config", "allnoconfig")
    # Kconfig silently drops an option whose dependencies are not met.
    taken = (tree / ".config").read_text().splitlines()
    lost = [line for line in config.splitlines()
            if line.startswith("CONFIG_") and line not in taken]
    if lost:
        raise SetupError(f"this kernel does not take {' '.join(lost)}: add "
                         f"what they depend on to {CONFIG}")


def kernel() -> Kernel:
    config = CONFIG.read_text()
    version = debian.versions().kernel

    def build(out: Path) -> None:
        host.install(HOST_PACKAGES)
        with cache.workspace(cache.ROOT / "work/kernel", version,
                             debian.unpack_kernel_source) as tree:
            host.say("building the debug kernel; its first build takes "
                     "about half an hour of one core")
            _configure(tree, config)
            _make(tree, "bzImage", "modules")
            _make(tree, f"INSTALL_MOD_PATH={out}", "modules_install")
            _make(tree, "run-command", "KBUILD_RUN_COMMAND=scripts/package/"
                  f"install-extmod-build {out}/headers")
            shutil.copy(tree / ".config", out / "headers")
            modules, = (out / "lib/modules").iterdir()
            (modules / "build").unlink()
            # Laid out as Debian's is.
            shutil.copy(tree / "vmlinux", out / "image")
            shutil.copy(tree / "arch/x86/boot/bzImage",
                        cache.empty_directory(out / "boot")
                        / f"vmlinuz-{modules.name}")

    path = cache.entry("debug-kernel", (version, config), build)
    modules, = (path / "lib/modules").iterdir()
    return Kernel(path / "image", modules.name, modules, path.name,
                  path / "headers")
