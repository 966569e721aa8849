"""The fused ops, as functions."""

from wptfast.ops.native import kernels
from wptfast.ops.transform import band_edges, iwpt, wpt

__all__ = ["band_edges", "iwpt", "kernels", "wpt"]
