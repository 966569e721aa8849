import statistics
from dataclasses import replace

import numpy as np
import pytest
import pywt
import torch

import wptfast
from wptfast.experiments.ma import published
from wptfast.experiments.ma import settings as ma
from wptfast.experiments.ma.trials import _under_noise
from wptfast.experiments.methods import accuracy
from wptfast.experiments.outcome import Outcome
from wptfast.experiments.protocols import MaProtocol, Samples
from wptfast.experiments.registry import EXPERIMENTS
from wptfast.experiments.xiong.settings import CASE_ONE, CASE_TWO, CLASSICAL, HEADLINE


def shortened(setting, epochs, **changes):
    method = replace(
        setting.method, recipe=replace(setting.method.recipe.with_learning_rate(5e-3), epochs=epochs), **changes
    )
    return replace(setting, method=method)


def outcome(name, results):
    experiment = EXPERIMENTS[name]
    return Outcome(experiment, {setting: [] for setting in experiment.settings} | results, 1)


def test_stopping_early_keeps_the_first_perfect_epoch_of_the_full_run(context):
    sides = MaProtocol().sides(0, context)
    early = shortened(ma.compared("wdcnn [24]"), 10, check_every=2).method
    weights = {}
    full = replace(early, stop_early=False).fit(
        sides, 0, lambda epoch, network: weights.update({epoch: network.classifier.weight.clone()})
    )
    first = 2 * (1 + full.facts["validation_history"].index(1))
    stopped = early.fit(sides, 0)
    assert stopped.facts["kept_epoch"] == stopped.facts["epochs"] == first < full.facts["kept_epoch"]
    assert torch.equal(stopped.network.classifier.weight, weights[first])


def test_the_best_epoch_is_restored_and_test_labels_play_no_part(context):
    sides = MaProtocol().sides(0, context)
    mislabelled = replace(sides.validation, labels=(sides.validation.labels + 1) % 10)
    fitted = shortened(ma.model_2(), 25, check_every=1).method.fit(replace(sides, validation=mislabelled, test=None), 0)
    history = fitted.facts["validation_history"]
    assert accuracy(fitted.predict(mislabelled.windows), mislabelled) == max(history) > history[-1]


@pytest.mark.parametrize(("exponent", "share"), [(1, 0.3), (2, 0.09)])
def test_noise_has_the_stated_share_of_the_power(exponent, share):
    samples = Samples(5 * torch.randn(16, 1, 1024, generator=torch.Generator().manual_seed(0)), torch.zeros(16))
    shares = []

    def predict(windows):
        shares.append(((windows - samples.windows).var() / samples.windows.var()).item())
        return samples.labels

    _under_noise({"any": predict}, samples, (0, 30), torch.Generator().manual_seed(1), exponent)
    assert shares == pytest.approx([0, *[share] * 10], rel=0.05)
    assert len(set(shares)) == 11


def test_a_ma_trial_fills_its_rows(context):
    trial = shortened(ma.model_2("B"), 30).run(0, context)
    scores = trial["scores"]
    assert scores["frozen"]["B"]["0"][0] > 0.9
    assert scores["frozen"]["B"]["100"] != scores["batch"]["B"]["100"]
    rows = {row[0]: row for row in outcome("ma-table-11", {ma.model_2("B"): [trial]}).tables[0].rows}
    assert (rows["BD"][8].ours, rows["BD"][8].published) == (100 * scores["frozen"]["D"]["100"][0], 95.52)
    assert rows["DB"][8].ours is None
    [transfers] = outcome("ma-table-13", {ma.model_2("B"): [trial]}).tables
    assert transfers.rows[0][2].ours is None, "three pairs are not the mean of twelve"


def test_each_tested_load_keeps_the_epoch_that_is_best_on_its_own_validation_windows(context):
    setting = shortened(ma.CHOSEN_ON_TESTED_LOAD["A"], 6, check_every=2)
    target, checks = MaProtocol("C").sides(0, context), []

    def watch(epoch, network):
        if epoch in (2, 4, 6):
            checks.append(
                [accuracy(network(side.windows).argmax(1), side) for side in (target.validation, target.test)]
            )

    setting.method.fit(MaProtocol("A").sides(0, context), 0, watch)
    scores = setting.run(0, context)["scores"]
    assert len({test for _, test in checks}) > 1
    assert scores["frozen"]["C"]["0"][0] == max(checks, key=lambda check: check[0])[1]
    assert list(scores["batch"]) == ["B", "C", "D"]


def test_equal_rows_of_different_tables_share_their_trials():
    assert ma.KERNELS["11"] == ma.MODELS["2"] == ma.DEPTHS["5"] == ma.PAPER["A"] == ma.compared("light-2")
    assert ma.KERNELS["3"] == ma.LEVELS["4"] != ma.PAPER["A"]


def test_table_13_is_transcribed_to_its_own_means():
    for *pairs, average in published.COMPARED_IN_TRANSFER.values():
        assert statistics.fmean(pairs) == pytest.approx(average, abs=0.08)


def test_pictures_follow_the_epochs_and_the_blocks(context, tmp_path):
    trial = shortened(ma.PICTURES, 1).run(0, replace(context, scale=0.01))
    assert list(trial["epochs"]) == ["Epoch 0", "Epoch 1"]
    assert list(trial["layers"]) == ["Wavelet packets", *(f"conv_{block}" for block in range(1, 7))]
    drawn = outcome("ma-figures", {ma.PICTURES: [trial]}).draw(tmp_path)
    assert [path.name for path in drawn] == ["ma-tsne-epochs.png", "ma-tsne-layers.png"]


def test_a_wpt_cnn_trial_follows_its_filter_and_is_labelled_as_simulated(context, tmp_path):
    setting = CASE_TWO.wpt_cnn(HEADLINE)
    tiny = replace(shortened(setting, 1), protocol=replace(setting.protocol, held_out=tuple(range(2, 16))))
    trial = tiny.run(0, replace(context, scale=0.001))
    assert trial["filters"][0] == pytest.approx([0, 0, *pywt.Wavelet("db2").dec_lo, 0, 0], abs=1e-5)
    assert trial["filters"][1] != trial["filters"][0]
    assert np.trace(trial["confusion"]) / np.sum(trial["confusion"]) == trial["accuracy"]
    assert len(outcome("xiong-spindle-figures", {setting: [trial]}).draw(tmp_path)) == 3
    for name in ("xiong-spindle-headline", "xiong-table-11", "xiong-table-12", "xiong-table-13"):
        for table in outcome(name, {setting: [trial]}).tables:
            assert "Simulated" in table.notes[0]
            assert not any(getattr(cell, "published", None) for row in table.rows for cell in row)


@pytest.mark.slow
def test_the_leak_free_trial_is_the_default_training_run(context, tmp_path):
    setting = CASE_ONE.leak_free("A")
    trial = replace(setting, recipe=replace(setting.recipe, epochs=1)).run(0, context)
    settings = {"model": "wpt-cnn", "test_condition": 3, "epochs": 1, "windows_per_class": 40}
    run = wptfast.train("cwru", data_dir=context.data_dir, out=tmp_path, device="cpu", **settings)
    assert trial["confusion"] == run.metrics["test"]["confusion"]
    assert trial["filters"][1] == pytest.approx(run.network.wpt.filters.tolist(), abs=1e-5)


@pytest.mark.parametrize("row", CLASSICAL)
def test_classical_methods_tell_tones_apart(context, row):
    trial = CASE_ONE.comparison()[row].run(0, context)
    assert trial["accuracy"] > {"AB": 0.15, "ANN": 0.5}.get(row, 0.95)
