from contextlib import contextmanager
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

from benchmarks.noisy import mse
from kernspace import KernelDenoiser
from kernspace.core import progress

WAVE = 50 * np.sin(np.arange(1000) / 4)
MARKS = (edfio.EdfAnnotation(1.0, 2.5, "eyes closed"), edfio.EdfAnnotation(6.0, None, "blink"))
FORMATS = {
    "edf": (edfio.Edf, edfio.EdfSignal, edfio.read_edf),
    "bdf": (edfio.Bdf, edfio.BdfSignal, edfio.read_bdf),
}


def record(path, rng, rates=(100, 100)):
    file, signal, _ = FORMATS[path[-3:]]
    signals = [
        signal(rng.normal(WAVE[: 10 * rate], 10), rate, label=name, physical_dimension=unit)
        for name, unit, rate in zip(("O1", "ECG", "Temp"), ("uV", "mV", "C"), rates, strict=False)
    ]
    file(signals, annotations=MARKS).write(path)


def described(recording):
    channels = [(x.label, x.physical_dimension, x.sampling_frequency) for x in recording.signals]
    return channels, recording.annotations


@pytest.mark.parametrize("kind", FORMATS)
def test_a_recording_keeps_all_but_its_noise(run, rng, kind):
    record(f"in.{kind}", rng, rates=(100, 50, 1))
    outcome = run("denoise", f"in.{kind}", "-o", f"out.{kind}", "--plot", "plot.png")
    before, after = (FORMATS[kind][2](f"{name}.{kind}") for name in ("in", "out"))
    assert described(after) == described(before)
    assert mse(after.signals[0].data, WAVE) < 30 and mse(after.signals[1].data, WAVE[:500]) < 30
    np.testing.assert_array_equal(after.signals[2].data, before.signals[2].data)
    assert "10 samples are too few" in outcome.err and Path("plot.png").exists()


def test_a_recording_goes_to_csv_and_back(run, rng):
    record("in.edf", rng)
    assert not run("denoise", "in.edf", "-o", "out.csv", "--ignore", "ecg").status
    table, original = pd.read_csv("out.csv"), edfio.read_edf("in.edf")
    assert list(table) == ["time [s]", "annotations", "O1 [uV]", "ECG [mV]"]
    assert mse(table["O1 [uV]"], WAVE) < 30
    np.testing.assert_allclose(table["ECG [mV]"], original.signals[1].data, atol=1e-9)
    assert not run("denoise", "out.csv", "-o", "back.edf").status
    assert described(edfio.read_edf("back.edf")) == described(original)
    assert mse(edfio.read_edf("back.edf").signals[1].data, WAVE) < 30


@pytest.mark.parametrize(("field", "value"), [(104, "0"), (120, "32767")])
def test_a_channel_with_an_empty_range_is_copied(run, rng, field, value):
    signals = [
        edfio.EdfSignal(rng.normal(WAVE, 10), 100, label="O1"),
        edfio.EdfSignal(rng.normal(WAVE - 60, 1), 100, label="-", physical_range=(-200, 0)),
    ]
    content = bytearray(edfio.Edf(signals).to_bytes())
    content[256 + 2 * field + 8 : 256 + 2 * field + 16] = value.ljust(8).encode()
    Path("in.edf").write_bytes(content)
    assert "unused" in run("denoise", "in.edf", "-o", "out.edf").err
    after = edfio.read_edf("out.edf").signals
    assert mse(after[0].data, WAVE) < 30
    np.testing.assert_array_equal(after[1].digital, signals[1].digital)


def test_the_stretches_between_pauses_are_cleaned_apart(run, rng):
    def cleaned(tail):
        samples = np.r_[head, tail]
        signal = edfio.EdfSignal(samples, 100, physical_range=(-300, 300))
        content = edfio.Edf([signal], annotations=()).to_bytes().replace(b"EDF+C", b"EDF+D")
        for second in (8, 7, 6, 5):
            content = content.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 1))
        Path("in.edf").write_bytes(content)
        assert "2 of 2 stretches" in run("denoise", "in.edf", "-o", "out.edf").err
        return edfio.read_edf("out.edf").signals[0].data[:500]

    head = rng.normal(WAVE[:500], 10)
    one, other = (cleaned(rng.normal(WAVE[:400] + level, 10)) for level in (0, 100))
    np.testing.assert_array_equal(one, other)
    assert mse(one, WAVE[:500]) < 30


@pytest.mark.parametrize(("seconds", "scale"), [(60, 1), (3600, 1e5), (1 / 256, 1e-6), (1.5, 1)])
def test_any_interval_and_scale_that_edf_can_hold_is_kept(run, rng, seconds, scale):
    table = {"time [s]": seconds * np.arange(203), "a [T]": scale * rng.normal(WAVE[:203], 5)}
    pd.DataFrame(table).to_csv("in.csv", index=False)
    assert not run("denoise", "in.csv", "-o", "out.edf").status
    (signal,) = edfio.read_edf("out.edf").signals
    assert signal.sampling_frequency == pytest.approx(1 / seconds, rel=1e-9)
    assert mse(signal.data[:203] / scale, WAVE[:203]) < 15


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_a_scale_that_edf_cannot_hold_is_refused(run, scale):
    pd.DataFrame({"a [T]": scale * WAVE}).to_csv("in.csv", index=False)
    assert "another unit" in run("denoise", "in.csv", "-o", "out.edf", "--rate", "9").err
    assert not Path("out.edf").exists()


def test_a_table_with_times_is_a_signal(run, rng):
    times = pd.date_range("2024-01-01", periods=1000, freq="s").astype(str)
    pd.DataFrame({"time": times, "a": rng.normal(WAVE, 10)}).to_csv("in.csv", index=False)
    assert "as a signal" in run("denoise", "in.csv", "-o", "out.csv").err
    table = pd.read_csv("out.csv")
    assert list(table["time"]) == list(times) and mse(table["a"], WAVE) < 30
    assert not run("denoise", "in.csv", "-o", "out.edf").status
    assert edfio.read_edf("out.edf").signals[0].sampling_frequency == 1


def test_events_at_uneven_times_are_no_signal(run, rng):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.exponential(900, 300).cumsum(), "s")
    sales = pd.DataFrame(rng.normal(size=(300, 1)) + rng.normal(0, 0.1, (300, 4)), None, [*"abcd"])
    sales.assign(time=times.round("s")).to_csv("in.csv", index=False)
    assert "300 rows one by one" in run("denoise", "in.csv", "-o", "out.csv").err


def test_a_clock_is_known_by_its_values(run, rng):
    pd.DataFrame({"secs": np.arange(1000) / 4, "a": WAVE, "b": -WAVE}).to_csv("in.csv", index=False)
    assert "as a signal" in run("denoise", "in.csv", "-o", "out.csv").err
    pd.DataFrame({"a": WAVE}).to_csv("in.csv", index=False)
    assert "--rate" in run("denoise", "in.csv", "-o", "out.edf").err


@pytest.mark.filterwarnings("ignore::kernspace.exceptions.IgnoredColumnWarning")
@pytest.mark.parametrize("is_timed", [True, False])
def test_empty_rows_are_treated_as_in_python_and_text_keeps_its_place(run, is_timed):
    table = pd.DataFrame({"a": WAVE, "site": "north", "b": np.roll(WAVE, 3)})
    table.loc[[0, 100, 200, 201, *range(300, 330)], ["a", "b"]] = np.nan
    times = pd.date_range("2024-01-01", periods=1000, freq="s", tz="UTC")
    given = table.assign(time=times) if is_timed else table.copy()
    given.to_csv("in.csv", index=False)
    outcome = run("denoise", "in.csv", "-o", "out.csv", "--noise", "0", "--plot", "plot.png")
    assert ("Left 31 rows" if is_timed else "typical values to 34 rows") in outcome.err
    written, expected = pd.read_csv("out.csv"), table[["a", "b"]].copy()
    assert list(written) == list(given) and set(written.site) == {"north"}
    if is_timed:
        expected.loc[1:299] = expected.loc[1:299].interpolate()
    else:
        expected = expected.fillna(expected.mean())
    others = [given.set_index("time"), pl.from_pandas(given)] if is_timed else []
    for result in (written, *(KernelDenoiser(0).fit_transform(x) for x in (given, *others))):
        tolerance = 1e-9 if is_timed else WAVE.std() / 20
        np.testing.assert_allclose(result[["a", "b"]].to_numpy(), expected, atol=tolerance)


def test_replaced_impulses_are_counted(run, rng):
    table = pd.DataFrame(rng.normal(rng.normal(size=(300, 1)), 0.1, (300, 5))).add_prefix("c")
    table.loc[[20, 250], "c2"] = 500
    table.to_csv("in.csv", index=False)
    assert "Replaced 2 impulses" in run("denoise", "in.csv", "-o", "out.csv").err
    assert pd.read_csv("out.csv").c2.max() < 5


@pytest.mark.parametrize("flags", [(), ("--examples", "clean.csv")])
def test_rows_are_cleaned_and_gaps_filled(run, rng, flags):
    x = rng.uniform(-1, 1, 600)
    clean = pd.DataFrame({"a": x, "b": 100 * x**2, "c": np.sin(3 * x), "d": x**3})
    clean[["d", "c", "b", "a"]].to_csv("clean.csv", index=False)
    noisy = clean + rng.normal(0, 0.1 * clean.std(), clean.shape)
    noisy.loc[3, "b"] = np.nan
    noisy.assign(site="north").to_csv("in.csv", index=False)
    outcome = run("denoise", "in.csv", "-o", "out.csv", "--plot", "plot.png", *flags)
    table = pd.read_csv("out.csv")
    assert "Filled 1 missing" in outcome.err and "line 5" in outcome.err
    assert set(table.pop("site")) == {"north"}
    assert mse((table / clean.std()).to_numpy(), (clean / clean.std()).to_numpy()) < 0.006


def test_an_image_is_cleaned_with_progress(run, rng):
    clean = np.tile(128 + WAVE[:64], (48, 1))
    Image.fromarray(rng.normal(clean, 15).astype(np.uint8)).save("in.png", dpi=(300, 300))
    done = []

    @contextmanager
    def listener(description, total):
        yield lambda amount: done.append(description)

    with progress.listening(listener):
        assert not run("denoise", "in.png", "-o", "out.png", "--plot", "plot.png").status
    with Image.open("out.png") as image:
        assert mse(np.asarray(image), clean) < 15**2 / 8
        assert round(image.info["dpi"][0]) == 300
    assert "Denoising" in done and Path("plot.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.edf -o in.edf", "already in use"),
        ("in.edf -o link.edf", "already in use"),
        ("in.png -o out.png --plot in.png", "already in use"),
        ("cut.edf -o out.edf", "truncated: it breaks off in data record 10"),
        ("head.edf -o out.edf", "damaged or incomplete header"),
        ("text.edf -o out.edf", "not an EDF"),
        ("cut.png -o out.png", "truncated"),
        ("text.png -o out.png", "not an image"),
        ("absent.png -o out.png", "No such file"),
        ("in.png -o out.jpg", "cannot hold grey pixels of uint16"),
        ("in.png -o out.png --lags 3", "--lags does not apply to an image"),
        ("in.edf -o out.png", "not an image"),
        ("in.edf -o out.csv", "several rates"),
        ("in.edf -o out.edf --columns O2", "no column 'O2'"),
        ("gap.csv -o out.csv --lags 5", "line 3"),
    ],
)
def test_a_refusal_names_its_cause_and_touches_no_file(run, rng, arguments, message):
    record("in.edf", rng, rates=(100, 50))
    Image.fromarray(rng.integers(60_000, size=(30, 30), dtype=np.uint16)).save("in.png")
    Path("link.edf").symlink_to("in.edf")
    for suffix in ("edf", "png"):
        Path(f"cut.{suffix}").write_bytes(Path(f"in.{suffix}").read_bytes()[:-100])
        Path(f"text.{suffix}").write_text("hello")
    Path("head.edf").write_bytes(Path("in.edf").read_bytes()[:400])
    Path("gap.csv").write_text("a,b\n1.5,2\n,3\n" + "2.5,1\n" * 50)
    files = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run("denoise", *arguments.split())
    assert outcome.status == 1 and message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


@pytest.mark.parametrize("kind", FORMATS)
def test_decimal_commas_and_latin_1_annotations_reach_a_table(run, rng, kind):
    file, signal, _ = FORMATS[kind]
    marks = [edfio.EdfAnnotation(1.5, 0.25, "ferm?s"), edfio.EdfAnnotation(6, None, "été 1,2")]
    channel = signal(rng.normal(WAVE, 10), 100, physical_range=(-200.5, 200.5))
    content = file([channel], data_record_duration=0.5, annotations=marks).to_bytes()
    header, records = content[:768].replace(b".5 ", b",5 "), content[768:]
    Path(f"in.{kind}").write_bytes(header + records.replace(b"ferm?s", b"ferm\xe9s"))
    assert not run("denoise", f"in.{kind}", "-o", "out.csv").status
    marks = pd.read_csv("out.csv").annotations.dropna().to_dict()
    assert marks == {150: "fermés (0.25 s)", 600: "été 1,2"}
