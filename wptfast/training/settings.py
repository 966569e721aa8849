"""What a user can choose about a training run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from wptfast.bearing import Machine
from wptfast.errors import InputError
from wptfast.evaluation.scaling import ScalingKind
from wptfast.runs.config import first_problem
from wptfast.training.recipes import RECIPES, Recipe, default_recipe

_BUILT_IN_DATA = ("spindle-sim", "cwru", "cwru-bearings")
_MODEL_OPTIONS = ("wavelet", "level", "learnable", "depth", "first_kernel", "batch_norm")
_RECIPE_OVERRIDES = ("epochs", "windows_per_class", "batch_size", "scaling")

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class TrainSettings:
    """Everything that decides a run's result. Where the default is None, the data, model or recipe supplies one."""

    __pydantic_config__ = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    data: str | None = "spindle-sim"
    """spindle-sim (simulated), cwru, cwru-bearings, a folder with a subfolder for each class, or a CSV manifest."""
    data_dir: str | None = None
    """A folder that already holds the CWRU files."""
    channel: tuple[str | int, ...] = ()
    """The channels to read, by name or zero-based index."""
    sample_rate: Positive | None = None
    """In Hz, for recordings that do not state theirs."""
    window: Annotated[int, Field(ge=1, le=2**20)] | None = None
    """Samples per window. By default, a power of two that covers two shaft turns."""
    test_condition: tuple[str, ...] = ()
    """Working conditions to hold out for the test. By default the largest possible unit is held out."""
    refit: bool = False
    """Once the test score is taken, train the delivered model on all the data."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Decides the split, the initial weights and the windows."""

    model: str = "compact"
    """compact, light, light-1 to light-7, wpt-cnn or wpt-envelope.
    To compare with: vgg, cnn-2d, cnn-1d, wdcnn, wpt-resnet, lstm or sae."""
    rpm: Positive | None = None
    """wpt-envelope: the shaft speed of recordings that state none."""
    fault_orders: tuple[float, ...] = ()
    """wpt-envelope: inner, outer, ball and maybe cage frequency over the shaft's, where a recording states none."""
    geometry: tuple[float, ...] = ()
    """wpt-envelope, instead of --fault-orders: as in wptfast predict."""
    wavelet: str | None = None
    """A discrete PyWavelets name, such as db4."""
    level: int | None = None
    """The depth of the wavelet packet transform."""
    learnable: bool | None = None
    """Whether the wavelet filter is trained."""
    depth: int | None = None
    """Light models: the number of blocks, 3 to 6."""
    first_kernel: int | None = None
    """Light models: the length of the first convolution."""
    batch_norm: bool | None = None
    """wpt-cnn, vgg, cnn-2d and cnn-1d: normalise after each convolution."""

    recipe: str | None = None
    """compact, light, wpt-cnn, xiong-case-one or xiong-case-two. By default, the model's own."""
    epochs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Learning-rate schedules stretch to fit."""
    windows_per_class: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """How many fresh windows of each class make an epoch."""
    batch_size: Annotated[int, Field(ge=2, le=16_384)] | None = None
    """Windows per step, in each process."""
    learning_rate: Positive | None = None
    """The convolutions' base rate. The other rates keep their proportion to it."""
    scaling: ScalingKind | None = None
    """Divide each window by its own deviation (window), by that of the training data (global), or leave it (none)."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto takes bfloat16 where the hardware has it and the model gains from it."""

    def machine(self) -> Machine:
        return Machine(self.rpm, self.fault_orders, self.geometry)

    def model_options(self) -> dict[str, Any]:
        return self._chosen(_MODEL_OPTIONS)

    def resolved_recipe(self) -> Recipe:
        if self.recipe is not None and self.recipe not in RECIPES:
            raise InputError(f"unknown recipe {self.recipe!r}; choose from {', '.join(RECIPES)}")
        recipe = RECIPES[self.recipe] if self.recipe else default_recipe(self.model)
        recipe = replace(recipe, **self._chosen(_RECIPE_OVERRIDES))
        return recipe.with_learning_rate(self.learning_rate) if self.learning_rate else recipe

    def _chosen(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def parse_settings(given: Mapping[str, Any]) -> TrainSettings:
    """Checks settings from any source. Paths become absolute, so that stored settings work from any directory."""
    values = dict(given)
    known = [field.name for field in fields(TrainSettings)]
    if unknown := [name for name in values if name not in known]:
        raise InputError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(known)}")
    for name in ("channel", "test_condition"):
        if isinstance(value := values.get(name), str | int | float | None):
            values[name] = () if value is None else (value,)
    for name in ("data", "data_dir"):
        if isinstance(path := values.get(name), str | os.PathLike) and (name != "data" or path not in _BUILT_IN_DATA):
            values[name] = str(Path(path).expanduser().absolute())
    try:
        return TypeAdapter(TrainSettings).validate_python(values)
    except ValidationError as error:
        raise InputError(f"{first_problem(error)}, not {error.errors()[0]['input']!r}") from error
