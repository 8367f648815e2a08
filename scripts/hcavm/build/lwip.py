# SPDX-License-Identifier: GPL-2.0-or-later
"""The source of lwIP, whose TCP is compiled into the adapter library."""

import shutil
from pathlib import Path

from .. import cache
from . import debian

WORKSPACE = cache.ROOT / "work/lwip"
DIRECTORIES = ("core", "include/lwip", "include/netif")


def source() -> Path:
    """Its place never changes, so Meson's build directories may keep it."""
    def prepare(work: Path) -> None:
        debian.unpack_patched_source(work / "package", "lwip")
        # Written anew, so that they are newer than any object file.
        cache.sync(cache.snapshot(*DIRECTORIES, base=work / "package/src"),
                   work)
        shutil.rmtree(work / "package")

    with cache.workspace(WORKSPACE, (debian.versions(), DIRECTORIES),
                         prepare) as work:
        return work


def snapshot(under: str, other: Path | None = None) -> cache.Snapshot:
    """Debian's, or what is in the src/ of another copy."""
    return cache.snapshot(*DIRECTORIES, base=other or source(), under=under)
