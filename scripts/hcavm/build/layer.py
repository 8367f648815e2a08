# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns the changes to a disk's tree into a qcow2 layer over that disk.

debugfs makes them in a copy of the disk, as only root could mount it. So the
guest sees one ordinary ext4, and the layer keeps just the blocks that differ.
"""

import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import host
from ..errors import SetupError

KINDS = {"d": stat.S_IFDIR, "f": stat.S_IFREG, "l": stat.S_IFLNK}
# All that debugfs prints when nothing is wrong. Its status is always 0.
ROUTINE = re.compile(r"debugfs[: ].*|Allocated inode: \d+|")


class Entry(NamedTuple):
    kind: str
    mode: str
    owner: str
    group: str
    modified: str
    changed: str
    target: str


def listing(tree: Path) -> dict[str, Entry]:
    """By path, with each directory before what is in it."""
    lines = host.run(
        *host.as_root(), "find", tree, "-mindepth", "1", "-type", "d,f,l",
        "-printf", r"/%P\t%y\t%m\t%U\t%G\t%Ts\t%C@\t%l\n").splitlines()
    return {path: Entry(*fields)
            for path, *fields in (line.split("\t") for line in lines)}


def _quoted(path: str) -> str:
    return '"' + path.replace('"', '""') + '"'


def _edits(before: dict[str, Entry], after: dict[str, Entry]) -> Iterator[str]:
    """Commands of debugfs, which runs in the tree."""
    def stays(path: str) -> bool:
        return path in before and path in after and (
            before[path] == after[path]
            or before[path].kind == after[path].kind == "d")

    for path, entry in reversed(before.items()):
        if not stays(path):
            yield f"{'rmdir' if entry.kind == 'd' else 'rm'} {_quoted(path)}"
    for path, entry in after.items():
        if entry == before.get(path):
            continue
        parent, _, leaf = path.rpartition("/")
        name = _quoted(leaf)
        yield f"cd {_quoted(parent + '/')}"
        if not stays(path):
            yield {"d": f"mkdir {name}",
                   "f": f"write {_quoted('.' + path)} {name}",
                   "l": f"symlink {name} {_quoted(entry.target)}"}[entry.kind]
        for field, value in (("mode", KINDS[entry.kind] | int(entry.mode, 8)),
                             ("uid", entry.owner), ("gid", entry.group),
                             ("mtime", f"@{entry.modified}")):
            yield f"set_inode_field {_quoted('./' + leaf)} {field} {value}"


def _capabilities(tree: Path, work: Path) -> Iterator[str]:
    """As of ping. The host's Python could not read them in all of the tree."""
    host.install(["attr"])
    dump = host.run(*host.as_root(), "getfattr", "-RPhd", "-ehex", "-m",
                    "^security.capability$", ".", cwd=tree)
    for number, (path, value) in enumerate(
            re.findall(r"# file: (.*)\n.*=0x(\w+)", dump)):
        (file := work / f"capability{number}").write_bytes(
            bytes.fromhex(value))
        yield (f"ea_set -f {_quoted(str(file))} {_quoted('/' + path)} "
               "security.capability")


def make(disk: Path, tree: Path, before: dict[str, Entry],
         layer: Path) -> None:
    """The disk was made of the tree, when that had the listing `before`."""
    host.install(["e2fsprogs", "qemu-utils"])
    with tempfile.TemporaryDirectory(dir=layer.parent) as directory:
        work = Path(directory)
        (work / "edits").write_text("".join(f"{line}\n" for line in (
            *_edits(before, listing(tree)), *_capabilities(tree, work))))
        host.run("cp", "--sparse=always", disk, work / "new")
        output = host.run(*host.as_root(), "debugfs", "-w", "-f",
                          work / "edits", work / "new", cwd=tree)
        if errors := [line for line in output.splitlines()
                      if not ROUTINE.fullmatch(line)]:
            raise SetupError("\n".join(
                ["cannot put the packages on the guest's disk:", *errors[:5]]))
        # In qcow2, the gigabytes of holes are compared without being read.
        for raw, name in (disk, "old.qcow2"), (work / "new", "new.qcow2"):
            host.run("qemu-img", "convert", "-fraw", "-Oqcow2", raw,
                     work / name)
        host.run("qemu-img", "create", "-q", "-fqcow2", "-Fqcow2", "-b",
                 work / "new.qcow2", layer)
        host.run("qemu-img", "rebase", "-Fqcow2", "-b", work / "old.qcow2",
                 layer)
        host.run("qemu-img", "rebase", "-u", "-Fraw", "-b", disk, layer)
