"""What a run does with its weights. This is where wpt-envelope and the networks on raw windows part ways."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn

from wptfast.bearing import Machine
from wptfast.data import Dataset, Recording, Segment, SignalSpec, WindowSource, conform_blocks
from wptfast.data.faults import with_faults
from wptfast.errors import InputError
from wptfast.evaluation.familiarity import Familiarity
from wptfast.evaluation.fault_scores import score_faults
from wptfast.evaluation.inference import Scorer
from wptfast.evaluation.scores import Scores, score
from wptfast.models import envelope
from wptfast.runs.config import RunConfig
from wptfast.runs.envelope_prediction import diagnose
from wptfast.runs.export import export_onnx
from wptfast.runs.prediction import Prediction, predict_blocks


class Diagnoser(Protocol):
    @property
    def network(self) -> nn.Module: ...

    @property
    def spec(self) -> SignalSpec | None:
        """What recordings are brought to. None takes them as they are."""

    def predict(self, blocks: Iterable[Recording], source: str, machine: Machine) -> Prediction: ...

    def labelled(self, dataset: Dataset, machine: Machine) -> Dataset:
        """`dataset` in the model's terms, ready for `score`."""

    def score(self, dataset: Dataset, segments: Sequence[Segment], snr_db: Sequence[float], repeats: int) -> Scores: ...

    def export(self, path: Path) -> float: ...


def restore(config: RunConfig, tensors: dict[str, Tensor]) -> Diagnoser:
    """From the content of config.json and model.safetensors."""
    return EnvelopeDiagnoser(tensors) if config.model.name == envelope.NAME else NetworkDiagnoser(config, tensors)


class NetworkDiagnoser:
    """Picks one of the training classes for each window of a fixed rate and length."""

    def __init__(self, config: RunConfig, tensors: dict[str, Tensor]) -> None:
        self._config, self.spec = config, config.spec
        with torch.random.fork_rng([]):
            self.network = config.create_network().eval()
        self.familiarity = Familiarity(*(tensors.pop(f"familiarity.{field.name}") for field in fields(Familiarity)))
        self.network.load_state_dict(tensors)
        self._scorer = Scorer(self.network, config.preprocessing)

    def predict(self, blocks: Iterable[Recording], source: str, machine: Machine) -> Prediction:
        machine.require_unstated(self._config.model.name)
        return predict_blocks(conform_blocks(blocks, self.spec), source, self._config, self._scorer, self.familiarity)

    def labelled(self, dataset: Dataset, machine: Machine) -> Dataset:
        machine.require_unstated(self._config.model.name)
        return dataset

    def score(self, dataset: Dataset, segments: Sequence[Segment], snr_db: Sequence[float], repeats: int) -> Scores:
        windows = WindowSource(dataset, segments, self._config.window, classes=self._config.classes).grid()
        return score(self._scorer, dataset, windows, snr_db, repeats)

    def export(self, path: Path) -> float:
        return export_onnx(self.network, self._config, path)


class EnvelopeDiagnoser:
    """Scores each bearing fault apart, at any rate, speed and bearing."""

    spec = None

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.network = envelope.EnvelopeModel()
        self.network.load_state_dict(tensors)

    def predict(self, blocks: Iterable[Recording], source: str, machine: Machine) -> Prediction:
        return diagnose(self.network, blocks, source, machine)

    def labelled(self, dataset: Dataset, machine: Machine) -> Dataset:
        return with_faults(dataset, machine)

    def score(self, dataset: Dataset, segments: Sequence[Segment], snr_db: Sequence[float], repeats: int) -> Scores:
        return score_faults(self.network, dataset, segments, snr_db, repeats)

    def export(self, path: Path) -> float:
        raise InputError(
            f"{envelope.NAME} cannot be exported to ONNX: its window, its bands and the frequencies that it reads "
            "change with each recording's speed, rate and bearing, so it is not one fixed graph"
        )
