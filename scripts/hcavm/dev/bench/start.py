# SPDX-License-Identifier: GPL-2.0-or-later
"""How long run-vm.sh takes: from a snapshot, with --cold, and for exec."""

import os
import subprocess
import tempfile
import time

from ... import host
from ...errors import SetupError
from .guests import Effort
from .results import Results

SETUP = "start"
TWO_NODES = {f"2 nodes, {model}": ("--nodes", "2", "--model", model)
             for model in ("native", "cx4")}
EIGHT_NODES = "8 nodes, native"
SHAPES = {**TWO_NODES, EIGHT_NODES: ("--nodes", "8")}
EXEC = "exec on 2 nodes"
MOST_BOOTS = 3


def _launch(*words: str) -> tuple[float, float]:
    """The seconds that it takes, and those of CPU with its QEMUs'."""
    start, before = time.perf_counter(), os.times()
    if subprocess.run([host.CHECKOUT / "scripts/run-vm.sh", *words],
                      stdin=subprocess.DEVNULL).returncode:
        raise SetupError(f"run-vm.sh {' '.join(words)} failed")
    after = os.times()
    return (time.perf_counter() - start,
            after.children_user + after.children_system
            - before.children_user - before.children_system)


def _sample(results: Results, name: str, repeats: int, *words: str) -> None:
    for _ in range(repeats):
        seconds, cpu = _launch(*words, "--", "true")
        results.add(SETUP, name, "s", seconds)
        results.add(SETUP, f"{name}, CPU time", "s", cpu)


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring the launcher's start")
    for name, shape in SHAPES.items():
        _launch(*shape, "--", "true")  # It builds, and saves the snapshot.
        _sample(results, f"{name}, warm", effort.repeats, *shape)
        _sample(results, f"{name}, cold", min(effort.repeats, MOST_BOOTS),
                *shape, "--cold")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        place = ("--run-dir", directory)
        _launch("up", *place, "--nodes", "2")
        try:
            _launch("exec", *place, "--", "true")
            _sample(results, EXEC, effort.repeats, "exec", *place)
        finally:
            _launch("down", *place)
