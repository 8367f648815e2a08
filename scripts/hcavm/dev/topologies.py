# SPDX-License-Identifier: GPL-2.0-or-later
"""Topologies for tests and benchmarks, in ibsim's format."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def fat_tree(adapters: int) -> str:
    """Of 36-port switches: two levels up to 648 adapters, then three."""
    lines = []
    pods = adapters // 324
    for number in range(adapters):
        lines += [f'Hca 1 "host{number}"',
                  f'[1] "leaf{number // 18}"[{number % 18 + 1}]']
    for leaf in range(adapters // 18):
        pod, place = divmod(leaf, 18) if pods > 2 else (0, leaf)
        lines.append(f'Switch 36 "leaf{leaf}"')
        lines += [f'[{19 + up}] "spine{pod}-{up}"[{place + 1}]'
                  for up in range(18)]
    for pod in range(pods if pods > 2 else 1):
        for spine in range(18):
            lines.append(f'Switch 36 "spine{pod}-{spine}"')
            lines += [f'[{19 + up}] "core{spine}-{up}"[{pod + 1}]'
                      for up in range(18 if pods > 2 else 0)]
    lines += [f'Switch 36 "core{core // 18}-{core % 18}"'
              for core in range(324 if pods > 2 else 0)]
    return "\n".join(lines) + "\n"


@contextmanager
def fat_tree_file(adapters: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "fat-tree.net")
        path.write_text(fat_tree(adapters))
        yield path
