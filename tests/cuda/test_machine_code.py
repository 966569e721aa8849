"""What nvcc makes of the kernels. Needs no GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "csrc/cuda/wpt.cu"
ARCHITECTURES = (75, 80, 90)
COMMON_TAPS = (2, 4, 6, 8, 16)

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The assembler's report, and the PTX for the newest architecture."""
    folder = tmp_path_factory.mktemp("nvcc")
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in ARCHITECTURES]
    options = ["-std=c++20", "-O3", "--Werror=all-warnings", "-Xptxas=-v", "--threads=0", "--fatbin", "--keep"]
    result = subprocess.run(
        ["nvcc", *options, *targets, SOURCE], cwd=folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stderr, (folder / f"wpt.compute_{ARCHITECTURES[-1]}.ptx").read_text()


@pytest.mark.parametrize("taps", COMMON_TAPS)
@pytest.mark.parametrize("kernel", ["forward", "backward"])
def test_float32_kernels_stay_in_registers(compiled, kernel, taps):
    report, _ = compiled
    found = re.findall(rf"Function properties for \w+{kernel}_kernelIfLi{taps}E\w+\s+(.*)", report)
    assert found == ["0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"] * len(ARCHITECTURES)


def test_the_only_atomic_counts_blocks(compiled):
    _, ptx = compiled
    assert set(re.findall(r"\s((?:atom|red)\.\S+)", ptx)) == {"atom.global.add.u32"}
