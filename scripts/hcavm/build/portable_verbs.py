# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds libibverbs and the provider for a root file system of the user's.

A provider works only with the libibverbs that it was built with, so the two go
there together. The guest's own pair needs a newer C library than many have.
"""

import shutil
from pathlib import Path

from .. import cache, host
from . import debian, guest_software

HOME = "usr/local/lib/hca/verbs"
BUILD = "/rdma-core/portable"
LIBRARIES = ("libibverbs.so.1", guest_software.PROVIDER)
# With the C23 forms of strtol() and scanf() they would need glibc 2.38.
BEFORE_C23 = b"""\
#define _GNU_SOURCE
#include <features.h>
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C23_STRTOL 0
"""


def libraries() -> Path:
    sources = guest_software.provider_sources()

    def build(out: Path) -> None:
        with guest_software.tree() as root:
            host.say("building libibverbs and the provider for --root")
            guest_software.make_provider(root, sources)
            cache.sync({"rdma-core/before-c23.h": BEFORE_C23}, root)
            host.run_in(
                root, "cmake", "-GNinja", "-S/rdma-core/src", f"-B{BUILD}",
                "-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-DNO_PYVERBS=1",
                "-DNO_MAN_PAGES=1", "-DENABLE_VALGRIND=0",
                "-DCMAKE_SKIP_RPATH=1", f"-DCMAKE_INSTALL_SYSCONFDIR=/{HOME}",
                "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -DNDEBUG "
                "-include /rdma-core/before-c23.h")
            host.run_in(root, "ninja", "--quiet", "-C", BUILD,
                        f"lib/{guest_software.PROVIDER}")
            cache.sync({"libibverbs.d/hca.driver":
                        f"driver /{HOME}/libhca\n".encode()}, out / HOME)
            for name in LIBRARIES:
                shutil.copy(f"{root}{BUILD}/lib/{name}", out / HOME)

    inputs = (debian.versions().rdma_core, Path(__file__).read_bytes(),
              sources)
    return cache.entry("portable-verbs", inputs, build)
