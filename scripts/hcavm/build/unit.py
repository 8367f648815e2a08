# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the adapter library on its own, with its unit tests."""

from pathlib import Path

from .. import cache, host

HOST_PACKAGES = ("gcc", "libc6-dev", "meson", "ninja-build", "pkgconf",
                 "libglib2.0-dev", "zlib1g-dev", "libisal-dev")


def build() -> Path:
    """This checkout's Meson build directory, brought up to date."""
    def configure(out: Path) -> None:
        host.run("meson", "setup", out / "build", host.CHECKOUT)

    host.install(HOST_PACKAGES)
    path = cache.ROOT / "unit" / f"unit-{cache.digest(host.CHECKOUT)}"
    with cache.workspace(path, host.CHECKOUT, configure):
        path.touch()
        host.ninja(path / "build")
    with cache.lock("unit"):
        cache.prune(path.parent)
    return path / "build"
