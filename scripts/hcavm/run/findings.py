# SPDX-License-Identifier: GPL-2.0-or-later
"""What fails a run whose commands have succeeded, and the logs that tell."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A guest can make the lines of its log as long as it likes.
MAX_LINE = 1024


@dataclass(frozen=True)
class Finding:
    node: str
    kind: str
    text: str
    process: str = ""

    def __str__(self) -> str:
        place = ", ".join(filter(None, (self.node, self.process)))
        return "".join(letter if letter.isprintable() else "?"
                       for letter in f"{place}: {self.kind}: {self.text}")


class GrowingLog:
    def __init__(self, path: Path, start: int = 0) -> None:
        self._path = path
        self._read_up_to = start

    def new_lines(self) -> Iterator[str]:
        with self._path.open("rb") as file:
            file.seek(self._read_up_to)
            end = self._path.stat().st_size
            while file.tell() < end:
                yield file.readline(MAX_LINE).decode(errors="replace").rstrip()
            self._read_up_to = file.tell()
