"""An experiment's stored trials as tables, Markdown, JSON and pictures."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from wptfast.experiments.experiment import Experiment, Results
from wptfast.experiments.store import Store
from wptfast.experiments.tables import Table

_DOTS_PER_INCH = 80


@dataclass(frozen=True)
class Outcome:
    experiment: Experiment
    results: Results
    scale: float

    @classmethod
    def read(cls, experiment: Experiment, store: Store, trials: int) -> Self:
        results = {setting: store.finished(setting, trials) for setting in experiment.settings}
        return cls(experiment, results, store.context.scale)

    @cached_property
    def tables(self) -> list[Table]:
        return list(self.experiment.tables(self.results))

    @property
    def notes(self) -> list[str]:
        """What holds for all the tables: the scale, and each thing that a trial noted about its data."""
        noted = (note for trials in self.results.values() for trial in trials for note in trial.get("notes", ()))
        scaled = [] if self.scale == 1 else [f"Run with {self.scale * 100:g}% of the paper's number of windows."]
        return [*scaled, *dict.fromkeys(noted)]

    def markdown(self) -> str:
        return "\n\n".join([*(table.markdown() for table in self.tables), *self.notes]) + "\n"

    def json(self) -> dict[str, Any]:
        return {
            "title": self.experiment.title,
            "scale": self.scale,
            "tables": [table.json() for table in self.tables],
            "notes": self.notes,
            "trials": {setting.name: len(trials) for setting, trials in self.results.items()},
        }

    def draw(self, folder: Path) -> list[Path]:
        """Writes each figure whose trials have finished."""
        figures = self.experiment.figures(self.results) if self.experiment.figures else {}
        paths = [folder / f"{name}.png" for name in figures]
        for path, figure in zip(paths, figures.values(), strict=True):
            figure.savefig(path, dpi=_DOTS_PER_INCH, metadata={"Software": None})
        return paths
