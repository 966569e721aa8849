"""The papers' figures, drawn from stored measurements."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_PANEL_INCHES = 2.6
_PANEL_COLUMNS = 4


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str], title: str) -> Figure:
    from sklearn.metrics import ConfusionMatrixDisplay

    figure = Figure((5.6, 5.2), layout="constrained")
    axes = figure.add_subplot(title=title)
    display = ConfusionMatrixDisplay(np.array(counts), display_labels=classes)
    display.plot(ax=axes, cmap="Blues", colorbar=False, xticks_rotation="vertical", values_format="d")
    return figure


def filter_trajectory(filters: Sequence[Sequence[float]], kept: int, title: str) -> Figure:
    """`filters` holds the taps before training and after each epoch. Their changes are small beside their sizes."""
    taps = np.array(filters)
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="Epoch", ylabel="Change of each tap")
    axes.plot(taps - taps[0], ".-", label=[f"{index}: {start:.3f}" for index, start in enumerate(taps[0])])
    axes.axvline(kept, color="grey", linestyle=":", label="epoch kept")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right center", title="Tap: start", frameon=False)
    return figure


def embeddings(panels: Mapping[str, tuple[Sequence[Sequence[int]], Sequence[int]]], classes: Sequence[str]) -> Figure:
    """Each panel is a title, with its points and their class indices."""
    rows = -(-len(panels) // _PANEL_COLUMNS)
    columns = -(-len(panels) // rows)
    figure = Figure((_PANEL_INCHES * columns + 1.4, _PANEL_INCHES * rows), layout="constrained")
    for index, (title, (points, labels)) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, index, title=title, xticks=[], yticks=[])
        groups = [np.array(points)[np.equal(labels, label)] for label in range(len(classes))]
        marks = [axes.scatter(group[:, 0], group[:, 1], s=9) for group in groups]
    figure.legend(marks, classes, loc="outside right center", frameon=False, fontsize="small")
    return figure
