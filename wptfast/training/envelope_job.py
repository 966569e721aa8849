"""A run of wpt-envelope. It has no epochs, recipe or checkpoints: its windows are read once and its head is solved."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import torch

from wptfast.bearing import FAULTS, HEALTHY
from wptfast.data import Data, Dataset, Segment, Split, split_dataset, whole_recordings
from wptfast.data.faults import with_faults
from wptfast.errors import InputError
from wptfast.evaluation.evidence import Evidence, EvidenceCollector
from wptfast.evaluation.fault_scores import LabelledReadings, ShaftWindows, score_faults
from wptfast.evaluation.scaling import Scaling
from wptfast.evaluation.sources import short_names
from wptfast.models import envelope
from wptfast.runs.config import ModelConfig, RunConfig
from wptfast.runs.files import write_atomically, write_json, write_tensors
from wptfast.runs.folder import RunFolder
from wptfast.training.envelope_fit import fit_head
from wptfast.training.job import new_config, read_data, require_same_work
from wptfast.training.settings import TrainSettings

_SETTINGS = {"data", "data_dir", "channel", "sample_rate", "test_condition", "refit", "seed", "model"}
_SETTINGS |= {"rpm", "fault_orders", "geometry"}


@dataclass(frozen=True, eq=False)
class EnvelopeJob:
    """Making one reads the data and checks every setting, but writes nothing."""

    refit: bool
    split: Split
    config: RunConfig

    @classmethod
    def prepare(cls, data: Data, settings: TrainSettings, _: torch.device) -> Self:
        for name, default in asdict(TrainSettings()).items():
            if name not in _SETTINGS and getattr(settings, name) != default:
                raise InputError(f"--{name.replace('_', '-')} does not apply to {envelope.NAME}")
        dataset = with_faults(read_data(data, settings), settings.machine())
        # The longest window, that of the slowest shaft, decides where a recording can be cut in time.
        longest = max(ShaftWindows.cut(dataset, whole).windows.shape[1] for whole in whole_recordings(dataset))
        window = min(longest, *(item.recording.samples for item in dataset.recordings))
        split = split_dataset(dataset, window, test_conditions=settings.test_condition, seed=settings.seed)
        for segment in (*split.train, *split.validation, *split.test):
            ShaftWindows.cut(dataset, segment)
        if absent := [fault for fault in FAULTS if not any(fault in name for name in dataset.classes)]:
            note = f"No recording has the fault {' or '.join(absent)}, so its score is neither fitted nor tested."
            split = replace(split, dataset=replace(dataset, notes=(*dataset.notes, note)))
        config = new_config(
            settings,
            split,
            torch.device("cpu"),
            coverage={},
            classes=(HEALTHY, *FAULTS),
            window=longest,
            preprocessing=Scaling(),
            model=ModelConfig(envelope.NAME, {"window_turns": envelope.WINDOW_TURNS}),
            recipe={},
            precision="float32",
        )
        return cls(settings.refit, split, config)

    def continuing(self, stored: RunConfig) -> Self:
        require_same_work(stored, self.config)
        return replace(self, config=stored)

    def finish(self, folder: RunFolder) -> None:
        """The model is written last, since that marks the run as finished."""
        from wptfast.evaluation.envelope_report import render_envelope_report

        dataset = self.split.dataset
        tested = self._fitted(self.split.train)
        metrics = {
            "test": asdict(score_faults(tested, dataset, self.split.test)),
            "validation": {"accuracy": score_faults(tested, dataset, self.split.validation, snr_db=()).accuracy},
            "size": {"parameters": sum(parameter.numel() for parameter in tested.parameters())},
            "history": [],
        }
        write_json(folder.metrics, metrics)
        page = render_envelope_report(asdict(self.config), metrics, tested, _examples(dataset, self.split.test))
        write_atomically(folder.report, page.encode(errors="replace"))
        write_tensors(folder.model, (self._fitted(whole_recordings(dataset)) if self.refit else tested).state_dict())

    def _fitted(self, segments: Sequence[Segment]) -> envelope.EnvelopeModel:
        readings = LabelledReadings.of(self.split.dataset, segments)
        return fit_head(readings.values, readings.present)


def _examples(dataset: Dataset, segments: Sequence[Segment]) -> dict[str, Evidence]:
    """Under a title, the evidence for each fault in the first segment that has it."""
    names = short_names(item.source for item in dataset.recordings)
    examples = {}
    for fault in FAULTS:
        if segment := next((one for one in segments if fault in dataset.recordings[one.recording].label), None):
            cut = ShaftWindows.cut(dataset, segment)
            collector = EvidenceCollector(cut.orders, dataset.spec.sample_rate / cut.samples_per_turn)
            for spectra, readings in cut.analysed():
                collector.add(spectra, readings, torch.ones(len(readings.values)))
            examples[f"{fault}, {names[dataset.recordings[segment.recording].source]}"] = collector.evidence()[fault]
    return examples
