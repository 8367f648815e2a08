# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds hca-switch or hca-limits: optimized, and without the sanitizers."""

import shutil
from pathlib import Path

from . import cache, host, unit
from .errors import SetupError

SETUP = ("-Db_sanitize=none", "-Doptimization=2", "-Ddebug=false")


def _sources() -> cache.Snapshot:
    return (cache.snapshot("qemu-hw", "firmware-spec/include", "tools")
            | cache.snapshot_of_files("meson.build"))


def binary(name: str = "hca-switch") -> Path:
    if host.INSTALLED:
        return host.PREBUILT / name
    target = f"tools/{name}/{name}"
    host.install(unit.HOST_PACKAGES)
    sources = _sources()

    def configure(work: Path) -> None:
        host.run("meson", "setup", *SETUP, work / "build", host.CHECKOUT)

    def build(out: Path) -> None:
        with cache.workspace(cache.ROOT / "work/switch",
                             (SETUP, host.CHECKOUT), configure) as work:
            host.say(f"building {name}")
            host.ninja(work / "build", target)
            if _sources() != sources:
                raise SetupError(f"the source of {name} changed while it was "
                                 "built: run this again")
            shutil.copy(work / "build" / target, out)

    return cache.entry(name, (SETUP, sources), build) / name
