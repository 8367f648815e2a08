# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/add-to-qemu.sh."""

import platform
import shutil
import sys
from pathlib import Path

from .. import cache, host
from ..command_line import Parser
from ..errors import SetupError
from . import qemu


def _add(tree: Path, lwip: Path | None) -> None:
    if not (tree / "qemu-options.hx").exists():
        raise SetupError(f"{tree} is not QEMU's source: name the directory "
                         "that holds its configure")
    if lwip and not (lwip / "src/core/tcp.c").exists():
        raise SetupError(f"--lwip {lwip} is not lwIP's source: name the "
                         "directory that holds its src/")
    if not lwip and not (platform.freedesktop_os_release()["ID"] == "debian"
                         and shutil.which("dpkg-source")):
        raise SetupError("only Debian with dpkg-dev can fetch lwIP: give "
                         "--lwip the source of lwIP 2.2")
    sources = qemu.device_sources(lwip and lwip / "src") | qemu.qtest_sources()
    for file in qemu.patches_for((tree / "VERSION").read_text()):
        patch = ("patch", "-p1", "--force", "--no-backup-if-mismatch",
                 "-i", str(file))
        if not host.attempt(*patch, "--reverse", "--dry-run", cwd=tree)[0]:
            host.run(*patch, "--dry-run", cwd=tree)
            host.run(*patch, cwd=tree)
    cache.sync(sources, tree, *qemu.OUR_DIRECTORIES)


def main() -> int:
    parser = Parser(
        prog="add-to-qemu.sh", allow_abbrev=False,
        description="Adds the device to a QEMU source tree, or brings it up "
        "to date there. Then configure and build QEMU as usual; it needs "
        "ISA-L (libisal) as well.")
    parser.add_argument("tree", type=Path, metavar="TREE")
    parser.add_argument("--lwip", type=Path, metavar="DIR",
                        help="the source of lwIP 2.2 (default: Debian's)")
    given = parser.parse_args()
    try:
        _add(given.tree, given.lwip)
    except (SetupError, OSError) as error:
        host.say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
