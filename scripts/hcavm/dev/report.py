# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs checks side by side, and counts how they ended."""

import os
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from ..errors import SetupError

Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Selection:
    """Which tests to run."""
    full: bool
    name_part: str

    def includes(self, name: str) -> bool:
        return self.name_part in name


# Returns how it ended, and the reason if it did not pass.
Check = Callable[[], tuple[Outcome, str]]


class Report:
    def __init__(self) -> None:
        self.counts: Counter[Outcome] = Counter()
        self.failures: list[str] = []

    def add(self, name: str, outcome: Outcome, reason: str = "") -> None:
        self.counts[outcome] += 1
        if outcome == "failed":
            self.failures.append(name)
        if reason:
            print(f"{outcome.upper()} {name}")
            print(textwrap.indent(reason.rstrip(), "    "), flush=True)

    def run(self, checks: Iterable[tuple[str, Check]]) -> None:
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            for name, job in [(name, pool.submit(check))
                              for name, check in checks]:
                try:
                    self.add(name, *job.result())
                except SetupError as error:
                    self.add(name, "failed", str(error))
        finally:
            pool.shutdown(cancel_futures=True)


def summary(counts: Counter[Outcome]) -> str:
    return (f"{counts['passed']} passed, {counts['failed']} failed, "
            f"{counts['skipped']} skipped")
