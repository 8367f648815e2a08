# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: write_back.py note|write NODE TAG:PATH...

The node has a copy of each of these directories of the host, at PATH.
"note" lists the copies. "write" gives the host what has changed in them since,
and never replaces what the host or another node has changed meanwhile.
"""

import errno
import filecmp
import itertools
import os
import pickle
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import NamedTuple

# That of --root.
ROOT = Path("/run/hca/root")
WORK = Path("/var/lib/hca/write-back")
HOST = WORK / "host"
KINDS = (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK)


class Version(NamedTuple):
    kind: int
    # What a copy has in common with its original. It keeps only whole seconds.
    content: object
    # What else shows that the copy has been touched.
    change: int


Listing = dict[PurePath, Version]


def version_of(path: Path) -> Version | None:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    kind = stat.S_IFMT(status.st_mode)
    if kind == stat.S_IFDIR:
        return Version(kind, None, status.st_mode)
    return Version(kind, os.readlink(path) if kind == stat.S_IFLNK
                   else (status.st_size, int(status.st_mtime)),
                   status.st_ctime_ns)


def listing_of(copy: Path) -> Listing:
    paths = (Path(top, name) for top, directories, files in os.walk(copy)
             for name in directories + files)
    return {path.relative_to(copy): version for path in paths
            if (version := version_of(path)) and version.kind in KINDS}


def is_alike(one: Version | None, other: Version | None) -> bool:
    return (one and one[:2]) == (other and other[:2])


class Merge:
    """Of one copy into the host's directory, which is mounted at HOST."""

    def __init__(self, copy: Path, shown_as: str, before: Listing,
                 node: str) -> None:
        self._suffix = f".{node}"
        self._copy = copy
        self._shown_as = shown_as
        self._before = before
        self._directories = {PurePath(): HOST}
        self.failed = False

    def attempt(self, step: Callable[[PurePath], None],
                name: PurePath) -> None:
        try:
            step(name)
        except OSError as error:
            print(f"{self._shown_as}/{name}: {error.strerror}")
            # A live mount would have refused that as well.
            self.failed |= error.errno != errno.EROFS

    def remove(self, name: PurePath) -> None:
        path = HOST / name
        if (os.path.realpath(path.parent) != str(path.parent)
                or not path.parent.is_dir()
                or not is_alike(version_of(path), self._before[name])):
            return
        if self._before[name].kind != stat.S_IFDIR:
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()

    def write(self, name: PurePath) -> None:
        source = self._copy / name
        if source.is_dir() and not source.is_symlink():
            shutil.copymode(source, self._directory(name))
            return
        path = self._directory(name.parent) / name.name
        theirs = version_of(path)
        if theirs and not is_alike(theirs, self._before.get(name)):
            if (is_alike(theirs, version_of(source)) if source.is_symlink()
                    else theirs.kind == stat.S_IFREG
                    and filecmp.cmp(source, path, shallow=False)):
                return
            path = self._beside(name, path)
        elif theirs and theirs.kind == stat.S_IFDIR:
            path = self._beside(name, path)
        draft = path.with_name(f".hca-draft{self._suffix}")
        try:
            shutil.copy2(source, draft, follow_symlinks=False)
            draft.replace(path)
        finally:
            if os.path.lexists(draft):
                draft.unlink()

    def _directory(self, name: PurePath) -> Path:
        if name not in self._directories:
            path = self._directory(name.parent) / name.name
            theirs = version_of(path)
            if not theirs or theirs.kind != stat.S_IFDIR:
                path = self._beside(name, path) if theirs else path
                path.mkdir()
            self._directories[name] = path
        return self._directories[name]

    def _beside(self, name: PurePath, path: Path) -> Path:
        others = (path.with_name(path.name + self._suffix * count)
                  for count in itertools.count(1))
        free = next(other for other in others if not os.path.lexists(other))
        print(f"{self._shown_as}/{name} was also changed elsewhere: this "
              f"node's is in {free.name}")
        return free


def write_back(node: str, tag: str, copy: Path, shown_as: str) -> bool:
    before: Listing = pickle.loads((WORK / tag).read_bytes())
    now = listing_of(copy)
    removed = [name for name, version in before.items()
               if name not in now or now[name].kind != version.kind]
    changed = [name for name in now if now[name] != before.get(name)]
    if not removed and not changed:
        return True
    if subprocess.call(["mount", "-t", "9p", "-o", "trans=virtio,msize=512000",
                        tag, HOST]):
        return False
    merge = Merge(copy, shown_as, before, node)
    for name in sorted(removed, reverse=True):
        merge.attempt(merge.remove, name)
    for name in sorted(changed):
        merge.attempt(merge.write, name)
    return not subprocess.call(["umount", HOST]) and not merge.failed


def main(action: str, node: str, *mounts: str) -> int:
    HOST.mkdir(parents=True, exist_ok=True)
    failures = 0
    for tag, _, path in (mount.partition(":") for mount in mounts):
        copy = (ROOT if ROOT.exists() else Path("/")) / "var/lib/hca" / tag
        if action == "note":
            (WORK / tag).write_bytes(pickle.dumps(listing_of(copy)))
        else:
            failures += not write_back(node, tag, copy, path)
    return bool(failures)


if __name__ == "__main__":
    sys.stdout = open(sys.stdout.fileno(), "w", 1, errors="backslashreplace")
    sys.exit(main(*sys.argv[1:]))
