# SPDX-License-Identifier: GPL-2.0-or-later
"""Gives a host without KVM one, inside a guest whose CPU emulates AMD's SVM.

The guest runs the host's own Python and QEMU, from read-only exports.
"""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import host
from ..build.qemu import escape

RUN_VM = host.CHECKOUT / "scripts/run-vm.sh"
# Where the command finds the directory that it shares with the host.
SHARE = Path("/share")
CPU = "EPYC,+svm,+npt"
# An exit takes about a millisecond, so timer ticks alone would fill the CPUs.
# A guest that takes its TSC for one of 20 GHz has a slower clock, and so have
# its own guests and the tests' timeouts. Its APIC timer keeps the true rate,
# and must be periodic: as a one-shot it would fire early, again and again.
SLOW_CLOCK = "tsc_early_khz=20000000 highres=off nohz=off"
EXPORTS = (Path("/usr"), Path("/var/lib/dpkg"), host.CACHE)
# These are copied: the launcher reads each file, and 9p is slow to open one.
SOURCES = ("firmware-spec", "guest-driver", "meson.build", "qemu-hw",
           "scripts", "tests/guest", "tools")


def command(inner: Sequence[str], directory: Path, share: Path) -> list[str]:
    """Runs `inner` in `directory`. Logs that it keeps come to share/tmp."""
    shutil.copy(host.CHECKOUT / "scripts/guest/nest", share)
    host.run("tar", "-cf", share / "checkout.tar",
             *(host.CHECKOUT / name for name in SOURCES))
    qemu = ["-cpu", CPU]
    for number, path in enumerate(EXPORTS, 1):
        qemu += ["-virtfs", f"local,id=host{number},mount_tag=host{number},"
                 "security_model=none,readonly=on,multidevs=remap,"
                 f"path={escape(path)}"]
    return list(map(str, [
        RUN_VM, "--accel", "tcg", "--cpus", 2, "--memory", "4G", "--no-sm",
        "--append", SLOW_CLOCK,
        "--share", share, "--qemu-args", shlex.join(qemu), "--",
        "sh", SHARE / "nest", *EXPORTS, "--",
        "env", f"--chdir={directory}", f"HCA_CACHE={host.CACHE}", *inner]))
