# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns the archive of --root into a read-only disk.

The archive is not trusted, so none of its files is ever made on the host.
"""

from pathlib import Path

from .. import cache, host
from ..errors import SetupError

# An emulated CPU would be slow to undo any other compression.
CONVERT = ('exec setpriv --no-new-privs tar2sqfs --quiet --no-skip '
           '--compressor lz4 "$1" <"$0"')


def disk(archive: Path) -> Path:
    def build(out: Path) -> None:
        host.install(["squashfs-tools-ng"])
        host.say(f"making a disk of {archive}")
        made, complaint = host.attempt("sh", "-c", CONVERT, archive,
                                       out / "disk")
        if not made:
            raise SetupError(
                f"--root {archive} is neither a directory nor a sound tar "
                f"archive: {' '.join(complaint.splitlines()[-2:])}")
        names = host.run("rdsquashfs", "--list", "/", out / "disk").split()
        if not names:
            raise SetupError(f"--root {archive} holds no files")
        if {"manifest.json", "oci-layout"} & set(names) and "usr" not in names:
            raise SetupError(
                f"--root {archive} holds an image's layers, not a file "
                "system: make it with 'docker export', not 'docker save'")

    file = archive.stat()
    inputs = (archive, file.st_ino, file.st_size, file.st_ctime_ns, CONVERT)
    return cache.entry("user-root", inputs, build) / "disk"
