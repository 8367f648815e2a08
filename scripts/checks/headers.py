# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads the specification's headers, which keep to a small part of C."""

import re
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
SPECIFICATION = CHECKOUT / "firmware-spec"

SCALAR_SIZES = {"u8": 1, "le16": 2, "be16": 2, "le32": 4, "be32": 4,
                "le64": 8, "be64": 8}
COMMENT = r"(?: /\* (.*) \*/)?"
DEFINE = re.compile(rf"^#define (HCA_\w+) (\w+){COMMENT}$", re.MULTILINE)
BLOCK = re.compile(r"^(enum|struct) (\w+) \{\n(.*?)^\};",
                   re.MULTILINE | re.DOTALL)
ENUMERATOR = re.compile(rf"\t(\w+) = ([^,]+),{COMMENT}")
MEMBER = re.compile(rf"\t(?:__|struct )(\w+) (\w+)(?:\[(\w*)\])?;{COMMENT}")
RULE = re.compile(r'RULE\(\w+, "([^"]+)", \\\s+"([^"]+)"\)')


@dataclass
class Constant:
    name: str
    value: str
    comment: str


@dataclass
class Member:
    name: str
    type: str
    offset: int
    size: int  # 0 for a list that ends the structure
    comment: str


@dataclass
class Headers:
    defines: dict[str, Constant] = field(default_factory=dict)
    enums: dict[str, list[Constant]] = field(default_factory=dict)
    structs: dict[str, list[Member]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    rules: dict[str, str] = field(default_factory=dict)


def _lines(pattern: re.Pattern[str], body: str) -> list[re.Match[str]]:
    matches = []
    # clang-format may wrap a long line, or its comment.
    unwrapped = re.sub(r"\n\t[\t ]+(?:\* )?", " ", body)
    for line in filter(None, unwrapped.splitlines()):
        match = pattern.fullmatch(line)
        if not match:
            raise SystemExit(f"cannot read this line of a header: {line}")
        matches.append(match)
    return matches


def _members(headers: Headers, struct: str, body: str) -> list[Member]:
    members = []
    offset = 0
    for match in _lines(MEMBER, body):
        kind, name, count, comment = match.groups()
        size = (SCALAR_SIZES | headers.sizes)[kind]
        if count is not None:
            if count in headers.defines:
                count = headers.defines[count].value
            kind, size = f"{kind}[{count}]", size * int(count or "0", 0)
        members.append(Member(name, kind, offset, size, comment or ""))
        offset += size
    # The compiler checks the stated size, so there is no hidden padding.
    if offset != headers.sizes[struct]:
        raise SystemExit(f"the fields of {struct} do not add up to its size")
    return members


def read() -> Headers:
    text = "".join(path.read_text() for path in
                   sorted(SPECIFICATION.glob("include/hca/*.h")))
    headers = Headers(
        defines={found[0]: Constant(*found) for found in DEFINE.findall(text)},
        sizes={name: int(size) for name, size in
               re.findall(r"HCA_ASSERT_SIZE\((\w+), (\d+)\)", text)},
        rules=dict(RULE.findall(text)))
    for kind, name, body in BLOCK.findall(text):
        if kind == "struct":
            headers.structs[name] = _members(headers, name, body)
        else:
            headers.enums[name] = [Constant(*match.groups(""))
                                   for match in _lines(ENUMERATOR, body)]
    return headers


def pages() -> list[Path]:
    return sorted(SPECIFICATION.glob("*.md"))
