"""config.json: what a run's model is, what it expects, and how it was trained."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from wptfast.data import SignalSpec
from wptfast.errors import InputError
from wptfast.evaluation.scaling import Scaling
from wptfast.models import Network, create_model
from wptfast.runs.files import damaged, read_json, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelConfig:
    """`options` holds every option, so a default that changes later does not change a stored model."""

    name: str
    options: dict[str, Any]


@dataclass(frozen=True)
class DataConfig:
    """`split` is `Split.describe()`, and `coverage` is `WindowSource.coverage()` of an epoch."""

    name: str
    simulated: bool
    notes: tuple[str, ...]
    split: dict[str, Any]
    coverage: dict[str, dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """Written once, before the first epoch.

    The fields from `data` on are a record. Prediction needs none of their detail, so `settings` and `recipe` are
    plain dictionaries that can gain and lose keys without a new format version.
    """

    format_version: int = FORMAT_VERSION
    classes: Annotated[tuple[str, ...], Field(min_length=2)]
    sample_rate: PositiveFloat
    window: PositiveInt
    channels: PositiveInt
    channel_names: tuple[str, ...]
    unit: str | None
    preprocessing: Scaling
    model: ModelConfig
    data: DataConfig
    settings: dict[str, Any]
    recipe: dict[str, Any]
    precision: str
    environment: dict[str, Any]

    @property
    def spec(self) -> SignalSpec:
        return SignalSpec(self.sample_rate, self.channels, self.unit, self.channel_names)

    def create_network(self) -> Network:
        network = create_model(self.model.name, num_classes=len(self.classes), **self.model.options)
        network.check_shape((1, self.channels, self.window))
        return network


def write_config(path: Path, config: RunConfig) -> None:
    write_json(path, asdict(config))


def read_config(path: Path) -> RunConfig:
    stored = read_json(path)
    version = stored.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise damaged(path, "it has no format_version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path.parent} is in run format {version}, and this wptfast reads up to {FORMAT_VERSION}; upgrade wptfast"
        )
    try:
        return TypeAdapter(RunConfig).validate_python(stored)
    except ValidationError as error:
        raise damaged(path, first_problem(error)) from error


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].lower()}"
