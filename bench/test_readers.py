"""Each reader, the simulator and the windows, on a small and a large input."""

from functools import partial

import numpy as np
import pytest
import pyuff
import soundfile
import torch
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from wptfast.data import (
    SignalSpec,
    WindowSource,
    conform_blocks,
    load_dataset,
    read_blocks,
    read_recording,
    simulate_spindle,
    whole_recordings,
)

RATE = 25600


def noise(seconds, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, round(seconds * RATE)).astype(np.float32)


def write_table(path, signal, header="time (s),x (g)", delimiter=","):
    table = np.column_stack([np.arange(len(signal)) / RATE, signal])
    np.savetxt(path, table, fmt="%.7f", delimiter=delimiter, header=header, comments="")


def write_tdms(path, signal):
    with TdmsWriter(path) as writer:
        for start in range(0, len(signal), RATE):
            writer.write_segment([ChannelObject("rig", "x", signal[start : start + RATE], {"wf_increment": 1 / RATE})])


def write_uff(path, signal):
    nodes = {"rsp_node": 1, "rsp_dir": 1, "ref_node": 1, "ref_dir": 1}
    axes = {f"{axis}_spec_data_type": 0 for axis in ("abscissa", "ordinate", "orddenom")}
    function = {"type": 58, "func_type": 1, "binary": 1, "abscissa_spacing": 1, **nodes, **axes}
    pyuff.UFF(str(path)).write_sets(function | {"x": np.arange(len(signal)) / RATE, "data": signal.astype(float)})


LVM_HEADER = f"LabVIEW Measurement\t\nX_Columns\tOne\n\t\nChannels\t1\t\nDelta_X\t{1 / RATE}\t\nX_Value\tx\tComment"
WRITERS = {
    "csv": write_table,
    "lvm": partial(write_table, header=LVM_HEADER, delimiter="\t"),
    "mat": lambda path, signal: savemat(path, {"x": signal.astype(float)}),
    "npy": np.save,
    "npz": np.savez,
    "tdms": write_tdms,
    "uff": write_uff,
    "wav": lambda path, signal: soundfile.write(path, signal, RATE),
}


def timed(benchmark, function, *args, **options):
    return benchmark.pedantic(function, args, options, rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("seconds", [0.1, 60])
def test_read(benchmark, tmp_path, suffix, seconds):
    benchmark.group = f"read {seconds} s at 25.6 kHz"
    path, signal = tmp_path / f"run.{suffix}", noise(seconds)
    WRITERS[suffix](path, signal)
    np.testing.assert_allclose(timed(benchmark, read_recording, path).signal[0], signal, atol=1e-4)


@pytest.mark.parametrize("model_rate", [RATE, 12000])
def test_an_hour_of_wav_in_blocks(benchmark, tmp_path, model_rate):
    benchmark.group = "an hour of 25.6 kHz WAV, brought to the model's rate"
    path, minute = tmp_path / "hour.wav", noise(60)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for _ in range(60):
            file.write(minute)

    def count_samples():
        return sum(block.shape[1] for block in conform_blocks(read_blocks(path), SignalSpec(model_rate)))

    assert timed(benchmark, count_samples) == 3600 * model_rate
    path.unlink()


@pytest.mark.parametrize("seconds", [0.1, 3, 10])
def test_simulate(benchmark, seconds):
    benchmark.group = "simulate 75 recordings"
    assert len(timed(benchmark, simulate_spindle, seconds).recordings) == 75


@pytest.mark.parametrize(("count", "seconds"), [(5000, 0.1), (20, 60)])
def test_check_for_repeats(benchmark, count, seconds):
    benchmark.group = "build a data set from arrays"
    arrays = {"a": [noise(seconds, seed) for seed in range(count)]}
    assert len(timed(benchmark, load_dataset, arrays, sample_rate=RATE).recordings) == count


def test_draw_windows(benchmark):
    benchmark.group = "draw and gather 10,000 windows of 1024"
    dataset = simulate_spindle()
    source, generator = WindowSource(dataset, whole_recordings(dataset), 1024), torch.Generator()
    assert timed(benchmark, lambda: source.draw(10_000, generator)[:]).shape == (10_000, 1, 1024)
