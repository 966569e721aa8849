"""From data and settings to a finished run folder."""

import os
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, cast

from wptfast.data import Data, Windows, WindowSource, whole_recordings
from wptfast.errors import InputError
from wptfast.evaluation.familiarity import Familiarity
from wptfast.evaluation.history import Epoch, best_epoch
from wptfast.evaluation.inference import Scorer
from wptfast.evaluation.scaling import Scaling
from wptfast.evaluation.scores import score
from wptfast.models import Network, count_flops, count_parameters, envelope
from wptfast.runs.config import RunConfig, write_config
from wptfast.runs.files import read_tensors, write_atomically, write_json, write_tensors
from wptfast.runs.folder import RunFolder, latest_unfinished, new_folder
from wptfast.runs.run import FilePath, Run, load, save_model
from wptfast.training import processes
from wptfast.training.envelope_job import EnvelopeJob
from wptfast.training.hardware import Precision, choose_device
from wptfast.training.job import Job, sample_of
from wptfast.training.loop import Checkpoint, fit
from wptfast.training.settings import TrainSettings, parse_settings

Stage = Literal["train", "refit"]

VALIDATION_WINDOWS_PER_CLASS = 100
FAMILIARITY_WINDOWS_PER_CLASS = 500


class Listener:
    """Is told how a run is going, in rank 0 only. This one does nothing with it."""

    def started(self, folder: Path, config: RunConfig) -> None:
        """The run folder exists and holds `config`."""

    def epoch_finished(self, stage: Stage, epoch: Epoch) -> None:
        """`epoch` is safely on disk."""


def train(
    data: Data | None = None,
    *,
    out: FilePath | None = None,
    resume: bool = False,
    repeat: FilePath | None = None,
    device: str = "auto",
    listener: Listener | None = None,
    **settings: Any,
) -> Run:
    """Trains a model, tests it on held-out data and writes a run folder.

    Args:
        data: "spindle-sim" (the default), "cwru", a folder, a manifest, or {label: array or list of arrays}.
        out: The run folder, which must be new or empty. By default, a new one under runs/.
        resume: Continue the run in `out`, or the latest unfinished one, with its stored settings.
        repeat: Start from the settings of this run. Others that are given take their place.
        device: "auto", "cpu", "cuda" or "cuda:N".
        settings: The fields of `TrainSettings`, which are the command line's flags.
    """
    in_memory = not isinstance(data, str | os.PathLike | None)
    if data is not None:
        settings["data"] = None if in_memory else data
    chosen_device = choose_device(device)
    listener = listener or Listener()

    with processes.joined(chosen_device), ExitStack() as held:
        earlier = earlier_run(out, resume, repeat)
        stored = earlier.read_config() if earlier else None
        chosen = parse_settings((stored.settings if stored else {}) | settings)
        folder = earlier if resume else None if out is None else RunFolder(Path(out))
        if folder and stored and resume:
            _require_same_settings(folder, parse_settings(stored.settings), chosen)
            if folder.finished:
                return load(folder.path)
        elif folder:
            processes.from_first(folder.require_unused)
        if (source := data if in_memory else chosen.data) is None:
            raise InputError("that run was trained on data held in memory; give the same data again")

        job = (EnvelopeJob if chosen.model == envelope.NAME else Job).prepare(source, chosen, chosen_device)
        if stored and resume:
            job = job.continuing(stored)

        def begin() -> RunFolder:
            claimed = folder or new_folder(chosen.model)
            held.enter_context(claimed.locked())
            if not resume:
                claimed.require_unused()
                write_config(claimed.config, job.config)
            listener.started(claimed.path, job.config)
            return claimed

        begun = processes.from_first(begin)
        if isinstance(job, EnvelopeJob):
            processes.from_first(lambda: job.finish(begun))
        else:
            _carry_out(job, begun, listener)
        return load(begun.path)


def earlier_run(out: FilePath | None, resume: bool, repeat: FilePath | None) -> RunFolder | None:
    """The run whose stored settings are the defaults for this one."""
    if resume:
        return latest_unfinished() if out is None else RunFolder(Path(out))
    return None if repeat is None else RunFolder(Path(repeat))


def _require_same_settings(folder: RunFolder, stored: TrainSettings, chosen: TrainSettings) -> None:
    for name, value in asdict(stored).items():
        if getattr(chosen, name) != value:
            raise InputError(
                f"{folder.path} began with {name} {value!r}, not {getattr(chosen, name)!r}; "
                "resume it unchanged, or start a new run from it with --repeat"
            )


def _carry_out(job: Job, folder: RunFolder, listener: Listener) -> None:
    validation = sample_of(job.source(job.split.validation), VALIDATION_WINDOWS_PER_CLASS)
    tested, history = _fit_stage(job, folder, listener, "train", job.training, validation)
    delivered, seen = tested, job.training
    if job.settings.refit:
        seen = job.source(whole_recordings(job.split.dataset))
        delivered, _ = _fit_stage(job, folder, listener, "refit", seen, None)

    def finish() -> None:
        scaling = Scaling("window") if delivered.ignores_gain else job.config.preprocessing
        familiarity = Familiarity.fit(sample_of(seen, FAMILIARITY_WINDOWS_PER_CLASS), scaling)
        save_model(folder, delivered, familiarity)
        _write_results(job, folder, tested, history)
        for checkpoint in folder.checkpoints():
            checkpoint.unlink()

    processes.from_first(finish)


def _fit_stage(
    job: Job, folder: RunFolder, listener: Listener, stage: Stage, source: WindowSource, validation: Windows | None
) -> tuple[Network, tuple[Epoch, ...]]:
    """Trains a new network, or takes up the stage's checkpoint where there is one."""
    path = folder.checkpoint(stage)

    def save(_: Network, checkpoint: Checkpoint) -> None:
        write_tensors(path, checkpoint.tensors, [vars(epoch) for epoch in checkpoint.history])
        listener.epoch_finished(stage, checkpoint.history[-1])

    start = None
    if path.exists():
        tensors, epochs = read_tensors(path)
        start = Checkpoint(tensors, tuple(Epoch(**epoch) for epoch in epochs))
    network = job.new_network()
    history = fit(
        network,
        job.recipe,
        lambda generator: source.draw(job.recipe.windows_per_class * len(source.classes), generator),
        validation,
        scaling=job.config.preprocessing,
        seed=job.settings.seed,
        precision=cast(Precision, job.config.precision),
        start=start,
        on_epoch=save if processes.rank() == 0 else None,
    )
    return network, history


def _write_results(job: Job, folder: RunFolder, network: Network, history: tuple[Epoch, ...]) -> None:
    from wptfast.evaluation.report import render_report

    windows = job.source(job.split.test).grid()
    scorer = Scorer(network, job.config.preprocessing)
    best = best_epoch(history)
    metrics = {
        "test": asdict(score(scorer, job.split.dataset, windows)),
        "validation": {"epoch": best.number, "accuracy": best.validation_accuracy, "loss": best.validation_loss},
        "size": {"parameters": count_parameters(network), "flops": count_flops(network, job.config.window)},
        "history": [asdict(epoch) for epoch in history],
    }
    write_json(folder.metrics, metrics)
    page = render_report(asdict(job.config), metrics, scorer, job.new_network(), sample_of(job.training, 1), windows)
    write_atomically(folder.report, page.encode(errors="replace"))
