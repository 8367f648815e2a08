# SPDX-License-Identifier: GPL-2.0-or-later
"""The rules for which part of qemu-hw/ may include which."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from . import linters

# Each layer may include itself and those before it.
LAYERS = ("base", "wire", "tcp", "link", "mad", "core", "model", "control",
          "frontend")
LAYOUT_USERS = ("model", "control", "frontend")
QEMU_DIRECTORIES = ("qemu", "hw", "qapi", "qom", "qobject", "exec", "system",
                    "migration", "chardev", "io", "trace", "monitor")


def named_in(text: str) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*(["<][^">]+)', text, re.MULTILINE)


def _objection(path: Path, include: str) -> str | None:
    layer, name = path.parts[1], include[1:]
    if name.startswith(".."):
        name = os.path.relpath(path.parent / name, "qemu-hw")
    target = name.partition("/")[0]
    if target in LAYERS:
        if LAYERS.index(target) > LAYERS.index(layer):
            return f"{layer} lies below {target}; call up through a table"
    elif target == "hca":
        if layer not in LAYOUT_USERS:
            return "only a host interface may know the guest's layouts"
    elif layer != "frontend" and (
            target in QEMU_DIRECTORIES or include[0] == '"'
            and path.with_name(Path(name).name) not in linters.files(".h")):
        return "only a front end may include QEMU's headers"
    return None


def objections() -> Iterator[str]:
    for path in linters.files(".c", ".h", under="qemu-hw"):
        if path.parts[1] not in LAYERS:
            yield f"{path}: {path.parts[1]} is not among the layers"
            continue
        for include in named_in(linters.read(path)):
            if reason := _objection(path, include):
                yield f"{path}: includes {include[1:]}: {reason}"
