# SPDX-License-Identifier: GPL-2.0-or-later
"""What the adapter is held to."""

from collections.abc import Iterator
from dataclasses import dataclass

from . import start, threads
from .results import Results
from .scale import MEBIBYTES, OBJECTS, SETUP
from .speed import LATENCY, LATENCY_99, RATE, READ, WRITE

Key = tuple[str, str]
# "No slower" and "linear", on a machine whose runs differ by that much.
NOISE = 1.25
LINEAR = 2
FEW_MILLISECONDS = 5


@dataclass(frozen=True)
class Target:
    figure: Key
    at_least: bool
    bound: float
    times: Key | None = None
    """The figure that the bound is a multiple of, if it is one."""


@dataclass(frozen=True)
class Verdict:
    figure: str
    compared_with: str | None
    value: float
    at_least: bool
    bound: float
    met: bool


def _at_least(figure: Key, bound: float, times: Key | None = None) -> Target:
    return Target(figure, True, bound, times)


def _at_most(figure: Key, bound: float, times: Key | None = None) -> Target:
    return Target(figure, False, bound, times)


def _of_speed() -> Iterator[Target]:
    for measure in (WRITE, READ):
        yield _at_least(("native", measure), 0.2, ("host", "memcpy"))
        yield _at_least(("native", measure), 200, ("rxe", measure))
    yield _at_most(("native", LATENCY), 3, ("host", "wake-up"))
    yield _at_most(("native", LATENCY), 1 / 25, ("rxe", LATENCY))
    yield _at_most(("native", LATENCY_99), 5, ("native", LATENCY))
    yield _at_least(("native", RATE), 80, ("rxe", RATE))
    for setup in ("switch", "roce", "vfs", "cx4"):
        for measure in (WRITE, READ):
            yield _at_least((setup, measure), 0.5, ("native", measure))
        yield _at_most((setup, LATENCY), 2, ("native", LATENCY))
    for measure in (WRITE, READ):
        yield _at_least(("strict", measure), 0.25, ("native", measure))
    yield _at_least(("iwarp", WRITE), 5, ("siw", WRITE))


def _of_scale() -> Iterator[Target]:
    yield _at_least((SETUP, "many active QPs"), 0.7, (SETUP, "one active QP"))
    yield _at_least((SETUP, "least share of the greatest"), 100 / NOISE)
    yield _at_most((SETUP, "memory of an idle QP"), 2048)
    yield _at_most((SETUP, "latency, among idle QPs"), NOISE,
                   (SETUP, "latency, alone"))
    yield _at_least((SETUP, "rate, among idle QPs"), 1 / NOISE,
                    (SETUP, "rate, alone"))
    for kind, (few, many) in (("qps", OBJECTS), ("regions", OBJECTS),
                              ("mebibytes", MEBIBYTES)):
        yield _at_most((SETUP, f"{kind}/{many}"), LINEAR,
                       (SETUP, f"{kind}/{few}"))
    for waiter in ("send", "monitor"):
        yield _at_most((SETUP, f"{waiter} behind 1 GiB, 99th percentile"),
                       FEW_MILLISECONDS)
    yield _at_most((SETUP, "idle adapter"), 1)
    yield _at_most((SETUP, "idle switch"), 1)


def _of_start() -> Iterator[Target]:
    for shape in start.SHAPES:
        yield _at_most((start.SETUP, f"{shape}, warm"),
                       1 / 5 if shape in start.TWO_NODES else 1 / 10,
                       (start.SETUP, f"{shape}, cold"))
    for shape in start.TWO_NODES:
        yield _at_most((start.SETUP, f"{shape}, cold"), 20)
    yield _at_most((start.SETUP, start.EXEC), 0.2)


def _of_threads() -> Iterator[Target]:
    for model in threads.MODELS:
        yield _at_most((threads.SETUP, f"{threads.BIG_LOCK}, {model}"), 50)
        yield _at_least((threads.SETUP, f"{threads.EARLY}, {model}"), 95)


def judge(results: Results) -> Iterator[Verdict]:
    """Those targets whose figures were measured."""
    for target in (*_of_speed(), *_of_scale(), *_of_threads(), *_of_start()):
        times = target.times
        if target.figure not in results or times and times not in results:
            continue
        value = results[target.figure].median / (
            results[times].median if times else 1)
        yield Verdict(
            ": ".join(target.figure), ": ".join(times) if times else None,
            value, target.at_least, target.bound,
            value >= target.bound if target.at_least
            else value <= target.bound)
