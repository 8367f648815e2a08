# SPDX-License-Identifier: GPL-2.0-or-later
"""What the launcher's command lines have in common."""

import argparse
import re
from typing import NoReturn

from .. import host
from ..command_line import Parser
from ..errors import SetupError

PROGRAM = "hca-run" if host.INSTALLED else "run-vm.sh"


class UsageParser(Parser):
    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message} (see --help)")


def expect(valid: object, text: str, wanted: str) -> None:
    if not valid:
        raise argparse.ArgumentTypeError(f"'{text}' is not {wanted}")


def seconds(text: str) -> float:
    expect(re.fullmatch(r"\d{1,9}(\.\d+)?", text) and float(text), text,
           "a positive number of seconds")
    return float(text)
