from dataclasses import replace

import numpy as np
import pytest
import torch

from wptfast.experiments.experiment import Context
from wptfast.experiments.protocols import MaProtocol
from wptfast.experiments.xiong.settings import CASE_ONE, CASE_TWO


def pairs(windows):
    """Two neighbouring float32 samples of noise identify a place in a recording."""
    return np.ascontiguousarray(torch.as_tensor(windows).unfold(-1, 2, 1)).view(np.int64).ravel()


def shared(one, other):
    return np.isin(pairs(one.windows[:20]), pairs(other.windows)).mean()


def conditions(samples, dataset):
    firsts = pairs(samples.windows[..., :2])
    return {int(item.condition) for item in dataset.recordings if np.isin(firsts, pairs(item.recording.signal)).any()}


@pytest.mark.parametrize(
    ("protocol", "table_row", "held_out"),
    [
        (CASE_ONE.data_sets["A"], (15_000, 500, 4_500), {3}),
        (CASE_ONE.data_sets["B"], (10_000, 1_000, 9_000), {2, 3}),
        (CASE_TWO.data_sets["A"], (60_000, 1_500, 13_500), {1, 2, 3}),
        (CASE_TWO.data_sets["B"], (45_000, 3_000, 27_000), {1, 5, 7, 9, 11, 15}),
    ],
)
def test_xiong_sides_follow_tables_2_and_10(context, protocol, table_row, held_out):
    sides = protocol.sides(0, replace(context, scale=0.004))
    assert [len(side) * 250 for side in (sides.train, sides.validation, sides.test)] == list(table_row)
    assert len(set(sides.train.labels.bincount().tolist())) == 1
    assert conditions(sides.test, sides.dataset) == held_out
    assert conditions(sides.validation, sides.dataset) <= held_out
    assert not conditions(sides.train, sides.dataset) & held_out


def test_the_papers_windows_leak_and_the_projects_do_not(context):
    paper, ours = (MaProtocol("B", leak_free).sides(0, context) for leak_free in (False, True))
    assert shared(paper.test, paper.train) > 0.5
    assert shared(ours.test, ours.train) == shared(ours.test, ours.validation) == 0
    assert shared(ours.validation, ours.train) == 0
    for sides in (paper, ours):
        assert [len(side) for side in (sides.train, sides.validation, sides.test)] == [320, 40, 40]
        assert conditions(sides.train, sides.dataset) == {1}
        others = {load: conditions(samples, sides.dataset) for load, samples in sides.other_loads.items()}
        assert others == {"A": {0}, "C": {2}, "D": {3}}


@pytest.mark.parametrize(("leak_free", "hertz"), [(False, 1000), (True, 4000)])
def test_only_the_papers_protocol_misreads_the_healthy_rate(context, leak_free, hertz):
    sides = MaProtocol("A", leak_free).sides(0, context)
    healthy = sides.train.windows[sides.train.labels == sides.dataset.classes.index("normal")]
    assert torch.fft.rfft(healthy).abs().mean(0).argmax() * 12_000 / 1024 == pytest.approx(hertz, abs=12)


def test_a_truncated_file_is_noted(real_data):
    sides = MaProtocol().sides(0, Context(real_data / "cwru", scale=0.01))
    short = [item.source for item in sides.dataset.recordings if item.recording.samples < 120_000]
    assert [note.split()[0] for note in sides.notes] == short
