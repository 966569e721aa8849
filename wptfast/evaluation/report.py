"""report.html: one self-contained page about a run."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
import torch

from wptfast.data import Windows
from wptfast.evaluation import figures
from wptfast.evaluation.inference import Scorer
from wptfast.evaluation.scores import thinned
from wptfast.evaluation.sources import short_names
from wptfast.models import Network
from wptfast.ops import wpt
from wptfast.ops.reference import filter_pair

_PICTURE_WAVELET = "db8"
_PICTURE_LEVEL = 4
_MOST_PICTURES = 40
_MOST_EMBEDDED = 400
_FEWEST_EMBEDDED = 10


def render_report(
    config: Mapping[str, Any],
    metrics: Mapping[str, Any],
    scorer: Scorer,
    untrained: Network,
    examples: Windows,
    test: Windows,
) -> str:
    """`config` and `metrics` are the run's two JSON files. `examples` holds one window of each class."""
    classes, rate, kept = config["classes"], config["sample_rate"], metrics["validation"]["epoch"]
    shown = examples[examples.labels.argsort()[:_MOST_PICTURES]][:, 0].cpu()
    bands = wpt(shown - shown.mean(-1, keepdim=True), _PICTURE_WAVELET, _PICTURE_LEVEL).numpy()
    embedded = thinned(test, _MOST_EMBEDDED)
    points = _tsne(scorer.over(embedded)[1].cpu().numpy())

    with figures.report_style():
        drawn = {
            "curves": figures.learning_curves(metrics["history"], kept),
            "packets": figures.packet_pictures(bands, classes[:_MOST_PICTURES], config["window"] / rate, rate),
        }
        if untrained.wpt is not None:
            learned = [torch.tensor(epoch["filters"]) for epoch in metrics["history"] if epoch["filters"]]
            pairs = torch.stack([filter_pair(taps) for taps in (untrained.wpt.filters.detach().cpu(), *learned)])
            drawn["filter"] = figures.filter_history(pairs.numpy(), kept, rate)
        if points is not None:
            drawn["embedding"] = figures.embedding(points, embedded.labels.cpu().numpy(), classes)
    picture = {"wavelet": _PICTURE_WAVELET, "level": _PICTURE_LEVEL}
    return render_page(
        "report.html",
        config,
        metrics,
        drawn,
        picture=picture,
        embedded=len(embedded),
        ignores_gain=untrained.ignores_gain,
    )


def render_page(
    template: str, config: Mapping[str, Any], metrics: Mapping[str, Any], drawn: Mapping[str, bytes], **values: Any
) -> str:
    """Fills report.html, or a template that extends it, with the model's own SVG figures and `values`."""
    with figures.report_style():
        drawn = {
            **drawn,
            "noise": figures.accuracy_against_noise(metrics["test"]["noise"], metrics["test"]["accuracy"]),
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wptfast.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["grouped"] = "{:,.0f}".format
    return environment.get_template(template).render(
        config=config,
        metrics=metrics,
        figures={name: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" for name, svg in drawn.items()},
        names=short_names(row["source"] for rows in config["data"]["split"]["sides"].values() for row in rows),
        **values,
    )


def _tsne(features: np.ndarray) -> np.ndarray | None:
    """(windows, 2), or None where there is nothing to arrange."""
    if len(np.unique(features, axis=0)) < _FEWEST_EMBEDDED:
        return None
    from sklearn.manifold import TSNE

    return TSNE(perplexity=min(30, len(features) / 4), max_iter=500, random_state=0).fit_transform(features)
