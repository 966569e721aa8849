"""A trained model as it is stored, loaded and used."""

from wptfast.runs.prediction import Prediction
from wptfast.runs.run import Run, load

__all__ = ["Prediction", "Run", "load"]
