# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the test programs that need UCX or MPI.

Only their tests ask for them, so other guests do without those libraries.
"""

import shutil
from pathlib import Path

from .. import cache, host
from ..build import debian, guest_software

SOURCES = "tests/guest/middleware"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
# Each library's packages, its headers, its programs' source, and its files.
KINDS = {
    "ucx": (("libucx-dev", "libucx0"), "usr/include", "ucx",
            ("libucp.so", "libuct.so", "libucs.so")),
    "openmpi": (("libopenmpi-dev", "libopenmpi40"),
                f"{LIBRARIES}/openmpi/include", "mpi", ("libmpi.so.40",)),
    "mpich": (("libmpich-dev", "libmpich12"), f"{LIBRARIES}/mpich/include",
              "mpi", ("libmpich.so.12",)),
}


def _unpacked(kind: str) -> Path:
    """Installing them would bring compilers and the runtimes of GPUs."""
    packages = KINDS[kind][0]
    return cache.entry(f"{kind}-files", packages,
                       lambda out: debian.unpack(out, *packages))


def headers(kind: str) -> Path:
    return _unpacked(kind) / KINDS[kind][1]


def program(kind: str) -> Path:
    _, _, directory, libraries = KINDS[kind]
    name = f"hca-{kind}"
    sources = cache.snapshot(f"{SOURCES}/{directory}", "tests/guest/common")

    def build(out: Path) -> None:
        with guest_software.tree() as root:
            host.say(f"building {name}")
            work = cache.empty_directory(root / "middleware")
            cache.sync(sources, work)
            shutil.copytree(headers(kind), work / "include")
            for library in libraries:
                shutil.copy(_unpacked(kind) / LIBRARIES / library, work)
            host.run_in(root, "sh", "-c", f"""cd /middleware &&
                gcc -std=gnu11 -D_GNU_SOURCE= -O2 -Wall -Wextra -Werror \\
                    -Wno-unused-parameter -isystem include -o {name} \\
                    {SOURCES}/*/*.c tests/guest/common/util.c \\
                    tests/guest/common/pattern.c {' '.join(libraries)} \\
                    -Wl,--allow-shlib-undefined""")
            shutil.copy(work / name, out)

    return cache.entry(name, (Path(__file__).read_bytes(), sources),
                       build) / name
