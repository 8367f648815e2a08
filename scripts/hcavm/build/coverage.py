# SPDX-License-Identifier: GPL-2.0-or-later
"""Adds up which lines of qemu-hw/ have run, in programs built by clang."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import host

PACKAGES = ("clang", "libclang-rt-dev", "llvm")
FLAGS = "-fprofile-instr-generate -fcoverage-mapping"


class Coverage:
    def __init__(self) -> None:
        # Whether it ran, by directory, and then by file and line.
        self._lines: dict[str, dict[tuple[str, str], bool]] = {}

    def add(self, programs: Sequence[Path], profiles: Sequence[Path]) -> None:
        with tempfile.NamedTemporaryFile() as merged:
            host.run("llvm-profdata", "merge", "-o", merged.name, *profiles)
            records = host.run(
                "llvm-cov", "export", "-format=lcov",
                f"-instr-profile={merged.name}", programs[0],
                *(f"-object={path}" for path in programs[1:])).split("SF:")
        for record in records:
            if source := re.match(r".*/qemu-hw/((\w+)/.*)", record):
                for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)", record):
                    for part in (source[2], "total"):
                        lines = self._lines.setdefault(part, {})
                        place = source[1], line
                        lines[place] = lines.get(place) or count != "0"

    def print(self) -> None:
        for part in sorted(self._lines, key=lambda x: (x == "total", x)):
            lines = self._lines[part].values()
            print(f"{part:8} {sum(lines) / len(lines):6.1%} of "
                  f"{len(lines)} lines")
