# SPDX-License-Identifier: GPL-2.0-or-later
"""The offloads of hca-cx4, each beside the plain path that it replaces."""

from ... import host
from ...run.options import Options
from .guests import Effort, Pair, booted
from .results import Results

SETUP = "offloads"
PAGE_KIB = 4
BATCHES_OF_A_MEBIBYTE = 200
# Each offload, its plain path, and the KiB of a message.
COMPARISONS = (("paged", "write", 1024), ("implicit", "write", 1024),
               ("signature", "write", 1024), ("device-memory", "write", 128),
               ("eager", "send", 1024), ("rendezvous", "read", 1024))


def figure(path: str, kib: int) -> tuple[str, str]:
    return SETUP, f"{path}, {kib} KiB"


def measure(effort: Effort, results: Results) -> None:
    host.say("measuring the offloads")
    runs = dict.fromkeys((path, kib) for offload, plain, kib in COMPARISONS
                         for path in (plain, offload))
    with booted(Options(models=("cx4",))) as cluster:
        for _ in range(effort.repeats):
            for path, kib in runs:
                output = Pair(
                    cluster, 'hca-offloads "$@"', path, kib // PAGE_KIB,
                    effort.of(BATCHES_OF_A_MEBIBYTE * 1024 / kib)).wait()
                results.add(*figure(path, kib), "MiB/s", float(output))
