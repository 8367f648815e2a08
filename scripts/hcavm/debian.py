# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian 13's packages and sources, whatever release the host runs.

A private apt configuration reaches them on the host's own mirror. Versions
are resolved once and remembered, so that a warm start needs no network.
"""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache as once
from pathlib import Path

from . import cache, host
from .errors import SetupError

SUITE = "trixie"
APT = cache.ROOT / "apt"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# How the sources of Debian's cloud images name a file that lists mirrors.
MIRROR_LIST = "mirror+file:"
UNNEEDED = ("doc", "man", "info", "locale")
SIW_SOURCE = "drivers/infiniband/sw/siw"
# What Debian ships only in the kernel's source.
KERNEL_SOURCE_PARTS = ("scripts/checkpatch.pl", "scripts/spelling.txt",
                       "scripts/const_structs.checkpatch", SIW_SOURCE)


@dataclass(frozen=True)
class Versions:
    mirror: str
    kernel: str
    qemu: str
    rdma_core: str


def _apt(program: str, *arguments: str, cwd: Path | None = None) -> str:
    return host.run(program, "-c", APT / "apt.conf", *arguments, cwd=cwd)


def _find_mirror() -> str:
    for refresh in (False, True):
        if refresh:
            host.update_package_lists()
        mirrors = host.run("apt-get", "indextargets", "--format",
                           "$(REPO_URI)", "Label: Debian").split()
        if mirrors and mirrors[0].startswith(MIRROR_LIST):
            listing = Path(mirrors[0].removeprefix(MIRROR_LIST)).read_text()
            mirrors = re.findall(r"^\w+:\S+", listing, re.MULTILINE)
        if mirrors:
            return mirrors[0]
    raise SetupError("apt knows no Debian mirror: add one to its sources, "
                     "and run apt-get update")


def _field(pattern: str, *query: str) -> str:
    found = re.search(pattern, _apt("apt-cache", *query), re.MULTILINE)
    if not found:
        raise SetupError(f"the mirror has no {query[-1]} for {SUITE}")
    return found[1]


def _resolve() -> None:
    host.say(f"reading the package lists of Debian {SUITE}")
    mirror = _find_mirror()
    for directory in ("parts", "lists/partial", "cache/archives/partial"):
        (APT / directory).mkdir(parents=True, exist_ok=True)
    (APT / "status").touch()
    (APT / "sources.list").write_text("".join(
        f"{kind} [signed-by={KEYRING}] {mirror} {SUITE} main\n"
        for kind in ("deb", "deb-src")))
    (APT / "apt.conf").write_text(f"""\
Dir::Etc::SourceList "{APT}/sources.list";
Dir::Etc::SourceParts "{APT}/parts";
Dir::State::Lists "{APT}/lists";
Dir::State::status "{APT}/status";
Dir::Cache "{APT}/cache";
APT::Sandbox::User "root";
APT::Default-Release "";
Acquire::Retries "3";
#clear APT::Update;
""")
    _apt("apt-get", "-q", "--error-on=any", "update")
    resolved = Versions(
        mirror=mirror,
        kernel=_field(r"Depends: linux-image-(\S+)",
                      "depends", "linux-image-amd64"),
        qemu=_field(r"^Version: (\S+)", "showsrc", "qemu"),
        rdma_core=_field(r"^Version: (\S+)", "showsrc", "rdma-core"))
    (APT / "versions.new").write_text(json.dumps(asdict(resolved)))
    (APT / "versions.new").rename(APT / "versions.json")


def update() -> None:
    """Follow Debian to its current versions."""
    with cache.lock("package-lists"):
        _resolve()
    versions.cache_clear()


@once
def versions() -> Versions:
    if not (APT / "versions.json").exists():
        update()
    return Versions(**json.loads((APT / "versions.json").read_text()))


def _download(directory: Path, *arguments: str) -> None:
    versions()
    try:
        with cache.lock("package-lists"):
            _apt("apt-get", "-q", *arguments, cwd=directory)
    except SetupError as error:
        raise SetupError(f"{error}\nIf Debian has replaced this version, "
                         "run scripts/build.sh update") from None


def unpack(target: Path, *packages: str) -> None:
    """Put the files of binary packages under target, installing nothing."""
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as downloads:
        _download(Path(downloads), "download", *packages)
        for archive in Path(downloads).glob("*.deb"):
            host.run("dpkg-deb", "-x", archive, target)


def unpack_patched_source(target: Path, package: str) -> None:
    host.install(["dpkg-dev"])
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as downloads:
        _download(Path(downloads), "source", "--download-only", package)
        host.run("dpkg-source", "-x", "--no-check", "--no-copy",
                 *Path(downloads).glob("*.dsc"), target)


def rdma_core_source() -> Path:
    """The upstream source of the guest's rdma-core."""
    def build(out: Path) -> None:
        _download(out, "source", "--tar-only", "--download-only", "rdma-core")
        tarball, = out.glob("*.orig.tar.*")
        host.run("tar", "-xf", tarball, "--strip-components=1", "-C", out)
        tarball.unlink()

    return cache.entry("rdma-core", versions().rdma_core, build)


def unpack_kernel_source(target: Path, *parts: str) -> None:
    """The guest kernel's source: these parts, or else all of it."""
    series = ".".join(versions().kernel.split(".")[:2])
    package = f"linux-source-{series}"
    host.install(["xz-utils"])
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as files:
        unpack(Path(files), package)
        host.run("tar", "-I", "xz -T0", "-C", target, "--strip-components=1",
                 "-xf", f"{files}/usr/src/{package}.tar.xz",
                 *(f"{package}/{part}" for part in parts))


def kernel_source() -> Path:
    """The parts that every test run needs of the guest kernel's source."""
    def build(out: Path) -> None:
        host.say("taking checkpatch and siw from the kernel's source")
        unpack_kernel_source(out, *KERNEL_SOURCE_PARTS)

    return cache.entry("kernel-source",
                       (versions().kernel, KERNEL_SOURCE_PARTS), build)


def proxy_settings() -> list[str]:
    """The lines of the host's apt configuration that a tree needs too."""
    return [line for line in host.run("apt-config", "dump").splitlines()
            if re.match(r"Acquire::https?::Proxy[ :]", line)]


def bootstrap(target: Path, packages: Sequence[str],
              variant: str = "apt") -> None:
    """Make a Debian tree with these packages."""
    host.install(["mmdebstrap", "debian-archive-keyring"])
    # In a mount namespace of its own, where one is to be had, mmdebstrap
    # leaves nothing mounted if it is killed.
    private = ["unshare", "--mount"]
    if not host.attempt(*private, "true")[0]:
        private = []
    host.run(
        *private, "mmdebstrap", "--mode=root", f"--variant={variant}",
        f"--include={','.join(packages)}", f"--keyring={KEYRING}",
        "--dpkgopt=force-unsafe-io", '--aptopt=Acquire::Retries "3"',
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in UNNEEDED),
        *(f"--aptopt={line}" for line in proxy_settings()),
        SUITE, target, f"deb {versions().mirror} {SUITE} main")
