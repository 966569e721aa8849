"""report.html for wpt-envelope: the common page, with the head's weights and the evidence for each fault."""

from collections.abc import Mapping
from typing import Any

from wptfast.bearing import FAULTS
from wptfast.evaluation import figures
from wptfast.evaluation.evidence import Evidence
from wptfast.evaluation.evidence_figure import evidence_figure
from wptfast.evaluation.report import render_page
from wptfast.models.envelope import EnvelopeModel
from wptfast.models.fault_lines import NOISE_READINGS


def render_envelope_report(
    config: Mapping[str, Any], metrics: Mapping[str, Any], model: EnvelopeModel, examples: Mapping[str, Evidence]
) -> str:
    with figures.report_style():
        drawn = {"evidence": figures.svg(evidence_figure(examples))} if examples else {}
    weights = dict(zip(NOISE_READINGS, (model.layout @ model.weight).tolist(), strict=True))
    weights["bias"] = model.bias.tolist()
    return render_page("envelope_report.html", config, metrics, drawn, faults=FAULTS, weights=weights)
