# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds what runs in the guest: driver, provider and programs.

They must match the guest's compiler, kernel and C library, so they are built
in a Debian tree of the same release. Each result is laid out as it is to
appear under the guest's root.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import cache, host
from ..errors import SetupError
from . import debian
from .architecture import AMD64, Architecture
from .kernel import Kernel

WORKSPACE = cache.ROOT / "work/guest"
TREE_PACKAGES = (
    "gcc", "libc6-dev", "make", "cmake", "ninja-build", "pkgconf", "python3",
    "perl", "sparse", "pahole", "libelf1t64", "libssl3t64",
)
# These are of the guest's architecture.
LIBRARIES = ("libnl-3-dev", "libnl-route-3-dev", "libibverbs-dev",
             "librdmacm-dev", "libibumad-dev")
# What those lead to. A tree for another architecture has them only unpacked.
SHARED_OBJECTS = ("libnl-3-200", "libnl-route-3-200", "libibverbs1",
                  "ibverbs-providers", "librdmacm1t64", "libibumad3")
# The programs that are written for x86 alone.
X86_PROGRAMS = ("blueflame", "nested", "vfio")
SHARED_HEADERS = ("firmware-spec/include", "guest-driver/include")
# The directory whose code goes into each of the programs beside it.
COMMON_CODE = "common"
DEPMOD_INPUTS = ("modules.order", "modules.builtin", "modules.builtin.modinfo")
DRIVER = Path("guest-driver/kernel/hca.ko")
SHARE_MODULE = Path("guest-driver/share/hca_share.ko")
PROVIDER = "libhca-rdmav34.so"
PROVIDER_HEADERS = "/rdma-core/include"
PROVIDER_OVERLAY = """
include_directories(/provider/firmware-spec/include
                    /provider/guest-driver/include)
add_compile_options(-Werror)
add_subdirectory(/provider/guest-driver/provider providers/hca)
"""


def _packages(arch: Architecture) -> tuple[str, ...]:
    if not arch.is_foreign:
        return TREE_PACKAGES + LIBRARIES
    return (*TREE_PACKAGES, f"gcc-{arch.triplet}",
            f"libc6-dev-{arch.name}-cross")


def _recipe(arch: Architecture) -> object:
    versions = debian.versions(debian.SUITE, arch)
    return _packages(arch), versions.kernel, versions.rdma_core


def _add_headers(root: Path, suite: str, arch: Architecture) -> None:
    """Unpacked, because installing them would set up a whole kernel."""
    release = debian.versions(suite, arch).kernel
    abi = release.removesuffix(f"-{arch.kernel}")
    if not (done := root / f"has-headers-{abi}").exists():
        debian.unpack(root, f"linux-headers-{release}",
                      f"linux-headers-{abi}-common", suite=suite, arch=arch)
        debian.unpack(root, f"linux-kbuild-{abi}", suite=suite)
        done.touch()


@contextmanager
def tree(arch: Architecture = AMD64) -> Iterator[Path]:
    """The root of the build tree, locked."""
    def prepare(work: Path) -> None:
        host.say(f"making a Debian {debian.SUITE} tree to build in, with: "
                 + " ".join(_packages(arch)))
        debian.bootstrap_tools(work / "root", _packages(arch))
        if arch.is_foreign:
            debian.unpack(work / "root", *LIBRARIES, *SHARED_OBJECTS,
                          arch=arch)
        _add_headers(work / "root", debian.SUITE, arch)

    with cache.workspace(WORKSPACE.with_name(arch.own(WORKSPACE.name)),
                         _recipe(arch), prepare) as work:
        yield work / "root"


def _put(source: Path, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, directory)


def _entry(kind: str, arch: Architecture, inputs: object,
           build: Callable[[Path], None]) -> Path:
    # This file holds the recipes, so it is an input as well.
    return cache.entry(
        arch.own(kind), (_recipe(arch), Path(__file__).read_bytes(), inputs),
        build)


def driver_sources() -> cache.Snapshot:
    return cache.snapshot("guest-driver/kernel", *SHARED_HEADERS)


def _sync_driver(sources: cache.Snapshot, target: Path) -> None:
    """Kbuild's objects lie among the sources, and must be kept."""
    for path in target.rglob("*.[ch]"):
        if (str(path.relative_to(target)) not in sources
                and not path.name.endswith(".mod.c")):
            path.unlink()
    cache.sync(sources, target)


def kbuild(root: Path, directory: str, *flags: str,
           suite: str = debian.SUITE, arch: Architecture = AMD64) -> str:
    """Make modules in the build tree; return what Kbuild printed."""
    _add_headers(root, suite, arch)
    return host.run_in(
        root, "make", "-sk", host.JOBS, "-C",
        f"/usr/src/linux-headers-{debian.versions(suite, arch).kernel}",
        f"M={directory}", f"CROSS_COMPILE={arch.triplet}-", *flags, "modules",
        with_proc=suite != debian.SUITE)  # For the newer objtool.


def make_module(root: Path, sources: cache.Snapshot, *flags: str,
                module: Path = DRIVER, suite: str = debian.SUITE,
                arch: Architecture = AMD64) -> str:
    _sync_driver(sources, root / "modules" / module.stem)
    return kbuild(root, f"/modules/{module.stem}/{module.parent}", "W=1",
                  "KCFLAGS=-Werror", *flags, suite=suite, arch=arch)


def _make_module_on_host(work: Path, sources: cache.Snapshot, module: Path,
                         headers: Path) -> Path:
    if not (headers / "Module.symvers").exists():
        raise SetupError(f"cannot build {module.name}: {headers} must lead to "
                         "the kernel's build directory or its headers")
    cache.sync(sources, work)
    host.install(["gcc", "make"])
    # BTF would need pahole, and the module does without.
    host.run("make", "-s", host.JOBS, "-C", headers,
             f"M={work / module.parent}", "CONFIG_DEBUG_INFO_BTF_MODULES=",
             "modules")
    return work / module


def _put_module(kernel: Kernel, sources: cache.Snapshot, module: Path,
                home: Path) -> None:
    host.say(f"building {module.name}")
    if kernel.headers:
        with tempfile.TemporaryDirectory(dir=cache.ROOT) as work:
            _put(_make_module_on_host(Path(work), sources, module,
                                      kernel.headers), home)
        return
    with tree(kernel.arch) as root:
        make_module(root, sources, module=module, suite=kernel.suite,
                    arch=kernel.arch)
        # DWARF would be most of what each guest unpacks at boot.
        host.run_in(root, f"{kernel.arch.triplet}-objcopy", "--strip-debug",
                    f"/modules/{module.stem}/{module}", f"/{module.name}")
        _put(root / module.name, home)


def index_modules(kernel: Kernel, root: Path) -> None:
    """Write the index by which modprobe finds our module among the rest."""
    directory = root / "usr/lib/modules" / kernel.release
    for path in kernel.modules.iterdir():
        # Not the rest of the old index, which depmod is about to write.
        if path.name in DEPMOD_INPUTS or path.is_dir() and path.name != "hca":
            (directory / path.name).symlink_to(path)
    host.run("depmod", "-b", root / "usr", kernel.release)
    for path in list(directory.iterdir()):
        if path.name not in ("hca", "modules.dep", "modules.dep.bin"):
            path.unlink()


def driver(kernel: Kernel) -> Path:
    sources = driver_sources()

    def build(out: Path) -> None:
        host.install(["kmod"])
        _put_module(kernel, sources, DRIVER,
                    out / "usr/lib/modules" / kernel.release / "hca")
        index_modules(kernel, out)

    return _entry("driver", kernel.arch, (kernel.identity, sources), build)


def share_sources() -> cache.Snapshot:
    return cache.snapshot(str(SHARE_MODULE.parent))


def share_module(kernel: Kernel) -> Path:
    sources = share_sources()
    return _entry("share-module", kernel.arch, (kernel.identity, sources),
                  lambda out: _put_module(kernel, sources, SHARE_MODULE,
                                          out / "usr/local/lib"))


def provider_sources() -> cache.Snapshot:
    return cache.snapshot("guest-driver/provider", *SHARED_HEADERS)


def _cross_compiling(arch: Architecture) -> list[str]:
    """For CMake."""
    return ["-DCMAKE_SYSTEM_NAME=Linux",
            f"-DCMAKE_C_COMPILER={arch.triplet}-gcc",
            f"-DPKG_CONFIG_ARGN=--with-path=/usr/lib/{arch.triplet}/pkgconfig"
            ] * arch.is_foreign


def make_provider(root: Path, sources: cache.Snapshot,
                  arch: Architecture = AMD64) -> Path:
    """Build the provider as a part of rdma-core; return the library."""
    def prepare(work: Path) -> None:
        shutil.copytree(debian.rdma_core_source(), work / "src", symlinks=True)
        with (work / "src/CMakeLists.txt").open("a") as lists:
            lists.write(PROVIDER_OVERLAY)
        host.run_in(root, "cmake", "-GNinja", "-S/rdma-core/src",
                    "-B/rdma-core/build", "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
                    "-DNO_PYVERBS=1", "-DNO_MAN_PAGES=1",
                    "-DENABLE_VALGRIND=0", "-DCMAKE_SKIP_RPATH=1",
                    *_cross_compiling(arch))

    cache.sync(sources, root / "provider", ".")
    with cache.workspace(root / "rdma-core", PROVIDER_OVERLAY, prepare):
        host.run_in(root, "ninja", "--quiet", "-k0", "-C",
                    "/rdma-core/build", f"lib/{PROVIDER}")
        # Without their links, the headers serve outside the tree as well. The
        # build generates some of them.
        host.run_in(root, "cp", "-rLuT", "/rdma-core/build/include",
                    PROVIDER_HEADERS)
    return root / "rdma-core/build/lib" / PROVIDER


def provider(arch: Architecture = AMD64) -> Path:
    sources = provider_sources()

    def build(out: Path) -> None:
        with tree(arch) as root:
            host.say("building the provider")
            _put(make_provider(root, sources, arch),
                 out / "usr/lib" / arch.triplet / "libibverbs")
        cache.sync({"etc/libibverbs.d/hca.driver": b"driver hca\n"}, out)

    return _entry("provider", arch, sources, build)


def _program(directory: Path, arch: Architecture) -> Path:
    name = "hca-" + {"checker": "check"}.get(directory.name, directory.name)
    sources = {
        "Makefile": (host.CHECKOUT / "scripts/guest/program.mk").read_bytes(),
        **{f"src/{part}/{path.name}": path.read_bytes()
           for part in (directory.name, COMMON_CODE)
           for path in sorted((directory.parent / part).glob("*.[ch]"))}}
    if any(b"#include <hca/" in text for text in sources.values()):
        sources |= {f"src/hca/{Path(path).name}": text for path, text
                    in cache.snapshot("firmware-spec/include/hca").items()}

    def build(out: Path) -> None:
        with tree(arch) as root:
            host.say(f"building {name}")
            cache.sync(sources, root / "programs" / name, "src")
            host.run_in(root, "make", "-sk", host.JOBS, "-C",
                        f"/programs/{name}", f"PROGRAM={name}",
                        f"CC={arch.triplet}-gcc")
            _put(root / "programs" / name / name, out / "usr/local/bin")

    return _entry(name, arch, sources, build)


def program_directories() -> list[Path]:
    return sorted({path.parent for parent in ("scripts/guest", "tests/guest")
                   for path in (host.CHECKOUT / parent).glob("*/*.c")})


def programs(arch: Architecture = AMD64) -> list[Path]:
    """One program for each directory of C files, the agent among them."""
    return [_program(directory, arch) for directory in program_directories()
            if directory.name not in (COMMON_CODE,
                                      *X86_PROGRAMS * arch.is_foreign)]
