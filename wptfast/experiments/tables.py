"""Tables that hold our figures beside the published ones."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

NOT_RUN = "not run"
BRACKETS = "Published figures are in brackets."


@dataclass(frozen=True)
class Cell:
    """Shown as "ours ± deviation (published)". Where `ours` is None, `absent` stands in its place."""

    ours: float | None
    published: float | None = None
    deviation: float | None = None
    format: str = ".2f"
    absent: str = NOT_RUN

    def __str__(self) -> str:
        text = self.absent if self.ours is None else f"{self.ours:{self.format}}"
        if self.deviation is not None:
            text += f" ± {self.deviation:{self.format}}"
        return text if self.published is None else f"{text} ({self.published:{self.format}})"

    def json(self) -> dict[str, float | None]:
        return {"ours": self.ours, "published": self.published, "deviation": self.deviation}


@dataclass(frozen=True)
class Table:
    """The first column names the rows. A row holds cells, strings and counts."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = ()

    def markdown(self) -> str:
        rule = ["---", *["--:"] * (len(self.headings) - 1)]
        lines = [f"| {' | '.join(map(str, row))} |" for row in (self.headings, rule, *self.rows)]
        return "\n\n".join([f"**{self.title}**", "\n".join(lines), *self.notes])

    def json(self) -> dict[str, Any]:
        rows = [[cell.json() if isinstance(cell, Cell) else cell for cell in row] for row in self.rows]
        return {"title": self.title, "headings": self.headings, "rows": rows, "notes": self.notes}


def percent(
    fractions: Iterable[float], published: float | None = None, *, spread: bool = False, format: str = ".2f"
) -> Cell:
    """The mean of `fractions` in percent and, with `spread`, their sample standard deviation."""
    return mean((100 * fraction for fraction in fractions), published, spread=spread, format=format)


def mean(values: Iterable[float], published: float | None = None, *, spread: bool = False, format: str = ".2f") -> Cell:
    found = list(values)
    deviation = statistics.stdev(found) if spread and len(found) > 1 else None
    return Cell(statistics.fmean(found) if found else None, published, deviation, format)
