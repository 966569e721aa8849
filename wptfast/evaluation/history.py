"""What is recorded after each epoch."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Epoch:
    """`number` counts from 1. `filters` is the WPT layer's tensor of that name, when it is learned."""

    number: int
    loss: float
    validation_loss: float | None
    validation_accuracy: float | None
    seconds: float
    filters: list | None = None


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """The highest validation accuracy, then the lowest validation loss. Without validation, the last epoch."""
    return max(history, key=lambda epoch: (epoch.validation_accuracy or 0, -(epoch.validation_loss or 0), epoch.number))
