"""Training: recipes, the loop, and the workflow from data to a run folder."""

from wptfast.runs import load
from wptfast.training.workflow import train

__all__ = ["load", "train"]
