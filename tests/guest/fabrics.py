# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of fabrics share."""

import re
import subprocess
from pathlib import Path

from harness import PORT, TIMEOUT
from hcavm import cache
from hcavm.build import debian, host_tools

TWO_SWITCHES = Path(__file__).parent / "topologies/two-switches.net"
FOUR_NODES = {"nodes": 4, "memory": 384, "topology": TWO_SWITCHES}
LEFT, RIGHT, IDLE = 10, 11, 50  # LIDs


def hca_switch(*arguments):
    return subprocess.run([host_tools.switch(), *map(str, arguments)],
                          capture_output=True, text=True, timeout=TIMEOUT)


def ibsim_examples():
    """From the package itself, as a host may leave documentation out."""
    def unpack(out):
        debian.unpack(out, "ibsim-utils")

    tree = cache.entry("ibsim-examples", "ibsim-utils", unpack)
    return sorted(tree.glob("usr/share/doc/ibsim-utils/net-examples/net*"))


def lid_of(node):
    return int(node.run(f"cat {PORT}/lid"), 16)


def fields(output):
    """From the lines of smpquery and its kin: Name:....value."""
    return dict(re.findall(r"^\s*(\w+):?\.{2,}(.*)$", output, re.MULTILINE))


def counters(node, arguments):
    return {name: int(value, 0) for name, value in
            fields(node.run(f"perfquery {arguments}")).items()}
