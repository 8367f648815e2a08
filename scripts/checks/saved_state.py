#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the tables of saved state to the structs that they describe.

If a field names a struct, fields must name each of its members: as saved, or
as rebuilt. A new struct can only hang from a new member, so it is found too.
No table may use a name twice, as loading would give both the first value.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "qemu-hw"
FORMAT = SOURCES / "base/snapshot.h"
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
STRUCT = re.compile(r"^(?:typedef )?struct (\w+) \{$(.*?)^\}",
                    re.DOTALL | re.MULTILINE)
DECLARED = re.compile(r"\(\*(\w+)\)[(\[]|(\w+)\s*(?:\[[^;]*\])?\s*$")
TABLE = re.compile(r"HcaStateField (\w+)\[\] = \{(.*?)\};", re.DOTALL)
MACRO = re.compile(r"#define (HCA_\w+)\((?:key, )?type, (?:member|\.\.\.)")
KEY = re.compile(r'\bHCA_\w+\(\s*"([^"]*)"')
LISTS = ("HCA_REBUILT", "HCA_BY_HOOK")

# A struct that is private to a file is known by both.
Struct = tuple[Path | None, str]


def members_of(body: str) -> set[str]:
    body = re.sub(r"union \{([^{}]*)\};", r"\1", body)
    flat = re.sub(r"\{.*?\}", "", body, flags=re.DOTALL)
    found = (DECLARED.search(part) for part in flat.split(";"))
    return {match[1] or match[2] for match in found if match}


def repeated_names(texts: dict[Path, str]) -> Iterator[str]:
    for path, text in texts.items():
        for table, body in TABLE.findall(text):
            for key, count in Counter(KEY.findall(body)).items():
                if count > 1:
                    yield (f"{path.relative_to(SOURCES.parent)}: {table} has "
                           f'{count} fields named "{key}"')


def complaints(texts: dict[Path, str]) -> Iterator[str]:
    yield from repeated_names(texts)
    macros = "|".join(MACRO.findall("".join(texts.values())))
    field = re.compile(
        rf'\b({macros})\(\s*(?:"[^"]*",\s*)?([A-Z]\w+),([\w\s,]+)')
    structs: dict[Struct, tuple[Path, set[str]]] = {
        (path if path.suffix == ".c" else None, name): (path, members_of(body))
        for path, text in texts.items() for name, body in STRUCT.findall(text)}
    named: dict[Struct, set[str]] = defaultdict(set)
    for path, text in texts.items():
        for macro, name, rest in field.findall(text):
            words = rest.replace(",", " ").split()
            struct = (path if (path, name) in structs else None, name)
            named[struct].update(words if macro in LISTS else words[:1])
    if not named:
        yield "no table of saved state was found"
    for struct, names in named.items():
        path, members = structs.get(struct, (FORMAT, set()))
        place = f"{path.relative_to(SOURCES.parent)}: {struct[1]}"
        for member in sorted(members - names):
            yield (f"{place}.{member} is neither saved nor declared as "
                   "rebuilt: see docs/development/saved-state.md")
        for member in sorted(names - members):
            yield f"{place} has no member {member}, which a table names"


def main() -> int:
    found = list(complaints({
        path: COMMENT.sub("", path.read_text())
        for path in sorted(SOURCES.rglob("*.[ch]"))}))
    print(*found, sep="\n", end="\n" * bool(found))
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
