# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds QEMU with the device in it, and the qtests."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import cache, debian, host, lwip

OVERLAY = host.CHECKOUT / "scripts/qemu-overlay"
WORKSPACE = cache.ROOT / "work/qemu"
BINARY = "qemu-system-x86_64"
QTEST = "tests/qtest/hca/hca-qtest"

HOST_PACKAGES = (
    "gcc", "libc6-dev", "make", "ninja-build", "pkgconf", "patch", "bzip2",
    "python3-venv", "python3-setuptools", "libglib2.0-dev", "libslirp-dev",
    "libattr1-dev", "zlib1g-dev", "libisal-dev",
)
CONFIGURE = (
    "--python=/usr/bin/python3", "--target-list=x86_64-softmmu",
    "--disable-download", "--disable-install-blobs",
    "--without-default-features", "--without-default-devices",
    "--with-devices-x86_64=hca", "--enable-tcg", "--enable-kvm",
    "--enable-slirp", "--enable-virtfs", "--enable-attr", "--disable-fdt",
    "--disable-docs", "--disable-werror", "--disable-debug-info",
    "--disable-qom-cast-debug",
)
FIRMWARE = (
    "seabios/bios-256k.bin", "qemu/kvmvapic.bin", "qemu/linuxboot_dma.bin",
    "qemu/pvh.bin",
)
# Debian 12's Meson is too old for QEMU, so every host uses Debian 13's.
MESON = {"PYTHONPATH": f"{WORKSPACE}/tools/usr/lib/python3/dist-packages"}


def _recipe() -> object:
    return (debian.versions().qemu, CONFIGURE,
            (OVERLAY / "hca.patch").read_bytes())


def _device_sources() -> cache.Snapshot:
    return {**cache.snapshot(".", base=OVERLAY / "tree"),
            **lwip.snapshot(under="hw/hca/lwip"),
            **cache.snapshot("qemu-hw", "firmware-spec/include",
                             under="hw/hca")}


def _qtest_sources() -> cache.Snapshot:
    return cache.snapshot(".", base=host.CHECKOUT / "tests/qtest",
                          under="tests/qtest/hca/cases")


@contextmanager
def _build_directory(sources: cache.Snapshot) -> Iterator[Path]:
    def prepare(work: Path) -> None:
        host.say(f"fetching and configuring QEMU {debian.versions().qemu}; "
                 "its first build takes a few minutes")
        debian.unpack(work / "tools", "meson", "seabios", "qemu-system-data")
        debian.unpack_patched_source(work / "src", "qemu")
        host.run("patch", "-p1", "-i", OVERLAY / "hca.patch", cwd=work / "src")
        cache.sync(sources, work / "src")
        (work / "build").mkdir()
        host.run("../src/configure", *CONFIGURE, cwd=work / "build", env=MESON)

    with cache.workspace(WORKSPACE, _recipe(), prepare) as work:
        cache.sync(sources, work / "src", "hw/hca", "tests/qtest/hca")
        yield work / "build"


def binary() -> Path:
    """The emulator. It finds its firmware beside itself."""
    host.install(HOST_PACKAGES)
    sources = _device_sources()

    def build(out: Path) -> None:
        with _build_directory(sources | _qtest_sources()) as directory:
            host.say("building QEMU")
            host.ninja(directory, BINARY, env=MESON)
            shutil.copy(directory / BINARY, out)
            firmware = out / "qemu-bundle/usr/local/share/qemu"
            firmware.mkdir(parents=True)
            for name in FIRMWARE:
                shutil.copy(WORKSPACE / "tools/usr/share" / name, firmware)

    return cache.entry("qemu", (_recipe(), sources, FIRMWARE), build) / BINARY


def qtest() -> Path:
    """The program that holds the qtests."""
    host.install(HOST_PACKAGES)
    sources = _device_sources() | _qtest_sources()

    def build(out: Path) -> None:
        with _build_directory(sources) as directory:
            host.say("building the qtests")
            host.ninja(directory, QTEST, env=MESON)
            shutil.copy(directory / QTEST, out)

    return cache.entry("qtest", (_recipe(), sources), build) / Path(QTEST).name
