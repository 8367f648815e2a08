# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/format.sh."""

import argparse
import sys
from pathlib import Path

from .. import host
from ..errors import SetupError
from . import linters


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="format.sh", description="Formats C files as lint wants them.")
    parser.add_argument("paths", nargs="*", metavar="PATH", type=Path,
                        help="files or directories (default: the checkout)")
    wanted = [path.resolve() for path in parser.parse_args().paths]
    chosen = [path for path in linters.files(".c", ".h") if not wanted
              or any(map((host.CHECKOUT / path).is_relative_to, wanted))]
    if not chosen:
        parser.error("none of the project's C files is there")
    try:
        host.run(*linters.command("clang-format"), "-i", *chosen,
                 cwd=host.CHECKOUT)
    except SetupError as error:
        host.say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
