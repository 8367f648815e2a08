# SPDX-License-Identifier: GPL-2.0-or-later
"""A node's own layer over a cached disk.

QEMU's snapshot=on would hide it from the QEMU that the node migrates to.
"""

import os
import struct
from pathlib import Path

LOG_CLUSTER = 16
CLUSTER = 1 << LOG_CLUSTER
ENTRY = 8
# The clusters of an empty qcow2 image.
HEADER, REFCOUNT_TABLE, REFCOUNT_BLOCK, TOP_TABLE, CLUSTERS = range(5)
VERSION_2_HEADER = struct.Struct(">4sIQIIQIIQQIIQ")
NAME_OFFSET = 512


def create(path: Path, base: Path) -> None:
    """Write a qcow2 image in which all is as in the raw image `base`."""
    size = base.stat().st_size
    name = os.fsencode(base)
    header = VERSION_2_HEADER.pack(
        b"QFI\xfb", 2, NAME_OFFSET, len(name), LOG_CLUSTER, size, 0,
        size // (CLUSTER // ENTRY * CLUSTER) + 1, TOP_TABLE * CLUSTER,
        REFCOUNT_TABLE * CLUSTER, 1, 0, 0)
    path.unlink(missing_ok=True)
    with path.open("wb") as image:
        for offset, data in (
                (HEADER, header), (NAME_OFFSET, name),
                (REFCOUNT_TABLE * CLUSTER,
                 struct.pack(">Q", REFCOUNT_BLOCK * CLUSTER)),
                (REFCOUNT_BLOCK * CLUSTER, struct.pack(">H", 1) * CLUSTERS)):
            image.seek(offset)
            image.write(data)
        image.truncate(CLUSTERS * CLUSTER)
