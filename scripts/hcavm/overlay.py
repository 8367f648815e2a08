# SPDX-License-Identifier: GPL-2.0-or-later
"""A node's own layer over a cached disk.

QEMU's snapshot=on would hide it from the QEMU that the node migrates to. The
file has no name, so it is gone with the run, however that ends.
"""

import os
import struct
import tempfile
from pathlib import Path

LOG_CLUSTER = 16
CLUSTER = 1 << LOG_CLUSTER
ENTRY = 8
# The clusters of an empty qcow2 image.
HEADER, REFCOUNT_TABLE, REFCOUNT_BLOCK, TOP_TABLE, CLUSTERS = range(5)
VERSION_2_HEADER = struct.Struct(">4sIQIIQIIQQIIQ")
NAME_OFFSET = 512


class Overlay:
    def __init__(self, base: Path, directory: Path | None) -> None:
        self._base = base
        self._file = tempfile.TemporaryFile(dir=directory)
        # QEMU inherits the descriptor, and opens this path.
        self.descriptor = self._file.fileno()
        self.path = f"/proc/self/fd/{self.descriptor}"

    def reset(self) -> None:
        """Make it a qcow2 image in which all is as in the raw base."""
        size = self._base.stat().st_size
        name = os.fsencode(self._base)
        header = VERSION_2_HEADER.pack(
            b"QFI\xfb", 2, NAME_OFFSET, len(name), LOG_CLUSTER, size, 0,
            size // (CLUSTER // ENTRY * CLUSTER) + 1, TOP_TABLE * CLUSTER,
            REFCOUNT_TABLE * CLUSTER, 1, 0, 0)
        self._file.truncate(0)
        self._file.truncate(CLUSTERS * CLUSTER)
        for offset, data in (
                (HEADER, header), (NAME_OFFSET, name),
                (REFCOUNT_TABLE * CLUSTER,
                 struct.pack(">Q", REFCOUNT_BLOCK * CLUSTER)),
                (REFCOUNT_BLOCK * CLUSTER, struct.pack(">H", 1) * CLUSTERS)):
            os.pwrite(self.descriptor, data, offset)

    def close(self) -> None:
        self._file.close()
