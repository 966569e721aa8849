"""A run's settings, resolved against its data and this machine."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import torch
from pydantic import TypeAdapter

import wptfast
from wptfast.data import Data, Dataset, Segment, Split, Windows, WindowSource, load_dataset, split_dataset
from wptfast.errors import InputError
from wptfast.evaluation.scaling import Scaling
from wptfast.models import Network, model_options
from wptfast.runs.config import DataConfig, ModelConfig, RunConfig
from wptfast.training import processes
from wptfast.training.hardware import precision_for
from wptfast.training.recipes import Recipe
from wptfast.training.settings import TrainSettings

# The training side's deviation is taken from this many windows of each class, or fewer where they are long.
_SAMPLE_WINDOWS, _SAMPLE_VALUES = 100, 2**20


@dataclass(frozen=True, eq=False)
class Job:
    """Making one reads the data and checks every setting, but writes nothing."""

    settings: TrainSettings
    recipe: Recipe
    split: Split
    training: WindowSource
    device: torch.device
    config: RunConfig

    @classmethod
    def prepare(cls, data: Data, settings: TrainSettings, device: torch.device) -> Self:
        options = model_options(settings.model) | settings.model_options()
        settings.machine().require_unstated(settings.model)
        recipe = settings.resolved_recipe()
        dataset = read_data(data, settings)
        window = settings.window or dataset.default_window()
        split = split_dataset(dataset, window, test_conditions=settings.test_condition, seed=settings.seed)
        training = WindowSource(dataset, split.train, window, device)
        epoch = training.draw(recipe.windows_per_class * len(dataset.classes), torch.Generator().manual_seed(0))
        sample = sample_of(training, min(_SAMPLE_WINDOWS, -(-_SAMPLE_VALUES // window)))
        automatic = precision_for(recipe.bfloat16, device)
        config = new_config(
            settings,
            split,
            device,
            coverage=training.coverage(epoch),
            classes=dataset.classes,
            window=window,
            preprocessing=Scaling.fit(recipe.scaling, sample[:]),
            model=ModelConfig(settings.model, options | {"in_channels": dataset.spec.channels}),
            recipe=asdict(recipe),
            precision=automatic if settings.precision == "auto" else settings.precision,
        )
        job = cls(settings, recipe, split, training, device, config)
        job.new_network()
        return job

    def continuing(self, stored: RunConfig) -> Self:
        """This job under the configuration that its run began with, even if the default recipe has changed since."""
        require_same_work(stored, self.config)
        return replace(self, config=stored, recipe=TypeAdapter(Recipe).validate_python(stored.recipe))

    def new_network(self) -> Network:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self.settings.seed)
            return self.config.create_network().to(self.device)

    def source(self, segments: tuple[Segment, ...]) -> WindowSource:
        return WindowSource(self.split.dataset, segments, self.config.window, self.device)


def read_data(data: Data, settings: TrainSettings) -> Dataset:
    return load_dataset(
        data, data_dir=settings.data_dir, channel=settings.channel or None, sample_rate=settings.sample_rate
    )


def new_config(
    settings: TrainSettings, split: Split, device: torch.device, coverage: dict[str, Any], **particular: Any
) -> RunConfig:
    """`particular` holds the fields that depend on the model."""
    dataset = split.dataset
    return RunConfig(
        **asdict(dataset.spec),
        data=DataConfig(dataset.name, dataset.simulated, dataset.notes, split.describe(), coverage),
        settings=asdict(settings),
        environment={
            "wptfast": wptfast.__version__,
            "torch": str(torch.__version__),
            "device": str(device),
            "threads": torch.get_num_threads(),
            "processes": processes.count(),
        },
        **particular,
    )


def require_same_work(stored: RunConfig, now: RunConfig) -> None:
    changes = {
        "recordings or their split": _content(stored) != _content(now),
        "model": stored.model != now.model,
    }
    for what, changed in changes.items():
        if changed:
            raise InputError(f"the {what} changed since this run began, so it cannot be resumed; start a new run")


def sample_of(source: WindowSource, per_class: int) -> Windows:
    """The same class-balanced windows at every call."""
    return source.draw(per_class * len(source.classes), torch.Generator().manual_seed(0))


def _content(config: RunConfig) -> list[Any]:
    rows = [(side, row) for side, rows in config.data.split["sides"].items() for row in rows]
    return [config.spec, config.window, *((side, row | {"source": None}) for side, row in rows)]
