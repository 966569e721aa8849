import numpy as np
import pytest
from scipy.io import savemat

from wptfast.data.cwru import catalogue
from wptfast.experiments.experiment import Context


@pytest.fixture(scope="session")
def cwru_folder(tmp_path_factory):
    """Files under CWRU's names. Each class is a tone, louder and 400 Hz higher than the last, in a little noise."""
    folder = tmp_path_factory.mktemp("cwru")
    files = [file for file in catalogue() if file.fault_end != "FE"]
    labels = sorted({file.label for file in files})
    for file in files:
        time = np.arange(file.sample_rate) / file.sample_rate
        rank = 1 + labels.index(file.label)
        tone = rank**0.5 * np.sin(2 * np.pi * 400 * rank * time)
        signal = tone + np.random.default_rng(file.number).normal(0, 0.2, len(time))
        savemat(folder / file.name, {f"X{file.number:03}_DE_time": signal[:, None]})
    return folder


@pytest.fixture
def context(cwru_folder):
    return Context(cwru_folder, scale=0.04)
