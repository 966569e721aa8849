"""The paper's tables and figures."""

import statistics
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from wptfast.experiments.experiment import Experiment, Measurements, Results, Setting
from wptfast.experiments.tables import BRACKETS, NOT_RUN, Cell, Table, mean, percent
from wptfast.experiments.xiong import published
from wptfast.experiments.xiong.settings import CASE_ONE, CASE_TWO, FILTERS, HEADLINE, NETWORKS, Case

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRIALS = 10
_SIMULATED = "Simulated spindle. These figures say nothing about the paper's, whose recordings are private."

Rows = Mapping[str, Setting]


def _column(trials: Sequence[Measurements], key: str) -> list[Any]:
    return [trial[key] for trial in trials if key in trial]


def _notes(case: Case) -> list[str]:
    return [BRACKETS if case is CASE_ONE else _SIMULATED]


def _published(case: Case, table: Mapping[str, Any]) -> Mapping[str, Any]:
    return table if case is CASE_ONE else {}


def _headline_rows(case: Case) -> Rows:
    return {
        "A, the paper's protocol": case.wpt_cnn(HEADLINE, "A"),
        "A, the same on standardised windows": case.standardised(),
        "A, leak-free": case.leak_free("A"),
        "B, the paper's protocol": case.wpt_cnn(HEADLINE, "B"),
        "B, leak-free": case.leak_free("B"),
    }


def _headline(case: Case, results: Results) -> list[Table]:
    means = _published(case, {name: figures[2] for name, figures in published.FILTERS[HEADLINE].items()})
    rows = []
    for name, setting in _headline_rows(case).items():
        trials = results[setting]
        test = percent(_column(trials, "accuracy"), means.get(name[0]), spread=True)
        validation = percent(_column(trials, "validation_accuracy"))
        epoch = mean(_column(trials, "kept_epoch"), format=".0f")
        rows.append([name, len(trials), test, *([validation, epoch] if trials else ["", ""])])
    headings = ["Data set and protocol", "Trials", "Test", "Validation", "Epoch kept"]
    return [Table("WPT-CNN with a fine-tuned db2 filter: accuracy in percent", headings, rows, _notes(case))]


def _filters(case: Case, number: int, results: Results) -> list[Table]:
    tables = []
    for data_set in case.data_sets:
        rows = []
        for name in FILTERS:
            scores = [100 * score for score in _column(results[case.wpt_cnn(name, data_set)], "accuracy")]
            highest, lowest, average, deviation = published.FILTERS[name][data_set] if case is CASE_ONE else [None] * 4
            spread = statistics.stdev(scores) if len(scores) > 1 else None
            rows.append(
                [
                    name,
                    len(scores),
                    mean(scores, average),
                    Cell(max(scores, default=None), highest, absent="–"),
                    Cell(min(scores, default=None), lowest, absent="–"),
                    Cell(spread, deviation, format=".3f", absent="–"),
                ]
            )
        title = f"Table {number}, data set {data_set}: test accuracy in percent"
        tables.append(Table(title, ["Filter", "Trials", "Mean", "Max", "Min", "Deviation"], rows, _notes(case)))
    return tables


def _compared_rows(case: Case) -> Rows:
    """The transform's own worth is the gap between WPT-CNN and 2D-CNN, so those two get both readings of the input."""
    standardised = {"WPT-CNN, standardised": case.standardised(), "2D-CNN, standardised": case.standardised("cnn-2d")}
    return case.comparison() | standardised


def _comparison(case: Case, number: int, results: Results) -> list[Table]:
    theirs = _published(case, published.ACCURACY)
    rows = []
    for name, setting in _compared_rows(case).items():
        scores = _column(results[setting], "accuracy")
        rows.append([name, len(scores), percent(scores, theirs.get(name.partition(",")[0]), spread=True)])
    title = f"Table {number}: test accuracy on data set A, in percent"
    return [Table(title, ["Method", "Trials", "Accuracy"], rows, _notes(case))]


def _timed_rows(case: Case) -> Rows:
    return {"WPT-CNN, fixed": case.wpt_cnn("fixed-db2"), **case.comparison()}


def _times(case: Case, number: int, results: Results) -> list[Table]:
    rows, clocks = [], set()
    for name, setting in _timed_rows(case).items():
        trials = results[setting]
        training, testing = _published(case, published.SECONDS).get(name, (None, None))
        epochs = _column(trials, "epochs")
        rows.append(
            [
                name,
                len(trials),
                mean(epochs, format=".0f") if epochs else "",
                mean(_column(trials, "training_seconds"), training, format=".1f"),
                mean(_column(trials, "testing_seconds"), testing),
            ]
        )
        clocks.update(_column(trials, "clock"))
    notes = [*_notes(case), f"Our seconds: {' and '.join(sorted(clocks)) or NOT_RUN}."]
    headings = ["Method", "Trials", "Epochs run", "Training", "Testing"]
    return [Table(f"Table {number}: seconds on data set A", headings, rows, notes)]


def _pictured_rows(case: Case) -> Rows:
    return {name: setting for name, setting in case.comparison().items() if name in ("WPT-CNN", *NETWORKS)}


def _figures(case: Case, results: Results) -> dict[str, "Figure"]:
    """Of the first trial. The paper shows its best, which would be a choice by test accuracy."""
    from wptfast.experiments import figures

    firsts = {name: results[setting][0] for name, setting in _pictured_rows(case).items() if results[setting]}
    mark = "" if case is CASE_ONE else " (simulated)"
    drawn = {}
    if trial := firsts.get("WPT-CNN"):
        drawn["confusion"] = figures.confusion(trial["confusion"], trial["classes"], f"WPT-CNN, data set A{mark}")
        drawn["filter"] = figures.filter_trajectory(trial["filters"], trial["kept_epoch"], f"Fine-tuned db2{mark}")
    embedded = {name + mark: trial for name, trial in firsts.items() if "embedding" in trial}
    if embedded:
        panels = {name: (trial["embedding"], trial["embedded_labels"]) for name, trial in embedded.items()}
        drawn["tsne"] = figures.embeddings(panels, next(iter(embedded.values()))["classes"])
    return {f"{case.name}-{name}": figure for name, figure in drawn.items()}


def _experiments(case: Case, prefix: str, about: str, numbers: tuple[int, int, int]) -> dict[str, Experiment]:
    filters, comparison, times = numbers
    filter_settings = [case.wpt_cnn(name, data_set) for data_set in case.data_sets for name in FILTERS]
    experiment = partial(Experiment, trials=_TRIALS, scalable=True)
    return {
        f"{prefix}-headline": experiment(
            f"{about}: the paper's protocol and the leak-free one",
            list(_headline_rows(case).values()),
            partial(_headline, case),
        ),
        f"xiong-table-{filters}": experiment(
            f"{about}: fixed against fine-tuned filters", filter_settings, partial(_filters, case, filters)
        ),
        f"xiong-table-{comparison}": experiment(
            f"{about}: other methods", list(_compared_rows(case).values()), partial(_comparison, case, comparison)
        ),
        f"xiong-table-{times}": experiment(
            f"{about}: training and testing times", list(_timed_rows(case).values()), partial(_times, case, times)
        ),
        f"{prefix}-figures": experiment(
            f"{about}: confusion matrix, filter trajectory and t-SNE",
            list(_pictured_rows(case).values()),
            lambda _: [],
            partial(_figures, case),
            trials=1,
        ),
    }


EXPERIMENTS = {
    **_experiments(CASE_ONE, "xiong", "WPT-CNN on CWRU", (5, 6, 7)),
    **_experiments(CASE_TWO, "xiong-spindle", "WPT-CNN on the simulated spindle", (11, 12, 13)),
}
