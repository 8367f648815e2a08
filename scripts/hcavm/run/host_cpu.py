# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest sees of the host's CPU."""

import ctypes
import mmap
import os
import re
import time
from pathlib import Path

from .. import cache

FACTS = re.compile(
    r"^(?:vendor_id|cpu family|model|stepping|microcode|flags).*", re.M)
# rdtsc; shl $32, %rdx; or %rdx, %rax; ret
READ_TSC = bytes.fromhex("0f31 48c1e220 4809d0 c3")
MEASURE_SECONDS = 0.2


def identity() -> object:
    """With the kernel, which decides what KVM offers of it."""
    facts = FACTS.findall(Path("/proc/cpuinfo").read_text())
    return sorted(set(facts)), os.uname().release


def _measure_tsc_mhz() -> int:
    code = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE,
                     mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(READ_TSC)
    read = ctypes.CFUNCTYPE(ctypes.c_uint64)(
        ctypes.addressof(ctypes.c_char.from_buffer(code)))

    def both_clocks() -> tuple[int, int]:
        """From the attempt that was disturbed least."""
        attempts = [(read(), time.monotonic_ns(), read()) for _ in range(100)]
        return min(attempts, key=lambda each: each[2] - each[0])[:2]

    ticks, nanoseconds = both_clocks()
    time.sleep(MEASURE_SECONDS)
    later_ticks, later = both_clocks()
    return round(1000 * (later_ticks - ticks) / (later - nanoseconds))


def tsc_mhz() -> int:
    """Linux tells nobody. It is measured once for each boot of the host."""
    def measure(out: Path) -> None:
        (out / "mhz").write_text(str(_measure_tsc_mhz()))

    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return int((cache.entry("tsc", boot, measure) / "mhz").read_text())
