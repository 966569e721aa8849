"""Layers."""

from wptfast.nn.wpt import WPT

__all__ = ["WPT"]
