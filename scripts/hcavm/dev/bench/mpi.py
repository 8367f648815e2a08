# SPDX-License-Identifier: GPL-2.0-or-later
"""Open MPI on its default settings, on two nodes and on four."""

import re
from pathlib import PurePosixPath

from ... import host
from ...run.mounts import Mount
from ...run.options import Options
from .. import middleware
from .guests import Effort, Pair, booted
from .results import Results

SETUP = "mpi"
NODES = (2, 4)
SECONDS = 0.1
PLACE = PurePosixPath("/opt/job")
JOB = """
[ "$HCA_NODE" = "$HCA_NODES" ] || exit 0
mpirun --host "$(seq -s, -f node%g "$HCA_NODES")" "$@"
"""


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring MPI")
    program = middleware.program("openmpi")
    for nodes in NODES:
        with booted(Options(
                nodes=nodes, packages=("openmpi-bin",),
                mounts=[Mount(program.parent, PLACE, False)])) as cluster:
            for _ in range(effort.repeats):
                output = Pair(cluster, JOB, PLACE / program.name,
                              SECONDS * effort.scale).wait()
                for name, size, time in re.findall(r"(?m)^(\S+) (\d+) (\S+)$",
                                                   output):
                    results.add(SETUP, f"{name}, {size} B, {nodes} nodes",
                                "us", float(time))
