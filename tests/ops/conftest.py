import pytest
import torch

from wptfast import _C

needs_gpu = pytest.mark.skipif(
    not (torch.cuda.is_available() and _C.HAS_CUDA), reason="needs a GPU and the CUDA kernels"
)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(params=[pytest.param("cuda", marks=needs_gpu)])
def gpu(request):
    return request.param


@pytest.fixture(params=[*_C.instruction_sets(), pytest.param("cuda", marks=needs_gpu)])
def kernel_device(request, use_instruction_set):
    """A device, once for each copy of the kernels: every instruction set of this CPU, and CUDA."""
    if request.param == "cuda":
        return "cuda"
    use_instruction_set(request.param)
    return "cpu"
