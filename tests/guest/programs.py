# SPDX-License-Identifier: GPL-2.0-or-later
"""Running test programs on UCX, and judging what they left behind."""

import re
from collections import Counter
from contextlib import contextmanager

UCX_COMPLAINT = re.compile(r"UCX +(WARN|ERROR|FATAL).*")


def install(nodes, program):
    """Put a program of the host on the guests' path."""
    path = f"/usr/local/bin/{program.name}"
    for node in nodes:
        if node.attempt(f"test -x {path}").status:
            node.upload(program, path)
            node.run(f"chmod +x {path}")


def _counters(node):
    return Counter({row["counter"]: row["value"]
                    for row in node.show("counters")
                    if row.get("function") == "pf"})


@contextmanager
def counting(node):
    """Afterwards it holds what the device's own counters have gained."""
    before, gained = _counters(node), Counter()
    yield gained
    gained.update(_counters(node) - before)
