# SPDX-License-Identifier: GPL-2.0-or-later
"""A directory of the host in the guests, and the places where it can go."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import SetupError

# Each takes an address on the PCI bus.
MAX_MOUNTS = 12
SHARE = PurePosixPath("/share")
# A mount must not hide these, nor lie in the kernel's own file systems.
NEEDED = ("/bin", "/sbin", "/lib/modules", "/lib64", "/etc/hosts", "/usr/bin",
          "/usr/sbin", "/usr/lib/modules", "/usr/lib64", "/usr/local/bin",
          "/usr/local/sbin", "/usr/local/lib/hca", "/run/hca", "/var/lib/hca")
KERNELS_OWN = ("/dev", "/proc", "/sys", "/run/hca")


@dataclass(frozen=True)
class Mount:
    directory: Path
    target: PurePosixPath
    writable: bool = True


def check(mounts: Sequence[Mount]) -> None:
    """They are sorted by target, so each follows the one that it lies in."""
    for index, mount in enumerate(mounts):
        target = mount.target
        if any(PurePosixPath(path).is_relative_to(target) for path in NEEDED
               ) or any(map(target.is_relative_to, KERNELS_OWN)):
            raise SetupError(
                f"--mount: the guest needs its own {target}: choose another "
                "path, or use --root for a whole file system")
        outer = next((each for each in reversed(mounts[:index])
                      if target.is_relative_to(each.target)), None)
        if outer and outer.target == target:
            raise SetupError(f"{target} is the place of both "
                             f"{outer.directory} and {mount.directory}: give "
                             "each --mount a path of its own")
        if outer and not (point := outer.directory / target.relative_to(
                outer.target)).is_dir() and (point.exists()
                                             or not outer.writable):
            raise SetupError(f"--mount: {target} lies in {outer.target}, so "
                             f"{point} must be a directory: make it one")
