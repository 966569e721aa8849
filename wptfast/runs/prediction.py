"""A verdict on one recording, reached block by block so that its length does not matter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wptfast.errors import InputError
from wptfast.evaluation.familiarity import Familiarity
from wptfast.evaluation.inference import Scorer, batches
from wptfast.runs.config import RunConfig


@dataclass(frozen=True, eq=False)
class Prediction:
    """The results of a recording's consecutive windows, and what they add up to.

    Attributes:
        window_starts: (windows,), in seconds.
        window_probabilities: (windows, classes).
        window_distances: (windows,). How far each lies from the training data; above 1 is unfamiliar.
    """

    classes: tuple[str, ...]
    window_starts: np.ndarray
    window_probabilities: np.ndarray
    window_distances: np.ndarray

    @property
    def probabilities(self) -> dict[str, float]:
        """Each class's mean probability over the windows."""
        return dict(zip(self.classes, self.window_probabilities.mean(0, dtype=np.float64).tolist(), strict=True))

    @property
    def label(self) -> str:
        """The most probable class, even when the recording is unfamiliar."""
        probabilities = self.probabilities
        return max(probabilities, key=probabilities.__getitem__)

    @property
    def confidence(self) -> float:
        return max(self.probabilities.values())

    @property
    def agreement(self) -> float:
        """The share of windows whose own best class is `label`."""
        return float(np.mean(self.window_probabilities.argmax(1) == self.classes.index(self.label)))

    @property
    def distance(self) -> float:
        """The median of `window_distances`."""
        return float(np.median(self.window_distances))

    @property
    def unfamiliar(self) -> bool:
        """Whether most of the recording is unlike the training data, so that `label` should not be trusted."""
        return self.distance > 1

    @property
    def window_labels(self) -> list[str]:
        return [self.classes[index] for index in self.window_probabilities.argmax(1)]

    @property
    def window_unfamiliar(self) -> np.ndarray:
        return self.window_distances > 1

    def details(self) -> dict[str, Any]:
        """What else the model has to say, ready for JSON."""
        return {}

    def __repr__(self) -> str:
        return (
            f"Prediction(label={self.label!r}, confidence={self.confidence:.3f}, agreement={self.agreement:.3f}, "
            f"unfamiliar={self.unfamiliar}, windows={len(self.window_starts)})"
        )


def predict_blocks(
    blocks: Iterable[np.ndarray], source: str, config: RunConfig, scorer: Scorer, familiarity: Familiarity
) -> Prediction:
    """`blocks` are consecutive (channels, samples) arrays that already follow the model's rate and unit."""
    # One growing buffer: small arrays kept between the large blocks would fragment the heap as the file goes by.
    results = bytearray()
    for windows in cut_windows(blocks, config.window):
        for batch in batches(windows):
            results += torch.column_stack([familiarity.distance(batch), scorer(batch)[0].softmax(1)]).numpy().tobytes()
    if not results:
        raise InputError(
            f"{source} is shorter than the model's window of {config.window / config.sample_rate:.4g} s "
            f"({config.window} samples at {config.sample_rate:g} Hz)"
        )
    table = np.frombuffer(results, np.float32).reshape(-1, 1 + len(config.classes))
    if not np.isfinite(table).all():
        raise InputError(f"{source} holds values too large for the model to compute with")
    starts = np.arange(len(table)) * config.window / config.sample_rate
    return Prediction(config.classes, starts, table[:, 1:], table[:, 0])


def cut_windows(blocks: Iterable[np.ndarray], window: int) -> Iterator[Tensor]:
    """Side-by-side windows, (count, channels, window). What a block leaves over starts the next one."""
    left: list[np.ndarray] = []
    for block in blocks:
        samples = np.concatenate([*left, block], axis=1)
        used = samples.shape[1] - samples.shape[1] % window
        left = [samples[:, used:]]
        if used:
            yield torch.from_numpy(samples).unfold(1, window, window).transpose(0, 1)
