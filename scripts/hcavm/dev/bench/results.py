# SPDX-License-Identifier: GPL-2.0-or-later
"""The samples of one run of the benchmark."""

import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Series:
    unit: str
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """The samples' range, as a share of their median."""
        width = max(self.samples) - min(self.samples)
        return width / self.median if self.median else 0

    def __str__(self) -> str:
        digits = 0 if self.median >= 100 else 1 if self.median >= 10 else 2
        spread = f" ({self.spread:.0%})" * (len(self.samples) > 1)
        return f"{self.median:,.{digits}f} {self.unit}{spread}"


class Results(dict[tuple[str, str], Series]):
    """By set-up, such as "cx4", and by measure."""

    def add(self, setup: str, measure: str, unit: str, sample: float) -> None:
        self.setdefault((setup, measure), Series(unit)).samples.append(sample)

    def write(self, path: Path, verdicts: object) -> None:
        figures = [{"setup": setup, "measure": measure, "unit": series.unit,
                    "median": series.median, "spread": series.spread,
                    "samples": series.samples}
                   for (setup, measure), series in self.items()]
        path.write_text(json.dumps({"figures": figures, "targets": verdicts},
                                   indent=1) + "\n")
