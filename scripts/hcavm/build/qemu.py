# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds QEMU with the device in it, and the qtests."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import cache, host
from . import coverage, debian, lwip
from .architecture import AMD64, ARM64, PPC64EL, Architecture

OVERLAY = host.CHECKOUT / "scripts/qemu-overlay"
BINARY = AMD64.emulator
QTEST = "tests/qtest/hca/hca-qtest"
OUR_DIRECTORIES = ("hw/hca", "tests/qtest/hca")

HOST_PACKAGES = (
    "gcc", "libc6-dev", "make", "ninja-build", "pkgconf", "patch", "bzip2",
    "python3-venv", "python3-setuptools", "libglib2.0-dev", "libslirp-dev",
    "libattr1-dev", "zlib1g-dev", "libisal-dev", "libseccomp-dev",
)
CONFIGURE = (
    "--python=/usr/bin/python3", "--target-list=x86_64-softmmu",
    "--disable-download", "--disable-install-blobs",
    "--without-default-features", "--without-default-devices",
    "--with-devices-x86_64=hca", "--enable-tcg", "--enable-kvm",
    "--enable-slirp", "--enable-virtfs", "--enable-attr", "--disable-fdt",
    "--disable-docs", "--disable-werror", "--disable-debug-info",
    "--disable-qom-cast-debug", "--enable-seccomp",
)
FIRMWARE = (
    "seabios/bios-256k.bin", "qemu/kvmvapic.bin", "qemu/linuxboot_dma.bin",
    "qemu/pvh.bin", "qemu/vof.bin",
)


def patches_for(version: str, with_arm: bool = True) -> list[Path]:
    """What a QEMU of this version needs besides our files."""
    names = ["hca", "vt-d-threads", "kvm-failure-hook", "lockless-tcg",
             "fpu-threads", *["smmu-threads"] * with_arm]
    if version.startswith("10.0."):
        names += ["parallel-tcg", "lockless-io"]
    return [OVERLAY / f"{name}.patch" for name in names]


@dataclass(frozen=True)
class Flavour:
    """One way to build QEMU."""
    name: str
    configure: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    suite: str = debian.SUITE
    # Python modules for QEMU's configure, each with its suite.
    modules: tuple[tuple[str, str], ...] = ()
    emulators: tuple[str, ...] = (BINARY,)

    @property
    def workspace(self) -> Path:
        return cache.ROOT / "work" / self.name

    @property
    def meson(self) -> dict[str, str]:
        """Debian 12's is too old for QEMU, so every host uses Debian 13's."""
        return {"PYTHONPATH":
                f"{self.workspace}/tools/usr/lib/python3/dist-packages"}

    @property
    def patches(self) -> list[Path]:
        version = debian.versions(self.suite).qemu.split(":")[-1]
        return [*patches_for(version, ARM64.emulator in self.emulators),
                *[OVERLAY / "power-migration.patch"]
                * (PPC64EL.emulator in self.emulators)]

    @property
    def recipe(self) -> object:
        return (debian.versions(self.suite).qemu, CONFIGURE + self.configure,
                [patch.read_bytes() for patch in self.patches])


PLAIN = Flavour("qemu")
# It also counts the lines that run, of the files in counted-files.
SANITIZED = Flavour(
    "qemu-sanitized",
    ("--cc=clang", "--enable-asan", "--enable-ubsan",
     f"--extra-cflags=-O1 -gline-tables-only {coverage.FLAGS} -fprofile-list="
     f"{cache.ROOT}/work/qemu-sanitized/src/hw/hca/counted-files"),
    coverage.PACKAGES)
THREAD_SANITIZED = Flavour(
    "qemu-thread-sanitized",
    ("--cc=clang", "--enable-tsan", "--extra-cflags=-O1 -gline-tables-only"),
    coverage.PACKAGES)
NEWER = Flavour("qemu-newer", packages=("python3-pip", "python3-wheel"),
                suite=debian.BACKPORTS,
                modules=(("python3-pycotap", debian.SUITE),
                         ("python3-qemu-qmp", debian.BACKPORTS)))
OTHER_MACHINES = Flavour(
    "qemu-other-machines",
    ("--target-list=aarch64-softmmu,ppc64-softmmu", "--disable-kvm",
     "--with-devices-aarch64=hca", "--with-devices-ppc64=hca",
     "--enable-fdt=system"),
    ("libfdt-dev",), emulators=(ARM64.emulator, PPC64EL.emulator))


def escape(value: object) -> str:
    """For the value of an option on QEMU's command line."""
    return str(value).replace(",", ",,")


def device_sources(lwip_source: Path | None = None) -> cache.Snapshot:
    ours = cache.snapshot("qemu-hw", "firmware-spec/include", under="hw/hca")
    return {**cache.snapshot(".", base=OVERLAY / "tree"),
            **lwip.snapshot("hw/hca/lwip", lwip_source),
            **{name: text for name, text in ours.items()
               if "/frontend/vfio-user/" not in name}}


def qtest_sources() -> cache.Snapshot:
    return cache.snapshot(".", base=host.CHECKOUT / "tests/qtest",
                          under="tests/qtest/hca/cases")


@contextmanager
def _build_directory(flavour: Flavour,
                     sources: cache.Snapshot) -> Iterator[Path]:
    def prepare(work: Path) -> None:
        host.say("fetching and configuring QEMU "
                 f"{debian.versions(flavour.suite).qemu}; its first build "
                 "takes a few minutes")
        debian.unpack(work / "tools", "meson", "seabios", "qemu-system-data")
        for name, suite in flavour.modules:
            debian.unpack(work / "tools", name, suite=suite)
        debian.unpack_patched_source(work / "src", "qemu", flavour.suite)
        for patch in flavour.patches:
            host.run("patch", "-p1", "-i", patch, cwd=work / "src")
        cache.sync(sources, work / "src")
        (work / "build").mkdir()
        host.run("../src/configure", *CONFIGURE, *flavour.configure,
                 cwd=work / "build", env=flavour.meson)

    with cache.workspace(flavour.workspace, flavour.recipe, prepare) as work:
        cache.sync(sources, work / "src", *OUR_DIRECTORIES)
        yield work / "build"


def binary(flavour: Flavour = PLAIN, name: str = BINARY) -> Path:
    """One of its emulators. It finds its firmware beside itself."""
    if host.INSTALLED:
        return host.PREBUILT / BINARY
    host.install(HOST_PACKAGES + flavour.packages)
    sources = device_sources()

    def build(out: Path) -> None:
        with _build_directory(flavour, sources | qtest_sources()) as directory:
            host.say("building QEMU")
            host.ninja(directory, name, env=flavour.meson)
            shutil.copy(directory / name, out)
            firmware = out / "qemu-bundle/usr/local/share/qemu"
            firmware.mkdir(parents=True)
            for file in FIRMWARE:
                shutil.copy(flavour.workspace / "tools/usr/share" / file,
                            firmware)

    return cache.entry(flavour.name, (flavour.recipe, name, sources, FIRMWARE),
                       build) / name


def for_guests(architecture: Architecture) -> Path:
    return binary(OTHER_MACHINES if architecture.is_foreign else PLAIN,
                  architecture.emulator)


def qtest() -> Path:
    """The program that holds the qtests. It drives any flavour."""
    host.install(HOST_PACKAGES)
    sources = device_sources() | qtest_sources()

    def build(out: Path) -> None:
        with _build_directory(PLAIN, sources) as directory:
            host.say("building the qtests")
            host.ninja(directory, QTEST, env=PLAIN.meson)
            shutil.copy(directory / QTEST, out)

    return cache.entry("qtest", (PLAIN.recipe, sources),
                       build) / Path(QTEST).name
