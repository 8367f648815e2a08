# SPDX-License-Identifier: GPL-2.0-or-later
"""Keeps the tables in the specification's pages equal to its headers.

A page asks for a table with two lines, between which it is written:

    <!-- table hca_cqe -->
    <!-- end -->

It names a structure, an enumeration, several constants, or "rules". Everything
that the headers define must be in a table.
"""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

import headers
from headers import Constant, Headers

TABLE = re.compile(r"(<!-- table ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _markdown(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Leaves out the columns that are empty."""
    columns = [column for column in zip(titles, *rows) if any(column[1:])]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
             for row in zip(*columns)]
    return "\n".join([lines[0], "|" + "---|" * len(columns), *lines[1:], ""])


def _constants(title: str, constants: Iterable[Constant]) -> str:
    return _markdown((title, "Value", "Meaning"), (
        (f"`{each.name}`", re.sub(r"1(ULL)? << ", "bit ", each.value),
         each.comment)
        for each in constants))


def _table(defined: Headers, names: list[str]) -> str:
    name = names[0]
    if name == "rules":
        return _markdown(("Rule", "What the driver must do"), (
            (f"`{rule}`", text) for rule, text in defined.rules.items()))
    if name in defined.enums:
        return _constants(f"`enum {name}`", defined.enums[name])
    if name in defined.structs:
        title = f"`struct {name}`, {defined.sizes[name]} bytes"
        return _markdown(("Offset", title, "Type", "Meaning"), (
            (f"0x{each.offset:02x}", f"`{each.name}`", each.type, each.comment)
            for each in defined.structs[name]))
    return _constants("Constant", (defined.defines[each] for each in names))


def _objections(write: bool) -> Iterator[str]:
    defined = headers.read()
    known = {*defined.defines, *defined.enums, *defined.structs, "rules"}
    shown: set[str] = set()
    for page in headers.pages():
        text = page.read_text()
        named = {name for match in TABLE.finditer(text)
                 for name in match[2].split()}
        shown |= named
        if unknown := named - known:
            yield f"{page.name}: no header defines {', '.join(unknown)}"
            continue
        fresh = TABLE.sub(lambda match: match[1] + _table(
            defined, match[2].split()) + match[3], text)
        if fresh != text and write:
            page.write_text(fresh)
        elif fresh != text:
            yield (f"{page.name}: its tables differ from the headers: run "
                   "python3 scripts/checks/spec_tables.py --write")
    for name in sorted(known - shown):
        yield f"no page has a table with {name}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true",
                      help="only list what differs (the default)")
    mode.add_argument("--write", action="store_true",
                      help="bring the pages up to date")
    objections = list(_objections(parser.parse_args().write))
    for objection in objections:
        print(objection)
    return 1 if objections else 0


if __name__ == "__main__":
    sys.exit(main())
