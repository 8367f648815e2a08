# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's directories in the guests, and what must not change there."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from .. import host
from ..build import qemu
from ..build.kernel import Kernel
from ..errors import SetupError
from . import run_directory
from .options import Options

# The parts of the checkout that the host runs or builds. The tests run the
# commands in the manual and at the top of the examples.
SOURCES = (".ci", ".clang-format", ".clang-tidy", ".git", "README.md", "docs",
           "firmware-spec", "guest-driver", "meson.build", "meson.options",
           "meson_options.txt", "packaging", "prebuilt", "qemu-hw", "scripts",
           "tests", "tools")
EXAMPLES = "examples/*.sh"
SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys",
          "/var/lib/dpkg",
          *(f"{prefix}/{name}" for prefix in ("/usr", "/usr/local") for name in
            ("bin", "include", "lib", "lib64", "libexec", "sbin", "share")))
# Unlike those, it may hold a writable share, as in /dev/shm.
DEVICES = Path("/dev")
# Regular expressions. QEMU looks for its firmware in the working directory
# first, and hca-switch drafts a drawing beside it.
RESERVED = (re.escape(run_directory.MANIFEST), r"\.hca-[0-9a-f]{16}",
            *(re.escape(Path(file).name) for file in qemu.FIRMWARE))
MAX_LINKS = 40  # As the kernel's.


def _is_within(path: Path, directory: Path) -> bool:
    return directory.is_dir() and any(
        each.exists() and each.samefile(directory)
        for each in (path, *path.parents))


def _steps(path: Path) -> Iterator[Path]:
    """The real place of each name that opening the path would look up."""
    here, ahead, followed = Path("/"), list(path.absolute().parts), 0
    while ahead and followed < MAX_LINKS:
        step = Path(os.path.normpath(here / ahead.pop(0)))
        yield step
        if os.path.islink(step):
            followed += 1
            ahead[:0] = step.readlink().parts
        else:
            here = step


def _the_way_to(path: Path) -> Iterator[Path]:
    """What to protect, so that the path goes on leading where it does."""
    steps = list(_steps(path))
    for step, following in zip(steps, [*steps[1:], None]):
        if os.path.islink(step):
            yield step
        elif os.path.isdir(step) and not (following
                                          and following.parent == step):
            # The guard keeps all directories above a file in their places.
            yield step / run_directory.MANIFEST


def _first_missing(path: Path) -> Path | None:
    """A guest that made this could go on to make the whole path."""
    return next((step for step in _steps(path) if not os.path.lexists(step)),
                None)


def resolve(option: str, path: Path, shares: Sequence[Path],
            written: bool) -> Path:
    """The real path. A link in a share may be an earlier guest's work."""
    real = Path(os.path.realpath(path))
    for link in filter(os.path.islink, _steps(path)):
        if any(_is_within(link.parent, share)
               and (written or not _is_within(real, share))
               for share in shares):
            raise SetupError(
                f"{option} {path}: {link} is a symbolic link in the share, "
                "where a guest may have put it: remove it, or name the real "
                "path")
    return real


def _trusted(options: Options, kernel: Kernel | None) -> list[Path]:
    """What the host runs, reads or writes, in this run or the next."""
    named = [host.CACHE_AS_NAMED, *(host.CHECKOUT / name for name in SOURCES),
             *host.CHECKOUT.glob(EXAMPLES), *map(Path, SYSTEM),
             options.capture, options.draw, options.faults, options.topology,
             options.kernel, options.image, *options.adapter_files()]
    if host.BUNDLED:
        # Its Python may be that of a virtual environment in the share.
        python = Path(sys.executable)
        named += [host.CHECKOUT.parents[1] / "bin", python, python.parent,
                  python.parent.parent / "pyvenv.cfg",
                  Path(os.__file__).parents[1]]
    if kernel and kernel.headers:
        named += [kernel.modules, kernel.headers, kernel.headers / "source"]
    return list(filter(None, named))


class _Guard:
    """What the guests cannot change in a directory that they can write."""

    def __init__(self, options: Options, trusted: list[Path]) -> None:
        self._real = [Path(os.path.realpath(path)) for path in trusted]
        missing = filter(None, map(_first_missing, trusted))
        self._read_only = dict.fromkeys([*self._real, DEVICES, *missing, *(
            step for path in (*trusted, *options.paths_as_typed)
            for step in _the_way_to(path) if step.parent not in self._real)])
        self._kept = [*filter(None, [options.root]), *(
            mount.directory for mount in options.mounts if not mount.writable)]

    def holder(self, directory: Path) -> Path | None:
        """What the host relies on, and the whole directory lies in."""
        return next((path for path in self._real
                     if _is_within(directory, path)), None)

    def device(self, tag: str, directory: Path, run: Path) -> str:
        """That of frontend/qemu/share/."""
        paths = (*self._read_only, run / run_directory.MANIFEST, *(
            path for path in self._kept if not _is_within(directory, path)))
        properties = {
            "fsdev": tag,
            "read-only": ":".join(quote(os.fsencode(path)) for path in paths),
            "reserved": "|".join(RESERVED),
            "marker": run_directory.MANIFEST,
            "marked": run_directory.NAMES.pattern}
        return ",".join(["hca-share-guard", *(
            f"{name}={qemu.escape(text)}"
            for name, text in properties.items())])


class Exports:
    """Each has a 9p device and a guard. QEMU keeps some wholly read-only."""

    def __init__(self, options: Options, kernel: Kernel | None,
                 includes: list[Path]) -> None:
        self.directories = {tag: mount.directory for tag, mount
                            in options.tagged_mounts.items()}
        # By tag, with what the user calls each.
        writable = {tag: str(mount.target) for tag, mount
                    in options.tagged_mounts.items() if mount.writable}
        if options.root and options.root.is_dir():
            self.directories["root"] = options.root
        if options.core_dumps:
            self.directories["cores"] = options.core_dumps
            writable["cores"] = "--core-dumps"
        self._writable: set[str] = set()
        self._guard: _Guard | None = None
        if not self.directories:
            return
        for path in includes:
            resolve("--topology: include", path, options.writable_directories,
                    written=False)
        if options.stock_qemu:
            self._do_without_guard(writable)
            return
        self._guard = _Guard(options, _trusted(options, kernel) + includes)
        for tag, name in writable.items():
            if not (holder := self._guard.holder(self.directories[tag])):
                self._writable.add(tag)
            elif tag == "cores":
                raise SetupError(f"{name}: the host relies on what is in "
                                 f"{holder}: choose another directory")
            else:
                host.say(f"{name} is read-only, as the host relies on what is "
                         f"in {holder}: share another directory to write")

    def _do_without_guard(self, writable: dict[str, str]) -> None:
        mounted = re.findall(r"(?m)^\S+ (\S+) proc ",
                             Path("/proc/self/mounts").read_text())
        for path in mounted:
            proc = Path(re.sub(r"\\(\d{3})",
                               lambda code: chr(int(code[1], 8)), path))
            for directory in self.directories.values():
                if _is_within(proc, directory) or _is_within(directory, proc):
                    raise SetupError(
                        f"--stock-qemu cannot hide {proc} from the guests: "
                        f"give them another directory than {directory}")
        for name in writable.values():
            host.say(f"{name} is read-only, as stock QEMU cannot guard the "
                     "host against what guests write")

    def qemu_arguments(self, run: Path) -> list[str]:
        words = []
        for tag, directory in self.directories.items():
            words += ["-fsdev",
                      f"local,id={tag},security_model=none,multidevs=remap,"
                      + "readonly=on," * (tag not in self._writable)
                      + f"path={qemu.escape(directory)}"]
            if self._guard:
                words += ["-device", self._guard.device(tag, directory, run)]
            words += ["-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]
        return words
