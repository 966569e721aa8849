"""`wptfast train`."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tyro
from tqdm import tqdm

from wptfast.cli import tables
from wptfast.evaluation.history import Epoch
from wptfast.runs.config import RunConfig
from wptfast.runs.folder import RunFolder
from wptfast.training import processes
from wptfast.training.settings import TrainSettings, parse_settings
from wptfast.training.workflow import Listener, Stage, earlier_run, train


@dataclass(frozen=True)
class Train:
    """Train a model, test it on held-out data and write a run folder."""

    settings: tyro.conf.OmitArgPrefixes[TrainSettings] = field(default_factory=TrainSettings)
    out: Path | None = None
    """The run folder, new or empty. By default, a new one under runs/."""
    resume: bool = False
    """Continue the run in --out, or the latest unfinished one, with its stored settings."""
    repeat: Path | None = None
    """Start from this run's stored settings. Other flags take their place."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""

    def execute(self) -> None:
        with closing(_Progress()) as progress:
            try:
                run = train(
                    out=self.out, resume=self.resume, device=self.device, listener=progress, **asdict(self.settings)
                )
            except (KeyboardInterrupt, OSError):
                progress.say_how_to_resume()
                raise
        if processes.rank() == 0:
            best, test = run.metrics["validation"], run.metrics["test"]
            kept = f"Kept epoch {best['epoch']}" if "epoch" in best else "Fitted"
            print(f"{kept}, with validation accuracy {best['accuracy']:.2%}.\n")
            tables.print_confusion(test)
            print(f"\nTest accuracy {test['accuracy']:.2%} on {test['windows']:,} windows of {run.config.data.name}.")
            if self.settings.refit:
                print("The stored model was then trained on all the data, so this score is its predecessor's.")
            print(f"Run:    {run.folder}\nReport: {RunFolder(run.folder).report}")


def parse_train(arguments: Sequence[str]) -> Train:
    """With --resume or --repeat, the flags are read again with the stored settings as their defaults."""

    def parse(default: Train) -> Train:
        return tyro.cli(Train, prog="wptfast train", args=arguments, default=default)

    command = parse(Train())
    if earlier := earlier_run(command.out, command.resume, command.repeat):
        return parse(Train(parse_settings(earlier.read_config().settings)))
    return command


def _describe_epoch(config: RunConfig) -> str:
    coverage = config.data.coverage.values()
    overlap = max(row["overlap"] for row in coverage)
    fewest, most = (extreme(row["fit"] for row in coverage) for extreme in (min, max))
    return (
        f"Epoch:  {config.recipe['windows_per_class']} fresh windows per class; "
        f"{fewest if fewest == most else f'{fewest} to {most}'} fit side by side"
        + (f", so they overlap by up to {overlap:.0%}" if overlap else "")
    )


class _Progress(Listener):
    """A bar on a terminal, and a line for each epoch in a log."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._bar: Any = None

    def started(self, folder: Path, config: RunConfig) -> None:
        self._folder, self._epochs = folder, config.recipe.get("epochs")
        data, split = config.data, config.data.split
        lines = [
            f"Data:   {data.name}: {len(config.classes)} classes, {config.sample_rate:g} Hz, window {config.window}",
            *([f"        Channels: {', '.join(config.channel_names)}."] if config.channels > 1 else []),
            *(f"        {note}" for note in data.notes),
            f"Split:  {split['summary']} {split['validation']}",
            f"        {split['proves']} {split['does_not_prove']}",
            *([_describe_epoch(config)] if self._epochs else []),
            f"Model:  {config.model.name} on {config.environment['device']}, {config.precision}",
        ]
        print("\n".join(lines), flush=True)

    def epoch_finished(self, stage: Stage, epoch: Epoch) -> None:
        figures = f"loss {epoch.loss:.4f}"
        if epoch.validation_accuracy is not None:
            figures += f", validation {epoch.validation_accuracy:.2%}"
        if not sys.stderr.isatty():
            print(f"{stage} epoch {epoch.number}/{self._epochs}: {figures}, {epoch.seconds:.2f} s", flush=True)
            return
        if self._bar is None:
            self._bar = tqdm(desc=stage, total=self._epochs, initial=epoch.number, unit="epoch", postfix=figures)
        self._bar.set_postfix_str(figures, refresh=False)
        self._bar.update(epoch.number - self._bar.n)
        if epoch.number == self._epochs:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def say_how_to_resume(self) -> None:
        self.close()
        if self._folder:
            command = f"wptfast train --resume --out {shlex.quote(str(self._folder))}"
            print(f"Stopped. Continue with: {command}", file=sys.stderr)
