"""The NEON kernels: cross-compiled for 64-bit Arm, and run under qemu-user."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from oracles import assert_close_in_norm
from torch import nn

from wptfast.nn.chain import conv_unit
from wptfast.nn.chain_layout import ChainLayout
from wptfast.ops import profile

CSRC = Path(__file__).parents[2] / "csrc"
COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"
# As in CMakeLists.txt.
FLAGS = ["-std=c++20", "-O3", "-Wall", "-Wextra", "-Werror", "-ffp-contract=fast", "-DWPTFAST_ISA=baseline"]

pytestmark = pytest.mark.skipif(
    not (shutil.which(COMPILER) and shutil.which(EMULATOR)), reason="needs Debian's g++-aarch64-linux-gnu and qemu-user"
)


@pytest.fixture(scope="module")
def on_arm(tmp_path_factory):
    """Runs a check of csrc/testing/cpu_checks.cpp on numbers and tensors, and returns the tensors that it prints."""
    folder = tmp_path_factory.mktemp("arm")
    names = re.findall(r"\w+\.cpp", (CSRC / "cpu/sources.cmake").read_text())
    sources = [CSRC / "testing/cpu_checks.cpp", *(CSRC / "cpu" / name for name in names)]

    def compile_source(source):
        subprocess.run([COMPILER, *FLAGS, f"-I{CSRC}", "-c", source], cwd=folder, check=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compile_source, sources))
    subprocess.run([COMPILER, "-static", *folder.glob("*.o"), "-o", folder / "checks"], check=True)

    def run(check, *problem):
        lists = [[each.numel(), *each.flatten().tolist()] if torch.is_tensor(each) else [each + 0] for each in problem]
        text = " ".join(str(number) for numbers in lists for number in numbers)
        # The oldest core in use, which has none of the later extensions.
        command = [EMULATOR, "-cpu", "cortex-a53", folder / "checks", check]
        result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600, check=False)
        assert result.returncode == 0, result.stderr
        return [torch.tensor(list(map(float, line.split()))) for line in result.stdout.splitlines()]

    return run


def test_the_transform_matches_the_oracle(on_arm):
    assert on_arm("transform") == []


@pytest.mark.parametrize(("batch", "length", "average"), [(32, 64, True), (5, 37, False)])
def test_the_chain_matches_torch(on_arm, batch, length, average):
    layers = [*conv_unit(16, 7, 11), nn.MaxPool1d(2), *conv_unit(7, 16, 3), nn.Conv1d(16, 10, 1)]
    model = nn.Sequential(*layers, *([nn.AdaptiveAvgPool1d(1), nn.Flatten()] if average else []))
    (run,), x = ChainLayout(model).steps, torch.randn(batch, 16, length, requires_grad=True)
    output = model(x)
    output_grad = torch.randn_like(output)
    input_grad, *grads = torch.autograd.grad(output, [x, *run.parameters], output_grad)
    expected = output, input_grad, torch.cat([grad.flatten() for grad in grads]), model.eval()(x)

    stages = len(run.chain.stages), *(field for stage in run.chain.stages for field in stage)
    found = on_arm("chain", *stages, average, batch, length, len(run.parameters), *run.parameters, x, output_grad)
    for result, reference in zip(found, expected, strict=True):
        assert_close_in_norm(result, reference.detach().flatten(), 1e-5)


@pytest.mark.parametrize("revision", profile.LAYOUTS)
@pytest.mark.parametrize(("length", "level"), [(1024, 7), (2501, 4)])
def test_the_band_profile_matches_torch(on_arm, length, level, revision):
    x, filters, layout = torch.randn(3, length), torch.randn(8) / 8**0.5, profile.LAYOUTS[revision]
    sizes = len(x), length, profile._envelope_stride(length)
    bands = layout.coarse_level, layout.fine_levels(level), layout.kept, layout.jointly
    limits = profile._CLIP, layout.floor, profile._LEAST_LEVEL, profile._RHYTHM_FLOOR, profile._TINY
    (found,) = on_arm("profile", *sizes, *bands, *limits, filters, x)
    expected = profile.band_profile(x.double(), filters.double(), filters.double(), level, revision)
    assert_close_in_norm(found, expected.flatten(), 1e-5)
