# SPDX-License-Identifier: GPL-2.0-or-later
"""The parser of every script's command line."""

import argparse
from typing import Any


class _StoreOnce(argparse.Action):
    """argparse would let a later value replace an earlier one in silence."""

    def __call__(self, parser: argparse.ArgumentParser,
                 namespace: argparse.Namespace, values: Any,
                 option_string: str | None = None) -> None:
        if option_string and values != vars(namespace).setdefault(
                f"first {self.dest}", values):
            parser.error(f"{option_string} is given twice, with different "
                         "values: leave one out")
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _StoreOnce)
