#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks that relative links in Markdown files lead to a file and a heading.

So must each page of the manual that a comment, message or test names.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

CHECKOUT = Path(__file__).resolve().parents[2]
# Not the whole checkout, which may also hold builds and users' own files.
DIRECTORIES = (".ci", "docs", "examples", "firmware-spec", "guest-driver",
               "packaging", "qemu-hw", "scripts", "tests", "tools")
CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)")
NAMED_PAGE = re.compile(r"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?")


def blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Keeps the line ends, so that line numbers stay right."""
    return pattern.sub(lambda match: "\n" * match[0].count("\n"), text)


@cache
def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them, which numbers the repeats of a heading."""
    titles = HEADING.findall(blank_out(CODE_BLOCK, page.read_text()))
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
                     for title in titles)
    return {f"{name}-{repeat}" if repeat else name
            for name, count in counts.items() for repeat in range(count)}


def is_broken(link: str, source: Path, base: Path) -> bool:
    url = urlsplit(link)
    if url.scheme:
        return False
    target = base / unquote(url.path) if url.path else source
    if url.fragment and target.suffix == ".md" and target.exists():
        return url.fragment not in anchors_of(target)
    return not target.exists()


def complaints(source: Path) -> Iterator[str]:
    text = source.read_text(errors="replace")
    if source.suffix == ".md":
        text = blank_out(CODE_SPAN, blank_out(CODE_BLOCK, text))
        pattern, group, base = LINK, 1, source.parent
    else:
        pattern, group, base = NAMED_PAGE, 0, CHECKOUT
    for match in pattern.finditer(text):
        if is_broken(match[group], source, base):
            line = text.count("\n", 0, match.start()) + 1
            yield (f"{source.relative_to(CHECKOUT)}:{line}: {match[group]} "
                   "leads nowhere")


def main() -> int:
    paths = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("meson*"),
             *(path for name in DIRECTORIES
               for path in (CHECKOUT / name).rglob("*"))]
    found = [complaint for path in sorted(paths)
             if path.is_file() and path.suffix != ".pyc"
             for complaint in complaints(path)]
    print(*found, sep="\n", end="\n" * bool(found))
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
