"""One trial of Xiong et al., under their protocol or under the project's."""

import tempfile
import time
from dataclasses import dataclass

import torch

from wptfast.evaluation.inference import Scorer
from wptfast.evaluation.metrics import confusion_matrix
from wptfast.experiments.embedding import EMBEDDED_WINDOWS, embed
from wptfast.experiments.experiment import Context, Measurements
from wptfast.experiments.methods import Method, accuracy
from wptfast.experiments.protocols import XiongProtocol, file_notes
from wptfast.models import Network
from wptfast.training.recipes import Recipe
from wptfast.training.step import learns_filter
from wptfast.training.workflow import train


@dataclass(frozen=True)
class PaperTrial:
    """Trains `method` under the paper's protocol, and times its training and its test."""

    name: str
    protocol: XiongProtocol
    method: Method

    def run(self, seed: int, context: Context) -> Measurements:
        sides = self.protocol.sides(seed, context)
        filters = []

        def watch(_: int, network: Network) -> None:
            if network.wpt is not None and learns_filter(network):
                filters.append(_rounded(network.wpt.filters.tolist()))

        # On the CPU, process time is what other work on the machine cannot inflate.
        on_cpu = context.device.type == "cpu"
        clock = time.process_time if on_cpu else time.perf_counter
        began = clock()
        fitted = self.method.fit(sides, seed, watch)
        trained = clock()
        predicted = fitted.predict(sides.test.windows)
        score = accuracy(predicted, sides.test)
        tested = clock()

        classes = sides.dataset.classes
        measurements = fitted.facts | {
            "accuracy": score,
            "training_seconds": round(trained - began, 3),
            "testing_seconds": round(tested - trained, 3),
            "clock": f"CPU time on {torch.get_num_threads()} thread(s)" if on_cpu else "wall time with a GPU",
            "classes": classes,
            "confusion": confusion_matrix(
                sides.test.labels.cpu().numpy(), predicted.cpu().numpy(), len(classes)
            ).tolist(),
            "filters": filters,
            "notes": sides.notes,
        }
        if fitted.network and seed == 0:
            shown = sides.test.take(slice(EMBEDDED_WINDOWS))
            _, features = Scorer(fitted.network, fitted.scaling).over(shown)
            measurements |= {"embedding": embed(features), "embedded_labels": shown.labels.tolist()}
        return measurements


@dataclass(frozen=True)
class LeakFreeTrial:
    """The run that `wptfast train --model wpt-cnn` makes with the protocol's conditions held out.

    `recipe` is that command's default. It is a field so that trials of an earlier default are not taken for these.
    """

    name: str
    protocol: XiongProtocol
    recipe: Recipe

    def run(self, seed: int, context: Context) -> Measurements:
        with tempfile.TemporaryDirectory() as folder:
            run = train(
                self.protocol.data,
                data_dir=context.data_dir if self.protocol.data == "cwru" else None,
                model="wpt-cnn",
                test_condition=self.protocol.held_out,
                epochs=self.recipe.epochs,
                windows_per_class=context.scaled(self.recipe.windows_per_class),
                seed=seed,
                device=str(context.device),
                out=folder,
            )
            metrics, config = run.metrics, run.config
        start = config.create_network().wpt
        assert start is not None
        return {
            "precision": config.precision,
            "epochs": len(metrics["history"]),
            "kept_epoch": metrics["validation"]["epoch"],
            "validation_accuracy": metrics["validation"]["accuracy"],
            "validation_history": [epoch["validation_accuracy"] for epoch in metrics["history"]],
            "accuracy": metrics["test"]["accuracy"],
            "classes": config.classes,
            "confusion": metrics["test"]["confusion"],
            "filters": [
                _rounded(start.filters.tolist()),
                *(_rounded(epoch["filters"]) for epoch in metrics["history"]),
            ],
            "notes": file_notes(config.data.notes),
        }


def _rounded(taps: list[float]) -> list[float]:
    return [round(tap, 5) for tap in taps]
