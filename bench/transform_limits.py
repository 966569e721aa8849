"""The transform against the hardware: share of the multiply-add peak, gain from threads, and growth with size.

python bench/transform_limits.py
"""

import ctypes
import subprocess
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import torch

from wptfast import _C, wpt
from wptfast.nn import WPT

THREADS = torch.get_num_threads()
CASES = [
    (1024, 4096, "db4", 6),
    (4096, 1024, "db4", 3),
    (4096, 1024, "sym8", 4),
    (4, 2**20, "sym8", 5),
    (1, 2**22, "db4", 5),
]


def seconds(function):
    return median(timeit.repeat(function, number=1, repeat=41))


def peak_flops():
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).parents[1] / "csrc/testing/fma_peak.cpp", f"{folder}/peak.so"
        flags = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["c++", *flags, source, "-o", library], check=True)
        run = ctypes.CDLL(library).run_multiply_adds
    run.argtypes, run.restype = [ctypes.c_int64], ctypes.c_double
    steps = 50_000_000
    with ThreadPoolExecutor(THREADS) as pool:
        return THREADS * run(steps) / min(timeit.repeat(lambda: list(pool.map(run, [steps] * THREADS)), number=1))


def report(rows, length, wavelet, level, peak):
    x, larger = torch.randn(rows, length), torch.randn((10 * rows, length) if rows > 4 else (rows, 10 * length))
    fast = seconds(lambda: wpt(x, wavelet, level))
    torch.set_num_threads(1)
    alone = seconds(lambda: wpt(x, wavelet, level))
    torch.set_num_threads(THREADS)
    default = _C.instruction_set()
    _C.use_instruction_set(narrower := _C.instruction_sets()[-2:][0])
    narrow = seconds(lambda: wpt(x, wavelet, level))
    _C.use_instruction_set(default)
    growth = seconds(lambda: wpt(larger, wavelet, level)) / fast
    copy_growth = seconds(larger.clone) / seconds(x.clone)
    flops = 2 * x.numel() * level * len(WPT(wavelet, level).filters) / fast
    print(
        f"{rows:,} × {length:,}, {wavelet}, {level}: {flops / 1e9:.0f} GFLOP/s, {flops / peak:.0%} of the peak; "
        f"{alone / fast:.2f}× one thread; {narrow / fast:.2f}× {narrower}; "
        f"ten times the size takes {growth:.1f}× as long (a clone: {copy_growth:.1f}×)"
    )


if __name__ == "__main__":
    peak = peak_flops()
    print(f"{THREADS} threads, {_C.instruction_set()}: the peak is {peak / 1e9:.0f} GFLOP/s in float32")
    for case in CASES:
        report(*case, peak)
