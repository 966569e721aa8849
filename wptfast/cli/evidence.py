"""wpt-envelope's diagnosis, as `wptfast predict` shows it."""

from collections.abc import Sequence
from pathlib import Path

from wptfast.cli.tables import print_table
from wptfast.errors import InputError
from wptfast.models import envelope
from wptfast.runs import Run
from wptfast.runs.envelope_prediction import EnvelopePrediction

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def print_diagnosis(path: Path, prediction: EnvelopePrediction) -> None:
    windows, dead = len(prediction.window_starts), int(prediction.window_unfamiliar.sum())
    verdict = " and ".join(prediction.faults) or prediction.label
    if prediction.unfamiliar:
        print(f"{path}: UNFAMILIAR: the signal is constant, as from a dead sensor, in {dead:,} of {windows:,} windows.")
    else:
        left_out = f"; {dead:,} with a dead sensor are left out" if dead else ""
        print(f"{path}: {verdict} ({prediction.agreement:.0%} of {windows:,} windows agree{left_out})")
    if dead < windows:
        print_table(["fault", "score", "band", "lines, and their height over the noise"], _rows(prediction), 4)
    print(*prediction.cautions, "", sep="\n")


def _rows(prediction: EnvelopePrediction) -> list[list[tuple[str, str]]]:
    rows = []
    for fault, evidence in prediction.evidence.items():
        lines = (
            f"{'cage' if line.part == 'cage' else ''} {line.harmonic}× {line.found_hz:.1f} Hz {line.height_db:.0f} dB"
            for line in evidence.lines
        )
        cells = [fault, f"{prediction.scores[fault]:.2f}", evidence.band(), ", ".join(map(str.strip, lines))]
        rows.append([(cell, "bold" if fault in prediction.faults else "dim") for cell in cells])
    return rows


def check_picture(path: Path, run: Run, recordings: Sequence[Path]) -> None:
    if run.config.model.name != envelope.NAME or len(recordings) > 1 or recordings[0].is_dir():
        raise InputError(f"--plot draws the evidence of {envelope.NAME} for one recording")
    if path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"the name of the picture must end in {', '.join(_PICTURE_SUFFIXES)}: {path}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def save_picture(path: Path, prediction: EnvelopePrediction) -> None:
    from wptfast.evaluation.evidence_figure import evidence_figure
    from wptfast.evaluation.figures import report_style

    panels = {f"{fault}, score {score:.2f}": prediction.evidence[fault] for fault, score in prediction.scores.items()}
    with report_style():
        evidence_figure(panels).savefig(path, dpi=130)
