# SPDX-License-Identifier: GPL-2.0-or-later
"""Draws bandwidth and latency against message size, with gnuplot."""

import tempfile
from pathlib import Path

from ... import host
from .results import Results
from .speed import SETUPS, SIZES

TITLES = {"bandwidth": "ib_write_bw, MiB/s",
          "latency": "ib_send_lat, median in µs"}
SCRIPT = """
set encoding utf8
set terminal svg size 640,380 background "white" font "sans,12" noenhanced
set output "{measure}.svg"
set title "{title}"
set logscale xy
set grid
set key top left
set xtics ({ticks})
set xlabel "message size"
set xrange [{least}:{most}]
set format y "%g"
plot {lines}
"""


def _size_name(size: int) -> str:
    shift = min(size.bit_length() // 10, 2)
    return f"{size >> 10 * shift} {('B', 'KiB', 'MiB')[shift]}"


def draw(results: Results, directory: Path) -> None:
    setups = [name for name in SETUPS
              if (name, f"latency/{SIZES[0]}") in results]
    for measure, title in TITLES.items() if setups else ():
        host.install(["gnuplot-nox"])
        script = SCRIPT.format(
            measure=measure, title=title, least=SIZES[0], most=SIZES[-1],
            ticks=", ".join(f'"{_size_name(size)}" {size}' for size in SIZES),
            lines=", ".join(f'"-" with linespoints lw 2 title "{name}"'
                            for name in setups))
        for name in setups:
            script += "".join(
                f"{size} {results[name, f'{measure}/{size}'].median}\n"
                for size in SIZES) + "e\n"
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.write(script)
            file.flush()
            host.run("gnuplot", file.name, cwd=directory)
