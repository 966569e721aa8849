"""Windows cut on demand from samples that stay on the device, so memory follows the recordings, not the overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wptfast.data.dataset import Dataset
from wptfast.data.splits import Segment, require_one_window
from wptfast.errors import InputError


class WindowSource:
    """One side of a split, laid end to end in one float32 tensor.

    Labels index `classes`: the data set's own by default, a trained model's when scoring other data with it.
    """

    def __init__(
        self,
        dataset: Dataset,
        segments: Sequence[Segment],
        window: int,
        device: torch.device | str = "cpu",
        *,
        classes: Sequence[str] | None = None,
    ) -> None:
        require_one_window(dataset, segments, window)
        self.window = window
        self.classes = tuple(classes or dataset.classes)
        items = dataset.recordings
        if unknown := sorted({items[segment.recording].label for segment in segments} - set(self.classes)):
            raise InputError(f"the model has no class {', '.join(unknown)}; it knows {', '.join(self.classes)}")
        # In class order, so that a class's possible starts are one range of `_ends`.
        ordered = sorted((self.classes.index(items[segment.recording].label), segment) for segment in segments)
        pieces = [items[s.recording].recording.signal[:, s.start : s.stop] for _, s in ordered]
        self.samples = torch.from_numpy(np.concatenate(pieces, axis=1, dtype=np.float32)).to(device)
        self._labels, self._recordings, self._lengths = torch.tensor(
            [(label, segment.recording, len(segment)) for label, segment in ordered]
        ).T
        self._choices = self._lengths - window + 1
        self._ends = self._choices.cumsum(0)

    def grid(self, hop: int | None = None) -> "Windows":
        """A window every `hop` samples of each segment, for scoring. By default they do not overlap."""
        firsts = (self._ends - self._choices).tolist()
        ranges = zip(firsts, self._ends.tolist(), strict=True)
        return self._windows(torch.cat([torch.arange(first, end, hop or self.window) for first, end in ranges]))

    def draw(self, count: int, generator: torch.Generator) -> "Windows":
        """`count` windows at fresh uniform starts, shuffled, with equal shares (to within one) for the classes.

        `generator` is on the CPU, so that a seed gives the same windows on every device.
        """
        sizes = self._per_class(self._choices)
        present = sizes.nonzero().squeeze(1)
        present = present[torch.randperm(len(present), generator=generator)]
        labels = present[torch.randperm(count, generator=generator) % len(present)]
        within = torch.randint(2**62, (count,), generator=generator) % sizes[labels]
        return self._windows((sizes.cumsum(0) - sizes)[labels] + within)

    def coverage(self, windows: "Windows") -> dict[str, dict[str, float]]:
        """Per class: how many `windows` it has, how many `fit` side by side, and the least `overlap` that follows."""
        counts = windows.labels.bincount(minlength=len(self.classes)).tolist()
        fits, samples = (self._per_class(values).tolist() for values in (self._lengths // self.window, self._lengths))
        return {
            name: {"windows": count, "fit": fit, "overlap": round(max(0.0, 1 - total / (count * self.window)), 4)}
            for name, count, fit, total in zip(self.classes, counts, fits, samples, strict=True)
            if count
        }

    def _per_class(self, per_segment: Tensor) -> Tensor:
        return torch.zeros(len(self.classes), dtype=torch.int64).index_add_(0, self._labels, per_segment)

    def _windows(self, choices: Tensor) -> "Windows":
        """`choices` count only starts whose window stays inside its segment."""
        segment = torch.searchsorted(self._ends, choices, right=True)
        starts = choices + segment * (self.window - 1)
        columns = torch.stack([starts, self._labels[segment], self._recordings[segment]]).to(self.samples.device)
        return Windows(self, *columns)


@dataclass(frozen=True, eq=False)
class Windows:
    """A list of windows, held as start indices. All three tensors are int64 `(count,)` on the source's device."""

    source: WindowSource
    starts: Tensor
    labels: Tensor
    recordings: Tensor
    """Indices into `dataset.recordings`."""

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Tensor | slice) -> Tensor:
        """A new float32 `(batch, channels, window)` tensor."""
        every_start = self.source.samples.unfold(1, self.source.window, 1).transpose(0, 1)
        return every_start.index_select(0, self.starts[index])
