"""What the ops accept. The kernels trust these checks, and fake tensors and the reference pass through them too."""

import math
import os
from collections.abc import Sequence

import torch

from wptfast import _C
from wptfast.errors import InputError
from wptfast.ops.reference import node_length

# In the order of `Dtype` in csrc/job.h.
SUM_DTYPE = {
    torch.float32: torch.float32,
    torch.float64: torch.float64,
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
}
MAX_LEVEL = 40
_HOST_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def sum_dtype(dtype: torch.dtype, argument: str) -> torch.dtype:
    """The type of the filters and sums for a signal or coefficients of `dtype`."""
    if dtype not in SUM_DTYPE:
        raise TypeError(f"{argument} has dtype {dtype}; it must be float32, float64, float16 or bfloat16")
    return SUM_DTYPE[dtype]


def check_level(level: int) -> None:
    if not 0 <= level <= MAX_LEVEL:
        reason = "" if level < 0 else f": 2**{level} bands would not fit in memory"
        raise InputError(f"level is {level}; it must be from 0 to {MAX_LEVEL}{reason}")


def check_filter_shape(shape: Sequence[int]) -> None:
    if len(shape) != 1 and (len(shape) != 2 or shape[0] != 2):
        raise InputError(f"wavelet has shape {tuple(shape)}; it must be (taps,) or (2, taps)")
    if shape[-1] % 2 or not 2 <= shape[-1] <= _C.MAX_TAPS:
        raise InputError(f"wavelet has {shape[-1]} taps; it must have an even number from 2 to {_C.MAX_TAPS}")


def check_devices(data: torch.device, filters: torch.device) -> None:
    if data != filters:
        raise InputError(f"wavelet is on {filters} and the data on {data}; they must be on the same device")


def check_filters(data_dtype: torch.dtype, shape: Sequence[int], dtype: torch.dtype) -> None:
    check_filter_shape(shape)
    if dtype != sum_dtype(data_dtype, "the data"):
        raise TypeError(f"filters have dtype {dtype}; for {data_dtype} data they must be {SUM_DTYPE[data_dtype]}")


def coeffs_shape(signal_shape: Sequence[int], level: int) -> tuple[int, ...]:
    check_level(level)
    if len(signal_shape) == 0 or signal_shape[-1] == 0:
        raise InputError(f"x has shape {tuple(signal_shape)}; it must have a time axis with at least one sample")
    return (*signal_shape[:-1], 2**level, node_length(signal_shape[-1], level))


def count_levels(shape: Sequence[int]) -> int:
    """The level of coefficients of this shape."""
    bands = int(shape[-2]) if len(shape) >= 2 else 0
    if bands == 0 or bands & (bands - 1) or shape[-1] == 0:
        raise InputError(f"coeffs has shape {tuple(shape)}; it must have 2**level bands of at least one sample")
    return bands.bit_length() - 1


def signal_shape(shape: Sequence[int], length: int) -> tuple[int, ...]:
    """The shape of the signals of `length` samples that have coefficients of this shape."""
    level = count_levels(shape)
    if node_length(length, level) != shape[-1]:
        longest = shape[-1] * 2**level
        raise InputError(
            f"length is {length}; for {2**level} bands of {shape[-1]} samples it must be "
            f"from {longest - 2**level + 1} to {longest}"
        )
    return (*shape[:-2], length)


def check_fits_in_memory(shape: Sequence[int], dtype: torch.dtype) -> None:
    """The system may promise more memory than it has, and kill the process once the kernel touches it."""
    size = math.prod(shape) * dtype.itemsize
    if size > _HOST_MEMORY:
        raise InputError(
            f"level {count_levels(shape)} gives coefficients of shape {tuple(shape)}, or {size / 2**30:,.0f} GiB; "
            f"they must fit in this machine's {_HOST_MEMORY / 2**30:,.0f} GiB of memory"
        )
