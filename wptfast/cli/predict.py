"""`wptfast predict`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tyro

from wptfast import data
from wptfast.bearing import Machine
from wptfast.cli import evidence
from wptfast.cli.tables import print_csv, print_table
from wptfast.errors import InputError
from wptfast.runs import Prediction, Run, load
from wptfast.runs.envelope_prediction import EnvelopePrediction

Results = dict[Path, Prediction | str]
"""A prediction for each file, or the reason why there is none."""

_SUMMARY = ("label", "unfamiliar", "confidence", "agreement", "distance")


@dataclass(frozen=True)
class Predict:
    """Diagnose recordings. The exit status is 1 if any of them could not be read."""

    run: tyro.conf.Positional[Path]
    """The run folder, or envelope for the wpt-envelope that comes with wptfast."""
    files: tyro.conf.Positional[tuple[Path, ...]]
    """Recordings, or folders of them."""
    channel: tuple[str, ...] = ()
    """The channels to read, by name or zero-based index. By default, those named for training."""
    sample_rate: float | None = None
    """In Hz, for recordings that do not state theirs."""
    windows: bool = False
    """Also give each window's result."""
    json: bool = False
    """Print JSON: a list with one object for each file."""
    csv: bool = False
    """Print CSV: a row for each file or, with --windows, for each window."""
    plot: Path | None = None
    """wpt-envelope: draw one recording's envelope spectra in this .png, .svg or .pdf file."""
    machine: tyro.conf.OmitArgPrefixes[Machine] = field(default_factory=Machine)

    def execute(self) -> None:
        if not self.files:
            raise InputError("name at least one recording, or a folder of them, after the run and before the flags")
        if self.json and self.csv:
            raise InputError("--json and --csv exclude each other")
        run = load(self.run)
        if self.plot:
            evidence.check_picture(self.plot, run, self.files)
        results = dict(self._predict_each(run))
        predictions = {path: result for path, result in results.items() if isinstance(result, Prediction)}
        if self.json:
            print(json.dumps([_record(path, result, self.windows) for path, result in results.items()], indent=2))
        elif self.csv:
            _print_csv(predictions, run.config.classes, self.windows)
        elif predictions:
            _print_verdicts(predictions, self.windows)
        for prediction in predictions.values():
            if self.plot and isinstance(prediction, EnvelopePrediction):
                evidence.save_picture(self.plot, prediction)
        if errors := [result for result in results.values() if isinstance(result, str)]:
            sys.stdout.flush()
            sys.exit("\n".join(f"error: {error}" for error in errors))

    def _predict_each(self, run: Run) -> Iterator[tuple[Path, Prediction | str]]:
        machine, channel = asdict(self.machine), self.channel or None
        for named in self.files:
            paths = data.find_recordings(named) if named.is_dir() else [named]
            if not paths:
                yield named, f"{named} holds no recordings"
            for path in paths:
                try:
                    yield path, run.predict_file(path, channel=channel, sample_rate=self.sample_rate, **machine)
                except (InputError, OSError) as error:
                    yield path, str(error)


def _window_records(prediction: Prediction) -> list[dict[str, Any]]:
    columns = {
        "start": prediction.window_starts.tolist(),
        "label": prediction.window_labels,
        "unfamiliar": prediction.window_unfamiliar.tolist(),
        "distance": prediction.window_distances.tolist(),
        "probabilities": [
            dict(zip(prediction.classes, row, strict=True)) for row in prediction.window_probabilities.tolist()
        ],
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _record(path: Path, result: Prediction | str, windows: bool) -> dict[str, Any]:
    if isinstance(result, str):
        return {"file": str(path), "error": result}
    record = {"file": str(path)} | {name: getattr(result, name) for name in (*_SUMMARY, "probabilities")}
    return record | result.details() | ({"windows": _window_records(result)} if windows else {})


def _print_csv(predictions: dict[Path, Prediction], classes: tuple[str, ...], windows: bool) -> None:
    columns = ("start", "label", "unfamiliar", "distance") if windows else _SUMMARY
    rows = (
        [str(path), *(record[name] for name in columns), *record["probabilities"].values()]
        for path, prediction in predictions.items()
        for record in (_window_records(prediction) if windows else [_record(path, prediction, False)])
    )
    print_csv(["file", *columns, *(f"p({name})" for name in classes)], rows)


def _print_verdicts(predictions: dict[Path, Prediction], windows: bool) -> None:
    for path, prediction in predictions.items() if windows else ():
        print(path)
        for record in _window_records(prediction):
            confidence = record["probabilities"][record["label"]]
            print(f"{record['start']:10.3f} s  {confidence:6.1%}  {_verdict(record['label'], record['unfamiliar'])}")
        print()
    explained = {path: result for path, result in predictions.items() if isinstance(result, EnvelopePrediction)}
    for path, diagnosis in explained.items():
        evidence.print_diagnosis(path, diagnosis)
    if not explained:
        _print_summary(predictions)


def _print_summary(predictions: dict[Path, Prediction]) -> None:
    rows = [
        [
            str(path),
            (_verdict(result.label, result.unfamiliar), "bold red" if result.unfamiliar else "bold"),
            f"{result.confidence:.1%}",
            f"{result.agreement:.1%} of {len(result.window_starts):,}",
            f"{result.window_unfamiliar.mean():.0%}",
        ]
        for path, result in predictions.items()
    ]
    print_table(["recording", "verdict", "confidence", "windows agreeing", "unfamiliar"], rows, text_columns=2)
    if any(result.unfamiliar for result in predictions.values()):
        print(
            "\nUNFAMILIAR: unlike anything that the model was trained on, so do not trust the class beside it.\n"
            "The cause may be another machine, speed or mounting, a failed sensor, or a fault it has never seen."
        )


def _verdict(label: str, unfamiliar: bool) -> str:
    return f"UNFAMILIAR (nearest: {label})" if unfamiliar else label
