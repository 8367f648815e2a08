# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/bench.sh."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ... import host
from ...command_line import Parser
from ...errors import EXIT_SETUP, SetupError
from . import (features, mpi, offloads, plot, protocols, scale, speed, start,
               subnet, targets, threads)
from .guests import Effort
from .results import Results

OTHER_PARTS = {part.SETUP: part.measure for part in (
    features, offloads, protocols, mpi, subnet, scale, threads, start)}
PARTS = (*speed.SETUPS, *OTHER_PARTS)
BY_LINK = {"infiniband": ("native", "rxe"), "iwarp": ("iwarp", "siw")}


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _report(results: Results, output: Path | None) -> bool:
    """Returns whether every target is met."""
    verdicts = list(targets.judge(results))
    _print_table([("SET-UP", "MEASURE", "MEDIAN (SPREAD)"), *(
        (*key, str(series)) for key, series in results.items())])
    print()
    _print_table([("FIGURE", "DIVIDED BY", "IS", "TARGET", ""), *(
        (verdict.figure, verdict.compared_with or "", f"{verdict.value:.4g}",
         f"{'>=' if verdict.at_least else '<='} {verdict.bound:g}",
         "met" if verdict.met else "MISSED") for verdict in verdicts)])
    if output:
        results.write(output / "results.json", list(map(asdict, verdicts)))
        plot.draw(results, output)
    return all(verdict.met for verdict in verdicts)


def _parse() -> argparse.Namespace:
    parser = Parser(
        prog="bench.sh", allow_abbrev=False,
        description="Runs perftest between two guests on each set-up, "
        "measures the host's own limits, and holds the figures to their "
        "targets. It needs two idle cores, and 8 GiB of memory.",
        epilog="The exit status is 1 if a target is missed, and "
        f"{EXIT_SETUP} if a measurement fails.")
    add = parser.add_argument
    add("--only", choices=PARTS, action="append", default=[], metavar="PART",
        help=f"measure only this (repeatable): {', '.join(PARTS)}")
    add("--link", choices=BY_LINK,
        help="measure only this link, and the kernel's software for it")
    add("--repeats", type=int, default=5, metavar="N",
        help="runs of each measure (default 5)")
    add("--scale", type=float, default=1, metavar="FACTOR",
        help="multiplies the length of each run (default 1)")
    add("--output", type=Path, metavar="DIR",
        help="write results.json, bandwidth.svg and latency.svg there")
    given = parser.parse_args()
    if given.repeats < 1 or not 0 < given.scale <= 100:
        parser.error("--repeats must be at least 1, and --scale above 0 and "
                     "at most 100")
    if given.output and not given.output.is_dir():
        parser.error(f"--output {given.output}: name a directory that exists")
    return given


def main() -> int:
    given = _parse()
    effort = Effort(given.repeats, given.scale, sweeps=bool(given.output))
    results = Results()
    parts = dict.fromkeys([*given.only, *BY_LINK.get(given.link, ())] or PARTS)
    try:
        if setups := [part for part in parts if part in speed.SETUPS]:
            speed.measure(setups, effort, results)
        for part in parts:
            if part in OTHER_PARTS:
                OTHER_PARTS[part](effort, results)
        return 0 if _report(results, given.output) else 1
    except SetupError as error:
        # What came before it may have taken half an hour to measure.
        _report(results, given.output)
        host.say(str(error))
        return EXIT_SETUP
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
