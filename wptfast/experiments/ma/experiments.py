"""The paper's tables and figures."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, Any

from wptfast.experiments.experiment import Experiment, Measurements, Results, Setting
from wptfast.experiments.ma import published, settings
from wptfast.experiments.ma.trials import NOISE_PERCENT, Trial
from wptfast.experiments.methods import NetworkMethod
from wptfast.experiments.protocols import LOADS, WINDOW
from wptfast.experiments.tables import BRACKETS, Cell, Table, percent
from wptfast.models import count_flops, count_parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLASSES = 10
_BYTES_PER_PARAMETER = 4
_NOISE_HEADINGS = [f"{level}%" for level in NOISE_PERCENT]
_PAIRS = list(permutations(LOADS, 2))
_NOTES = [f"{BRACKETS} “Batch” normalises with the test windows' own statistics; other columns with the stored ones."]

Rows = Mapping[str, Trial]
Figures = Mapping[str, Sequence[float]]
Trials = Sequence[Measurements]


def _scores(trials: Trials, load: str, level: int = 0, reading: str = "frozen") -> list[float]:
    curves = (trial["scores"].get(reading, {}).get(load) for trial in trials)
    return [curve[str(level)][0] for curve in curves if curve]


def _cell(scores: Sequence[float], theirs: float | None = None, *, ran: bool = False, **style: Any) -> Cell:
    """With `ran`, an empty cell means that the reading does not apply."""
    return Cell(None, absent="–") if ran and not scores else percent(scores, theirs, **style)


def _curve(trials: Trials, load: str, theirs: Sequence[float]) -> list[Cell]:
    cells = [_cell(_scores(trials, load, level), figure) for level, figure in zip(NOISE_PERCENT, theirs, strict=False)]
    return [*cells, _cell(_scores(trials, load, 100, "batch"), ran=bool(trials))]


def _mean_transfer(by_load: Mapping[str, Trials], reading: str, theirs: float | None = None) -> Cell:
    """Over the seeds that all four loads have, since a mean of some pairs is not the paper's mean."""
    seeds = min(len(by_load.get(load, ())) for load in LOADS)
    scores = [score for own, other in _PAIRS if seeds for score in _scores(by_load[own][:seeds], other, 0, reading)]
    return _cell(scores, theirs, ran=seeds > 0)


def _counts(by_load: Mapping[str, Trials]) -> str:
    """One number, or a range while some loads have more trials than others."""
    counts = [len(trials) for trials in by_load.values()]
    return "–".join(map(str, sorted({min(counts), max(counts)})))


def _noise_table(title: str, heading: str, rows: Rows, theirs: Figures, results: Results) -> list[Table]:
    """Where the paper follows the noise curve with the transfers from load A, so does the table."""
    targets = list(LOADS)[1:] if len(next(iter(theirs.values()))) > len(NOISE_PERCENT) else []
    lines = []
    for name, setting in rows.items():
        trials, transfers = results[setting], theirs[name][len(NOISE_PERCENT) :]
        moved = [
            _cell(_scores(trials, load), figure, format=".1f") for load, figure in zip(targets, transfers, strict=True)
        ]
        lines.append([name, len(trials), *_curve(trials, "A", theirs[name]), *moved])
    headings = [heading, "Trials", *_NOISE_HEADINGS, "100%, batch", *(f"A{load}" for load in targets)]
    return [Table(f"{title}: accuracy in percent on load A, by noise", headings, lines, _NOTES)]


def _noise_experiment(number: int, about: str, heading: str, rows: Rows, theirs: Figures) -> Experiment:
    tables = partial(_noise_table, f"Table {number}", heading, rows, theirs)
    return Experiment(f"Light network: {about}", list(rows.values()), tables, scalable=True)


def _transfers_under_noise(results: Results) -> list[Table]:
    lines = []
    for own, other in _PAIRS:
        trials, theirs = results[settings.PAPER[own]], published.TRANSFERS[own + other]
        lines.append([own + other, len(trials), *_curve(trials, other, theirs)])
    headings = ["Loads", "Trials", *_NOISE_HEADINGS, "100%, batch"]
    return [Table("Table 11: accuracy in percent at another load, by noise", headings, lines, _NOTES)]


def _compared_in_transfer(results: Results) -> list[Table]:
    lines = []
    for name, (*pairs, average) in published.COMPARED_IN_TRANSFER.items():
        by_load = {load: results[settings.compared(name, load)] for load in LOADS}
        cells = [
            _cell(_scores(by_load[own], other), figure, format=".1f")
            for (own, other), figure in zip(_PAIRS, pairs, strict=True)
        ]
        means = [_mean_transfer(by_load, "frozen", average), _mean_transfer(by_load, "batch")]
        lines.append([name, _counts(by_load), *means, *cells])
    headings = ["Method", "Trials", "Mean", "Mean, batch", *map("".join, _PAIRS)]
    return [Table("Table 13: accuracy in percent at another load", headings, lines, _NOTES)]


# Each row's trials by training load, and the reading that is taken from them.
_READINGS: dict[str, tuple[Mapping[str, Setting], str]] = {
    "The paper's protocol": (settings.PAPER, "frozen"),
    "Leak-free": (settings.LEAK_FREE, "frozen"),
    "Statistics of the test batch": (settings.PAPER, "batch"),
    "Leak-free, statistics of the test batch": (settings.LEAK_FREE, "batch"),
    "x% of the amplitude, not the power": ({"A": settings.PAPER["A"]}, "amplitude"),
    "Tested on noisy training windows": ({"A": settings.PAPER["A"]}, "training"),
    "Trained on noisy windows": (settings.NOISY, "frozen"),
    "Standardised windows": (settings.STANDARDISED, "frozen"),
    "Standardised, statistics of the test batch": (settings.STANDARDISED, "batch"),
    "1000 epochs": (settings.LONG, "frozen"),
    "1000 epochs, statistics of the test batch": (settings.LONG, "batch"),
    "1000 epochs, chosen on the tested load": (settings.CHOSEN_ON_TESTED_LOAD, "frozen"),
    "The same, statistics of the test batch": (settings.CHOSEN_ON_TESTED_LOAD, "batch"),
}


def _headline(results: Results) -> list[Table]:
    figures = (*published.COMPARED_UNDER_NOISE["light-2"], published.COMPARED_IN_TRANSFER["light-2"][-1])
    lines: list[list[object]] = [["Published", "", *(f"{figure:.2f}" for figure in figures)]]
    for name, (rows, reading) in _READINGS.items():
        by_load = {load: results[setting] for load, setting in rows.items()}
        curve = [_scores(by_load["A"], "A", level, reading) for level in NOISE_PERCENT]
        cells = [_cell(scores, ran=bool(by_load["A"]), spread=scores is curve[-1]) for scores in curve]
        transfer = _mean_transfer(by_load, reading) if len(rows) == len(LOADS) else "–"
        lines.append([name, _counts(by_load), *cells, transfer])
    headings = ["Reading", "Trials", *_NOISE_HEADINGS, "12 load pairs"]
    title = "Model 2: accuracy in percent on load A by noise, and at another load without noise"
    return [Table(title, headings, lines, ["± is the standard deviation between trials."])]


def _size_table(title: str, heading: str, rows: Rows, theirs: Figures) -> Table:
    lines = []
    for name, (kilobytes, flops) in theirs.items():
        method = rows[name].method
        assert isinstance(method, NetworkMethod)
        network = method.create(_CLASSES)
        parameters = count_parameters(network)
        size = Cell(parameters * _BYTES_PER_PARAMETER / 1024, kilobytes)
        lines.append([name, parameters, size, Cell(count_flops(network, WINDOW), flops, format=".2e")])
    return Table(title, [heading, "Parameters", "KB", "FLOPs"], lines, [BRACKETS])


def _figures(results: Results) -> dict[str, "Figure"]:
    from wptfast.experiments.figures import embeddings

    return {
        f"ma-tsne-{kind}": embeddings(
            {title: (points, trial["labels"]) for title, points in trial[kind].items()}, trial["classes"]
        )
        for trial in results[settings.PICTURES][:1]
        for kind in ("epochs", "layers")
    }


_COMPARED = {name: settings.compared(name) for name in settings.COMPARISON}

EXPERIMENTS = {
    "ma-headline": Experiment(
        "Light network: the paper's protocol, its other readings and the leak-free one",
        list(dict.fromkeys(setting for rows, _ in _READINGS.values() for setting in rows.values())),
        _headline,
        scalable=True,
    ),
    "ma-table-2": Experiment(
        "Light network: size and FLOPs of the seven models and the four depths",
        [],
        lambda _: [
            _size_table("Table 2: size", "Model", settings.MODELS, published.MODEL_SIZES),
            _size_table("Table 10: size", "Blocks", settings.DEPTHS, published.DEPTH_SIZES),
        ],
    ),
    "ma-table-3": Experiment(
        "Light network: size and FLOPs of other methods",
        [],
        lambda _: [_size_table("Table 3: size", "Method", _COMPARED, published.COMPARED_SIZES)],
    ),
    "ma-table-6": _noise_experiment(6, "the transform's level", "Level", settings.LEVELS, published.LEVELS),
    "ma-table-7": _noise_experiment(7, "the first kernel", "Kernel", settings.KERNELS, published.KERNELS),
    "ma-table-8": _noise_experiment(8, "the seven models", "Model", settings.MODELS, published.MODELS),
    "ma-table-10": _noise_experiment(10, "depth", "Blocks", settings.DEPTHS, published.DEPTHS),
    "ma-table-11": Experiment(
        "Light network: load transfers under noise",
        list(settings.PAPER.values()),
        _transfers_under_noise,
        scalable=True,
    ),
    "ma-table-12": _noise_experiment(
        12, "other methods under noise", "Method", _COMPARED, published.COMPARED_UNDER_NOISE
    ),
    "ma-table-13": Experiment(
        "Light network: other methods at another load",
        [settings.compared(name, load) for name in settings.COMPARISON for load in LOADS],
        _compared_in_transfer,
        scalable=True,
    ),
    "ma-figures": Experiment(
        "Light network: t-SNE by epoch and by layer", [settings.PICTURES], lambda _: [], _figures, scalable=True
    ),
}
