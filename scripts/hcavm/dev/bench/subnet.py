# SPDX-License-Identifier: GPL-2.0-or-later
"""How the switch and opensm fare with large fat trees."""

import time
from pathlib import Path

from ... import host
from ...run.options import Options
from ...run.switch import Switch
from ..topologies import fat_tree_file
from .guests import Effort, Pair, booted
from .results import Results

SETUP = "subnet"
ADAPTERS = (648, 6480)
START = "switch's start"
SWEEP = "opensm's first sweep"
SERVING = "switch's CPU in that sweep"
OPENSM = """
opensm --once --log_file /tmp/opensm.log >/dev/null
grep -q 'SUBNET UP' /tmp/opensm.log
"""


def _cpu_seconds(switch: Switch) -> float:
    assert switch.process
    times = Path(f"/proc/{switch.process.pid}/schedstat").read_text()
    return int(times.split()[0]) / 1e9


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring large subnets")
    for adapters in ADAPTERS:
        with fat_tree_file(adapters) as topology, booted(Options(
                topology=topology, sm=False, cold=True,
                memory=4096)) as cluster:
            started = _cpu_seconds(cluster.switches[0])
            begun = time.perf_counter()
            Pair(cluster, OPENSM).wait()
            for name, seconds in (
                    (START, started), (SWEEP, time.perf_counter() - begun),
                    (SERVING, _cpu_seconds(cluster.switches[0]) - started)):
                results.add(SETUP, f"{name}/{adapters}", "s", seconds)
