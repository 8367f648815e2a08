# SPDX-License-Identifier: GPL-2.0-or-later
"""What the commands find around them: root, mounts and environment.

All of it is set up on a node that runs, so none is part of a snapshot.
"""

from pathlib import Path

from ..build import user_root
from ..build.kernel import Kernel
from ..build.qemu import escape
from .options import Options
from .share import Exports


class Workplace:
    def __init__(self, options: Options, kernel: Kernel | None,
                 includes: list[Path]) -> None:
        self._options = options
        self._exports = Exports(options, kernel, includes)
        self._root_disk = (user_root.disk(options.root) if options.root
                           and not options.root.is_dir() else None)

    def qemu_arguments(self, run: Path) -> list[str]:
        words = self._exports.qemu_arguments(run)
        if self._root_disk:
            words += ["-drive", "if=none,id=user-root,format=raw,readonly=on,"
                      f"file={escape(self._root_disk)}", "-device",
                      "virtio-blk-pci,drive=user-root,serial=hca-user-root"]
        return words

    def early_steps(self) -> list[str]:
        """Before the snapshot. They follow from QEMU's command line alone."""
        return ["mount_modules"] * bool(self._exports.directories)

    def steps(self) -> list[str]:
        """Those of scripts/guest/hca-setup."""
        options = self._options
        steps = ["core_dumps"] * bool(options.core_dumps)
        if options.root:
            steps.append(f"root={'disk' if self._root_disk else 'directory'}")
        for tag, mount in options.tagged_mounts.items():
            # QEMU does not migrate a guest that has one of them mounted.
            how = "copy" if options.migrate_every else "live"
            access = "rw" if mount.writable else "ro"
            steps.append(f"mount={tag}:{how}:{access}:{mount.target}")
        return steps + [f"env={name}={value}"
                        for name, value in options.env.items()]

    def copies(self) -> list[str]:
        """The mounts to write back, for scripts/guest/write_back.py."""
        return [f"{tag}:{mount.target}"
                for tag, mount in self._options.tagged_mounts.items()
                if mount.writable and self._options.migrate_every]
