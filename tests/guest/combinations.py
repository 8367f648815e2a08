# SPDX-License-Identifier: GPL-2.0-or-later
"""The table of the launcher's options in combination, made from their values.

A new option is one more factor. Where it cannot go with another, that is one
more refusal.
"""

import itertools
from collections import namedtuple

FACTORS = {
    "model": ("native", "cx4", "rxe", "siw", "cx4,native", "rxe,native",
              "siw,native"),
    "link": ("infiniband", "roce", "iwarp", "infiniband,roce"),
    "fabric": ("cable", "switch", "three", "topology"),
    **dict.fromkeys(("vfs", "iommu", "migration", "capture", "faults",
                     "user_net"), (False, True)),
}
SPEAKS = {"rxe": "roce", "siw": "iwarp"}


class Row(namedtuple("Row", FACTORS)):
    def __str__(self):
        return "-".join(name if value is True else value
                        for name, value in self._asdict().items() if value)

    @property
    def models(self):
        names = self.model.split(",")
        return names + names[-1:] * (2 + (self.fabric == "three") - len(names))

    @property
    def soft(self):
        return next((name for name in self.models if name in SPEAKS), None)

    @property
    def has_adapter(self):
        return self.model not in SPEAKS

    @property
    def switched(self):
        return self.fabric != "cable" and not self.soft

    def pairs(self):
        """Of the values that are on."""
        return set(itertools.combinations(
            [item for item in self._asdict().items() if item[1]], 2))

    def arguments(self, directory):
        flags = {"switch": ["--switch"],
                 "topology": ["--topology", directory / "fabric.net"],
                 "vfs": ["--vfs", 1], "iommu": ["--iommu"],
                 "migration": ["--migrate-every", 2],
                 "capture": ["--capture", directory / "wire.pcap"],
                 "faults": ["--faults", directory / "some.faults"],
                 "user_net": ["--user-net", "restrict=on"]}
        chosen = [self.fabric, *(name for name in FACTORS
                                 if getattr(self, name) is True)]
        return list(map(str, [
            "--nodes", len(self.models), "--model", ",".join(self.models),
            "--link", self.link,
            *(word for name in chosen for word in flags.get(name, ()))]))


# The reason that the launcher gives, and the rows that deserve it.
REFUSALS = {
    "has one port, which speaks":
        lambda row: row.soft and row.link != SPEAKS[row.soft],
    "has no effect on --model":
        lambda row: row.soft and (
            row.fabric in ("switch", "topology") or row.user_net
            or not row.has_adapter and (row.vfs or row.capture or row.faults)),
    "--model cx4 has one port":
        lambda row: "cx4" in row.models and ("," in row.link or row.user_net),
    "--model cx4 has no iWARP":
        lambda row: "cx4" in row.models and row.link == "iwarp",
    "--model cx4 has VFs only on InfiniBand":
        lambda row: "cx4" in row.models and row.link == "roce" and row.vfs,
    "--user-net takes the adapter's second port":
        lambda row: row.user_net and (
            "," in row.link or row.fabric == "topology"),
    "--topology is for InfiniBand":
        lambda row: row.fabric == "topology" and row.link != "infiniband",
    "--capture cannot join several switches":
        lambda row: row.capture and row.switched and "," in row.link,
    "--migrate-every would restart the adapter's capture":
        lambda row: row.migration and row.capture and not row.switched,
    "--migrate-every cannot move an adapter that has an iWARP connection":
        lambda row: row.migration and row.has_adapter and row.link == "iwarp",
}
ROWS = list(itertools.starmap(Row, itertools.product(*FACTORS.values())))


def reasons(row):
    return [reason for reason, applies in REFUSALS.items() if applies(row)]


def covering_rows(rows, besides=()):
    """Few rows that between them have every pair that any good one has."""
    good = {row: row.pairs() for row in rows if not reasons(row)}
    missing = set().union(*good.values()).difference(*map(Row.pairs, besides))
    chosen = []
    while missing:
        chosen.append(max(good, key=lambda row: len(good[row] & missing)))
        missing -= good[chosen[-1]]
    return chosen


# Mixed models, and a switch between only two nodes, are left to --full.
USUAL_ROWS = covering_rows(row for row in ROWS
                           if "," not in row.model and row.fabric != "switch")
FURTHER_ROWS = covering_rows(ROWS, besides=USUAL_ROWS)
