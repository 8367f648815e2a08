# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds hca-switch for use: optimized, and without the sanitizers."""

import shutil
from pathlib import Path

from . import cache, host, unit

TARGET = "tools/hca-switch/hca-switch"
SETUP = ("-Db_sanitize=none", "-Doptimization=2", "-Ddebug=false")


def binary() -> Path:
    host.install(unit.HOST_PACKAGES)
    sources = cache.snapshot("qemu-hw", "firmware-spec/include", "tools")

    def configure(work: Path) -> None:
        host.run("meson", "setup", *SETUP, work / "build", host.CHECKOUT)

    def build(out: Path) -> None:
        with cache.workspace(cache.ROOT / "work/switch",
                             (SETUP, host.CHECKOUT), configure) as work:
            host.say("building hca-switch")
            host.ninja(work / "build", TARGET)
            shutil.copy(work / "build" / TARGET, out)

    return cache.entry("switch", (SETUP, sources), build) / Path(TARGET).name
