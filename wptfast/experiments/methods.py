"""The things that the papers train: networks, through the one loop, and scikit-learn's classifiers."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wptfast.evaluation.history import Epoch
from wptfast.evaluation.inference import Scorer
from wptfast.evaluation.scaling import Scaling
from wptfast.experiments.features import packet_energies, statistical_features
from wptfast.experiments.protocols import Samples, Sides
from wptfast.models import Network, create_model
from wptfast.training.hardware import precision_for
from wptfast.training.loop import Checkpoint, fit
from wptfast.training.recipes import Recipe

Watcher = Callable[[int, Network], None]
"""Is shown the network after each epoch, and before the first as epoch 0."""


@dataclass(frozen=True)
class Fitted:
    """`predict` maps raw windows to class indices. `facts` about the training go into the trial's measurements."""

    predict: Callable[[Tensor], Tensor]
    facts: dict[str, Any]
    network: Network | None = None
    scaling: Scaling = Scaling()  # noqa: RUF009


def accuracy(predicted: Tensor, samples: Samples) -> float:
    return (predicted == samples.labels).sum().item() / len(samples)


@dataclass(frozen=True)
class NetworkMethod:
    """A model of the registry, trained on the same windows in every epoch.

    Attributes:
        check_every: Only these epochs, and the last, can be kept.
        stop_early: Keep the first epoch with the best validation accuracy, and so stop once that is 100%. Otherwise
            run every epoch and keep the last of the best.
    """

    model: str
    recipe: Recipe
    options: tuple[tuple[str, str | int | bool], ...] = ()
    check_every: int = 1
    stop_early: bool = True

    def create(self, classes: int) -> Network:
        return create_model(self.model, num_classes=classes, **dict(self.options))

    def fit(self, sides: Sides, seed: int, watch: Watcher = lambda *_: None) -> Fitted:
        device = sides.train.labels.device
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            network = self.create(len(sides.dataset.classes)).to(device)
        scaling = Scaling.fit(self.recipe.scaling, sides.train.windows)
        precision = precision_for(self.recipe.bfloat16, device)
        keeper = _Keeper(self, watch)
        watch(0, network)
        with suppress(_Saturated):
            options: dict[str, Any] = {"scaling": scaling, "seed": seed, "precision": precision, "on_epoch": keeper}
            fit(network, self.recipe, sides.train.shuffled, sides.validation, **options)
        network.load_state_dict(keeper.weights)
        facts = {
            "precision": precision,
            "epochs": keeper.checked[-1].number,
            "kept_epoch": keeper.kept.number,
            "validation_accuracy": keeper.kept.validation_accuracy,
            "validation_history": [epoch.validation_accuracy for epoch in keeper.checked],
        }
        return Fitted(Scorer(network, scaling).labels, facts, network, scaling)


class _Saturated(Exception):
    """No later epoch can be kept."""


class _Keeper:
    """The papers' choice of epoch, which looks at validation accuracy alone."""

    kept: Epoch
    weights: dict[str, Tensor]

    def __init__(self, method: NetworkMethod, watch: Watcher) -> None:
        self._method, self._watch = method, watch
        self._best = -1.0
        self.checked: list[Epoch] = []

    def __call__(self, network: Network, checkpoint: Checkpoint) -> None:
        method, epoch = self._method, checkpoint.history[-1]
        self._watch(epoch.number, network)
        if epoch.number % method.check_every and epoch.number < method.recipe.epochs:
            return
        self.checked.append(epoch)
        score = epoch.validation_accuracy or 0.0
        if score > self._best or (score == self._best and not method.stop_early):
            self._best, self.kept, self.weights = score, epoch, copy.deepcopy(network.state_dict())
        if score == 1 and method.stop_early:
            raise _Saturated


@dataclass(frozen=True)
class ClassicalMethod:
    """One of scikit-learn's classifiers, with its default settings, on standardised features."""

    classifier: str
    packet_energies: bool = False
    """In place of the 23 statistical features."""

    def fit(self, sides: Sides, seed: int, watch: Watcher | None = None) -> Fitted:
        from sklearn import ensemble, neighbors, neural_network, pipeline, preprocessing, svm

        classifiers = {
            "ann": partial(neural_network.MLPClassifier, early_stopping=True, random_state=seed),
            "svm": svm.SVC,
            "knn": neighbors.KNeighborsClassifier,
            "random-forest": partial(ensemble.RandomForestClassifier, random_state=seed),
            "adaboost": partial(ensemble.AdaBoostClassifier, random_state=seed),
        }
        model = pipeline.make_pipeline(preprocessing.StandardScaler(), classifiers[self.classifier]())
        model.fit(self._features(sides.train.windows), sides.train.labels.cpu().numpy())

        def predict(windows: Tensor) -> Tensor:
            return torch.from_numpy(model.predict(self._features(windows))).to(windows.device)

        return Fitted(predict, {"validation_accuracy": accuracy(predict(sides.validation.windows), sides.validation)})

    def _features(self, windows: Tensor) -> np.ndarray:
        extract = packet_energies if self.packet_energies else statistical_features
        return torch.cat([extract(batch[:, 0]) for batch in windows.split(256)]).cpu().numpy()


Method = NetworkMethod | ClassicalMethod
