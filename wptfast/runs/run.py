"""A finished run: its model, ready to predict, to be scored and to be exported."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike

from wptfast import data as datasets
from wptfast.data import Channel, Data, Recording
from wptfast.errors import InputError
from wptfast.evaluation.familiarity import Familiarity
from wptfast.evaluation.inference import Scorer
from wptfast.evaluation.scores import DEFAULT_REPEATS, DEFAULT_SNR_DB, score
from wptfast.models import Network
from wptfast.runs.assessment import Assessment, assess, stored_test_side
from wptfast.runs.config import RunConfig
from wptfast.runs.export import export_onnx
from wptfast.runs.files import damaged, read_json, read_tensors, write_tensors
from wptfast.runs.folder import RunFolder
from wptfast.runs.prediction import Prediction, predict_blocks

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `load` and `train` return. `network` is on the CPU, and expects windows scaled by `config.preprocessing`."""

    folder: Path
    config: RunConfig
    network: Network
    familiarity: Familiarity

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, model={self.config.model.name!r}, classes={self.config.classes})"

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json."""
        return read_json(RunFolder(self.folder).metrics)

    def predict(self, signal: ArrayLike, sample_rate: float, *, unit: str | None = None) -> Prediction:
        """Diagnoses (samples,) or (channels, samples) taken at `sample_rate` Hz; it must fill at least one window."""
        return self._predict([Recording.from_array(signal, sample_rate, unit=unit)], "the signal")

    def predict_file(self, path: FilePath, *, channel: Channel = None, sample_rate: float | None = None) -> Prediction:
        """Diagnoses a recording on disk, block by block. `channel` defaults to the one named for training."""
        blocks = datasets.read_blocks(path, channel=self._channel(channel), sample_rate=sample_rate)
        return self._predict(blocks, str(path))

    def evaluate(
        self,
        data: Data | None = None,
        *,
        data_dir: FilePath | None = None,
        channel: Channel = None,
        sample_rate: float | None = None,
        conditions: Sequence[str | int] = (),
        snr_db: Sequence[float] = DEFAULT_SNR_DB,
        repeats: int = DEFAULT_REPEATS,
    ) -> Assessment:
        """Scores the model on labelled `data`, or on those of its `conditions`. By default, on the run's test side."""
        own_test_side = data is None and not conditions
        if data is None:
            settings = self.config.settings
            if (data := settings.get("data")) is None:
                raise InputError(f"{self.folder} was trained on data held in memory; name the data to score it on")
            data_dir, sample_rate = data_dir or settings.get("data_dir"), sample_rate or settings.get("sample_rate")
        dataset = datasets.load_dataset(
            data, data_dir=data_dir, channel=self._channel(channel), sample_rate=sample_rate, spec=self.config.spec
        )
        segments = (
            stored_test_side(self.config, dataset) if own_test_side else datasets.whole_recordings(dataset, conditions)
        )
        windows = datasets.WindowSource(dataset, segments, self.config.window, classes=self.config.classes).grid()
        return assess(self.config, dataset, segments, score(self._scorer, dataset, windows, snr_db, repeats))

    def export(self, path: FilePath) -> float:
        """Writes an ONNX file, and returns the largest difference between its probabilities and PyTorch's."""
        return export_onnx(self.network, self.config, Path(path))

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.network, self.config.preprocessing)

    def _channel(self, channel: Channel) -> Channel:
        return (self.config.settings.get("channel") or None) if channel is None else channel

    def _predict(self, blocks: Iterable[Recording], source: str) -> Prediction:
        conformed = datasets.conform_blocks(blocks, self.config.spec)
        return predict_blocks(conformed, source, self.config, self._scorer, self.familiarity)


def save_model(folder: RunFolder, network: Network, familiarity: Familiarity) -> None:
    statistics = {f"familiarity.{name}": tensor for name, tensor in vars(familiarity).items()}
    write_tensors(folder.model, network.state_dict() | statistics)


def load(run_folder: FilePath) -> Run:
    """Opens a run folder. It holds only JSON and tensors, so no code in it can run."""
    folder = RunFolder(Path(run_folder))
    config = folder.read_config()
    if not folder.model.exists() and not folder.metrics.exists():
        raise InputError(
            f"{folder.path} has not finished; continue it with: wptfast train --resume --out {folder.path}"
        )
    tensors, _ = read_tensors(folder.model)
    try:
        with torch.random.fork_rng([]):
            network = config.create_network()
        familiarity = Familiarity(*(tensors.pop(f"familiarity.{field.name}") for field in fields(Familiarity)))
        network.load_state_dict(tensors)
    except InputError as error:
        raise InputError(f"{folder.config} is damaged or from a newer wptfast: {error}") from error
    except (KeyError, RuntimeError, TypeError) as error:
        raise damaged(folder.model, f"its tensors do not fit the model in {folder.config.name}") from error
    return Run(folder.path, config, network.eval(), familiarity)
