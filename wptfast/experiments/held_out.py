"""CWRU trained on as `wptfast train` does, for experiments that vary the recipe and choose their own test windows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from wptfast.data import Dataset, Windows, WindowSource
from wptfast.evaluation.inference import Scorer, batches
from wptfast.training.hardware import precision_for
from wptfast.training.job import Job, sample_of
from wptfast.training.loop import fit
from wptfast.training.recipes import Recipe
from wptfast.training.settings import TrainSettings
from wptfast.training.workflow import VALIDATION_WINDOWS_PER_CLASS

_TEST_WINDOWS_PER_CLASS = 300


def train_with(recipe: Recipe, dataset: Dataset, settings: TrainSettings, device: torch.device) -> tuple[Job, Scorer]:
    """The scorer is on the CPU."""
    job = Job.prepare(dataset, replace(settings, scaling=recipe.scaling), device)
    network, scaling = job.new_network(), job.config.preprocessing
    draw = partial(job.training.draw, recipe.windows_per_class * len(dataset.classes))
    validation = sample_of(job.source(job.split.validation), VALIDATION_WINDOWS_PER_CLASS)
    precision = precision_for(recipe.bfloat16, device)
    fit(network, recipe, draw, validation, scaling=scaling, seed=settings.seed, precision=precision)
    return job, Scorer(network.cpu(), scaling)


def draw_test_windows(source: WindowSource, generator: torch.Generator) -> Windows:
    return source.draw(_TEST_WINDOWS_PER_CLASS * len(source.classes), generator)


def accuracy_on(scorer: Scorer, windows: Windows, change: Callable[[Tensor], Tensor] = torch.clone) -> float:
    predicted = torch.cat([scorer(change(batch))[0].argmax(1) for batch in batches(windows)])
    return round((predicted == windows.labels).double().mean().item(), 5)
