"""Layers."""

from wptfast.nn.chain import ConvChain
from wptfast.nn.wpt import WPT

__all__ = ["WPT", "ConvChain"]
