# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds UCX's own tests of its InfiniBand transports, from Debian's source.

They are linked to Debian's libraries, so they judge the UCX that users have.
"""

import re
import shutil
from pathlib import Path

from .. import cache, host
from ..build import debian

TREE_PACKAGES = ("g++", "make", "libibverbs-dev", "librdmacm-dev",
                 "libucx-dev", "ucx-utils")
MAKEFILE = host.CHECKOUT / "scripts/guest/ucx-gtest.mk"


def _prepare(work: Path) -> None:
    host.say(f"making a Debian {debian.SUITE} tree to build in, with: "
             + " ".join(TREE_PACKAGES))
    root = work / "root"
    debian.bootstrap_tools(root, TREE_PACKAGES)
    debian.unpack_patched_source(root / "ucx", "ucx")
    # The tests reach into UCX's structures, whose layouts depend on how the
    # libraries were configured. Only the tests of GPUs are left out.
    settings = re.findall(r"^#define (?!HAVE_ROCM).*\n",
                          host.run_in(root, "ucx_info", "-b", with_proc=True),
                          re.MULTILINE)
    (root / "ucx/config.h").write_text("#pragma once\n" + "".join(settings))


def binary() -> Path:
    makefile = MAKEFILE.read_bytes()

    def build(out: Path) -> None:
        with cache.workspace(cache.ROOT / "work/ucx-gtest", TREE_PACKAGES,
                             _prepare) as work:
            host.say("building UCX's tests, which takes some minutes")
            tests = work / "root/ucx/test/gtest"
            cache.sync({"Makefile": makefile}, tests)
            host.run_in(work / "root", "make", "-sk", host.JOBS, "-C",
                        "/ucx/test/gtest")
            shutil.copy(tests / "ucx-gtest", out)

    return cache.entry("ucx-gtest", makefile, build) / "ucx-gtest"
