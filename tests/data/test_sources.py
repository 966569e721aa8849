import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.signal import decimate, resample, resample_poly

from wptfast.data import LabelledRecording, Recording, SignalSpec, load_dataset
from wptfast.errors import InputError

A, B, C = np.random.default_rng(0).normal(scale=0.2, size=(3, 4000)).astype(np.float32)
MANIFEST = """path,label,condition,group,sample_rate,unit,rpm
runs/a.npy,healthy,low,1,12000,g,1797.5
runs/b.npy,Außenring,low,2,12000,g,1797.5
runs/c.npy,healthy,high,3,12000,g,900
"""


@pytest.fixture
def from_manifest(tmp_path):
    (tmp_path / "runs").mkdir()
    for name, signal in zip("abc", (A, B, C), strict=True):
        np.save(tmp_path / "runs" / f"{name}.npy", signal)

    def write_and_load(text, encoding="utf-8", **options):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        return load_dataset(tmp_path / "manifest.csv", **options)

    return write_and_load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MANIFEST, "utf-8"),
        (MANIFEST.replace("\n", "\r\n").replace("/", "\\"), "utf-8-sig"),
        (MANIFEST.replace(",", ";").replace(".5", ",5"), "cp1252"),
        (MANIFEST.replace(",", "\t"), "utf-16"),
        ("Rig 3\n\n" + MANIFEST.replace(",", " , ").replace("rpm\n", "rpm\n,,,,Hz,,1/min\n\n") + ",,,\n", "utf-8"),
        (MANIFEST.replace("path,label", "File,LABEL").replace("sample_rate", "Sample Rate (Hz)"), "utf-8"),
        (MANIFEST.replace("healthy,high", "Healthy,high").replace("12000", "12 kHz"), "utf-8"),
        (MANIFEST.replace("runs/a.npy", "Runs/A.NPY"), "utf-8"),
    ],
    ids=["clean", "windows", "german excel", "unicode text", "title and units", "headings", "typed by hand", "case"],
)
def test_manifests_as_people_save_them(from_manifest, text, encoding):
    dataset = from_manifest(text, encoding)
    assert [(item.label, item.condition, item.group, item.rpm) for item in dataset.recordings] == [
        ("healthy", "low", "1", 1797.5),
        ("Außenring", "low", "2", 1797.5),
        ("healthy", "high", "3", 900),
    ]
    assert_allclose([item.recording.signal[0] for item in dataset.recordings], [A, B, C])
    assert (dataset.spec.sample_rate, dataset.spec.unit, dataset.notes) == (12000, "g", ())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label", "kind", "columns path and label"),
        ("Außenring", "", "row 3 has no label"),
        ("low,2", "low,", "row 3 has no group"),
        ("b.npy", "d.npy", "row 3 names runs/d.npy"),
        ("3,12000", "3,12.000", "row 4, column sample_rate.*decimals or thousands"),
        ("3,12000", "3,", "c.npy does not state its sample rate"),
        ("900", "fast", "row 4, column rpm"),
        ("900", "900,5", "row 4 has more cells"),
        ("g,900", "V,900", "c.npy is in V"),
        ("b.npy", "a.npy", "same samples but have the labels healthy and Außenring"),
        ("c.npy", "a.npy", "same samples but have the groups 1 and 3"),
    ],
)
def test_manifest_mistakes_are_named(from_manifest, old, new, message):
    with pytest.raises(InputError, match=message):
        from_manifest(MANIFEST.replace(old, new))


def test_mixed_rates_and_units_are_brought_together_and_stated(from_manifest):
    dataset = from_manifest(MANIFEST.replace("2,12000,g", "2,48000,g").replace("g,900", "m/s2,900"))
    assert [item.recording.samples for item in dataset.recordings] == [4000, 1000, 4000]
    assert_allclose(dataset.recordings[2].recording.signal[0], C / 9.80665, rtol=1e-6)
    assert dataset.notes == (
        "1 recording(s) resampled from 48000 to 12000 Hz.",
        "1 recording(s) converted from m/s² to g.",
    )


def test_a_folder_with_a_manifest_keeps_its_groups(from_manifest, tmp_path):
    from_manifest(MANIFEST)
    assert [item.group for item in load_dataset(tmp_path).recordings] == ["1", "2", "3"]


def test_an_unknown_column_is_noted(from_manifest):
    assert "bearing" in from_manifest(MANIFEST.replace("group", "bearing")).notes[0]


def test_a_column_of_the_proper_name_wins_over_its_synonym(from_manifest):
    dataset = from_manifest("filename,Path,class,label,fs\nfirst,runs/a.npy,0,healthy,12000")
    assert dataset.classes == ("healthy",)
    assert "filename, class" in dataset.notes[0]
    with pytest.raises(InputError, match="several columns give the path"):
        from_manifest("filename,file,label\nfirst,runs/a.npy,healthy")


def test_class_folders(tmp_path):
    for folder in ("healthy/monday", "outer", ".git"):
        (tmp_path / folder).mkdir(parents=True)
    np.save(tmp_path / "healthy/monday/a.npy", A)
    np.savetxt(tmp_path / "outer/b.txt", B, fmt="%.4f")
    soundfile.write(tmp_path / "outer/copy of b.WAV", B / 2, 8000, subtype="PCM_16")
    for clutter in ("outer/README.txt", "outer/._b.txt", "outer/photo.jpg"):
        (tmp_path / clutter).write_text("no numbers")
    dataset = load_dataset(str(tmp_path), sample_rate=8000)
    assert [item.label for item in dataset.recordings] == ["healthy", "outer"]
    assert "2 file(s) passed over" in dataset.notes[0]
    assert "copy of b.WAV repeats" in dataset.notes[1]
    (tmp_path / "inner").mkdir()
    with pytest.raises(InputError, match="class 'inner' has no recordings"):
        load_dataset(tmp_path, sample_rate=8000)


@pytest.mark.parametrize("repeat", [A.copy(), A.round(3), 9.81 * A + 1, A[1000:2000], A[:2000]])
def test_copies_and_excerpts_are_left_out(repeat):
    dataset = load_dataset({"healthy": [A, C, repeat], "outer": B}, sample_rate=8000)
    assert [item.source for item in dataset.recordings] == ["healthy[0]", "healthy[1]", "outer[0]"]
    assert dataset.notes == ("healthy[2] repeats healthy[0] and is left out.",)


def at_rates(*signals_and_rates):
    return load_dataset([LabelledRecording(Recording(x, rate), "healthy") for x, rate in signals_and_rates])


LONG, OTHER = np.random.default_rng(1).normal(scale=0.2, size=(2, 40_000))
QUIET_START = np.hstack([np.zeros(4000), LONG])


@pytest.mark.parametrize(
    ("original", "copy", "rate"),
    [
        (LONG, decimate(LONG, 2), 4000),
        (LONG, resample_poly(LONG, 441, 480).round(3) * 9.81 + 1, 7350),
        (LONG, resample(LONG, 30_000)[:2500], 6000),
        (QUIET_START, resample_poly(QUIET_START, 3, 4), 6000),
    ],
)
def test_a_resampled_copy_is_left_out_and_does_not_lower_the_rate(original, copy, rate):
    dataset = at_rates((copy, rate), (OTHER, 8000), (original, 8000))
    assert dataset.notes == ("healthy[0] repeats healthy[2] and is left out.",)
    assert dataset.spec.sample_rate == 8000


@pytest.mark.parametrize(
    ("samples", "kept"), [((30_000, 20_000), "healthy[1]"), ((39_440, 19_880, 10_000), "healthy[2]")]
)
def test_one_of_several_rates_is_kept_and_length_comes_first(samples, kept):
    versions = [(resample_poly(LONG, 1, 2**index)[:count], 8000 / 2**index) for index, count in enumerate(samples)]
    assert [item.source for item in at_rates(*versions).recordings] == [kept]


@pytest.mark.parametrize("beginning", [np.repeat([0.0, 50.0], 400), 100 * np.eye(800)[400], LONG[:8000]])
def test_recordings_at_two_rates_that_only_begin_alike_are_both_kept(beginning):
    one, other = (np.hstack([beginning, rest[8000:]]) for rest in (LONG, OTHER))
    assert len(at_rates((one, 8000), (decimate(other, 2), 4000)).recordings) == 2


def test_one_machines_tones_at_two_rates_are_not_repeats():
    def hum(noise, rate):
        return sum(np.sin(2 * np.pi * hz * np.arange(len(noise)) / rate) for hz in (30, 60, 90, 345)) + noise / 50, rate

    assert len(at_rates(hum(LONG, 8000), hum(OTHER, 4000), hum(C, 6000)).recordings) == 3


def test_files_cut_with_overlap_are_refused():
    with pytest.raises(InputError, match=r"healthy\[1\] and healthy\[0\] hold the same samples in part"):
        load_dataset({"healthy": [A[1500:], A[:2000]], "outer": B}, sample_rate=8000)


def test_shared_tones_and_silence_are_not_repeats():
    tone, silence = np.sin(np.arange(4000) / 3), np.zeros(2000)
    signals = [tone + A / 10, tone + B / 10, np.hstack([silence, A]), np.hstack([silence, B])]
    assert load_dataset({"healthy": signals}, sample_rate=8000).notes == ()


def test_the_fingerprint_survives_resampling():
    own, other = (load_dataset({"a": A}, sample_rate=8000, spec=spec) for spec in (None, SignalSpec(4000)))
    assert own.recordings[0].fingerprint == other.recordings[0].fingerprint != Recording.from_array(B).fingerprint()


def test_arrays_with_conditions_and_either_axis_order():
    items = [
        LabelledRecording(Recording(np.stack([A, B])), 0, condition=1),
        LabelledRecording(Recording(np.stack([B, C], axis=1)), 1, condition=2),
    ]
    dataset = load_dataset(items, sample_rate=8000)
    assert (dataset.classes, dataset.conditions, dataset.spec.channels) == (("0", "1"), ("1", "2"), 2)
    assert_allclose(dataset.recordings[1].recording.signal, [B, C])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"a": A}, {}, r"a\[0\] does not state its sample rate"),
        ({"a": A}, {"sample_rate": -1}, "positive"),
        ({"a": np.stack([A, 0 * A])}, {"sample_rate": 1}, r"a\[0\]: channel 1 is constant"),
        ({"a": A, "b": []}, {"sample_rate": 1}, "class 'b' has no recordings"),
        ({"a": [A, C], "b": np.stack([B, A])}, {"sample_rate": 1}, r"b\[0\] has 2 channel"),
        ({"": A}, {"sample_rate": 1}, "empty label"),
        ([A, B], {"sample_rate": 1}, "give arrays by class"),
        (np.stack([A, B]), {"sample_rate": 1}, "give arrays by class"),
        ("no-such-data", {}, "there is no no-such-data"),
        ("spindle-sim", {"data_dir": "."}, "--data-dir is for --data cwru"),
        ("spindle-sim", {"channel": 0}, "--channel does not apply"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(data, **options)


@pytest.mark.parametrize(
    ("rate", "rpm", "window"),
    [(12000, 1730, 1024), (51200, 600, 16384), (25600, 3000, 1024), (25600, 2990, 2048), (25600, None, 2048)],
)
def test_default_window(rate, rpm, window):
    assert load_dataset([LabelledRecording(Recording(A, rate), "a", rpm=rpm)]).default_window() == window


def test_a_rate_given_for_a_set_is_for_the_files_that_state_none(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    np.save(tmp_path / "a/a.npy", A)
    soundfile.write(tmp_path / "b/b.wav", B, 48000)
    assert [item.recording.samples for item in load_dataset(tmp_path, sample_rate=12000).recordings] == [4000, 1000]
    assert "the set is at 48000 Hz" in load_dataset(tmp_path, sample_rate=96000).notes[-1]
    (tmp_path / "manifest.csv").write_text("path,label,sample_rate\nb/b.wav,b,12000")
    with pytest.raises(InputError, match="48000 Hz, not the 12000 Hz given"):
        load_dataset(tmp_path)


def test_runs_beside_the_class_folders_are_no_class(tmp_path):
    for name in ("a/a.npy", "runs/compact-001/config.json", "runs/compact-001/report.html"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    np.save(tmp_path / "a/a.npy", A)
    assert load_dataset(tmp_path, sample_rate=8000).classes == ("a",)


def test_train_and_test_folders_are_not_taken_for_classes(tmp_path):
    for side, signal in (("Train", A), ("test", B)):
        (tmp_path / side / "healthy").mkdir(parents=True)
        np.save(tmp_path / side / "healthy/a.npy", signal)
    with pytest.raises(InputError, match="sides of a split"):
        load_dataset(tmp_path, sample_rate=8000)
