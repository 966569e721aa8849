import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import wptfast
from wptfast import _C

# Fixtures here only choose a device or an instruction set, so examples can share them.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Parallel workers inherit this. Idle threads that spin would take the cores from the other worker, and triple the time.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def real_data():
    if "WPTFAST_TEST_DATA" not in os.environ:
        pytest.skip("WPTFAST_TEST_DATA does not name a folder of real recordings")
    return Path(os.environ["WPTFAST_TEST_DATA"])


@pytest.fixture
def use_instruction_set():
    """Switches the CPU kernels until the test ends."""
    default = _C.instruction_set()
    yield _C.use_instruction_set
    _C.use_instruction_set(default)


@pytest.fixture(params=_C.instruction_sets())
def instruction_set(request, use_instruction_set):
    """Runs a test under each instruction set that this CPU has."""
    use_instruction_set(request.param)


@pytest.fixture(scope="session")
def stored():
    """Written by the first release from `tiny_runs.arrays()`. It must open for ever, so never write it again."""
    return Path(__file__).parent / "runs" / "version-1" / "light"


@pytest.fixture(scope="session")
def run(stored):
    return wptfast.load(stored)
