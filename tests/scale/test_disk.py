"""Memory-mapped arrays, and tables in several files."""

import io
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kernspace
from kernspace import KernelPCA
from kernspace.rows import disk
from kernspace.tables.gather import gather
from kernspace.tables.table import Table

NAMES = list("abcd")


def mapped(path, X, mode="r"):
    np.save(path / "X.npy", X)
    return np.load(path / "X.npy", mmap_mode=mode)


def write(path, frame):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.write_parquet(path) if path.suffix == ".parquet" else frame.write_csv(path)


def read(text):
    return pl.read_csv(io.StringIO(text))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_a_mapped_array_gives_the_in_memory_model(
    X, tmp_path, small_memory, order, dtype, assert_same_model
):
    X = (100 * X).astype(dtype, order=order)
    on_disk = mapped(tmp_path, X)
    assert isinstance(disk.array_rows(on_disk), disk.MappedRows)
    model = KernelPCA(3, standardize=True, n_jobs=2).fit(on_disk)
    assert_same_model(model, KernelPCA(3, standardize=True).fit(X), X.astype(float))
    scores, expected = model.transform(on_disk), model.transform(X)
    assert isinstance(scores, np.memmap)
    assert scores.dtype == expected.dtype
    np.testing.assert_allclose(scores, expected, atol=1e-6 if dtype == np.float32 else 1e-11)


def test_views_weights_and_bad_values(X, tmp_path, small_memory, rng, assert_same_model):
    X[2346, 3] = np.inf
    on_disk, weights = mapped(tmp_path, X), rng.random(1500)
    fits = [KernelPCA().fit(x[::-2, 1:], sample_weight=weights) for x in (on_disk, X)]
    assert_same_model(*fits, X[:, 1:])
    with pytest.raises(ValueError, match="infinity at row 2346, column 3"):
        KernelPCA().fit(on_disk)


@pytest.mark.parametrize("mode", ["c", "r+"])
def test_unsaved_changes_to_a_mapped_array_are_kept(X, tmp_path, small_memory, mode):
    on_disk = mapped(tmp_path, X, mode)
    on_disk *= 2
    KernelPCA(n_landmarks=10).fit_transform(on_disk)
    np.testing.assert_array_equal(on_disk, 2 * X)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of resident pages")
@pytest.mark.parametrize("order", ["C", "F"])
def test_pages_are_given_back(tmp_path, rng, monkeypatch, order):
    monkeypatch.setattr(disk, "PARTITION_VALUES", 2**18)
    on_disk = mapped(tmp_path, rng.random((4_000_000, 2)).copy(order))

    def resident(*_):
        entry = Path("/proc/self/smaps").read_text().split(str(tmp_path))[1]
        return 1024 * int(entry.split("Rss:")[1].split()[0])

    rows = disk.array_rows(on_disk, n_jobs=2)
    rows.sample(5000, rng)
    assert 0 < rows.reduce(resident, merge=max) < on_disk.nbytes / 5


def test_sorted_rows_are_learned_as_well_as_shuffled(tmp_path, rng, small_memory):
    X = np.repeat(rng.normal(0, 4, (12, 4)), 500, axis=0) + rng.normal(size=(6000, 4))
    in_order = KernelPCA(5, n_landmarks=30, standardize=True).fit(mapped(tmp_path, X))
    shuffled = KernelPCA(5, n_landmarks=30, standardize=True).fit(rng.permutation(X))
    assert in_order.gamma_ == pytest.approx(shuffled.gamma_)
    np.testing.assert_allclose(
        in_order.explained_variance_, shuffled.explained_variance_, rtol=5e-3
    )


@pytest.mark.parametrize("suffixes", [["csv"] * 4, ["parquet"] * 4, ["parquet", "csv"] * 2])
@pytest.mark.parametrize("is_large", [False, True])
def test_files_and_folders_give_the_model_of_one_table(
    X, run, request, suffixes, is_large, assert_same_model
):
    if is_large:
        request.getfixturevalue("small_memory")
    frame = pl.DataFrame(X, NAMES).with_row_index("id")
    parts = [frame[:0], frame[:1200], frame[:0], frame[1200:, ::-1].rename({"b": " B"})]
    paths = [f"data/part.{at}.{x}" for at, x in zip((1, 2, 9, 10), suffixes, strict=True)]
    for path, part in zip(paths, parts, strict=True):
        write(path, part)
    write("data/_temporary/0.parquet", frame)
    Path("data/_SUCCESS").touch()
    expected = KernelPCA(standardize=True).fit(frame[NAMES])
    for source in (["data"], paths):
        assert "Reading 4 files" in run("fit", *source, "-o", "model.ks").err
        assert_same_model(kernspace.load("model.ks"), expected, frame[NAMES])
    assert run("transform", "model.ks", *paths, "-o", "scores.parquet").status == 0
    scores = pl.read_parquet("scores.parquet")
    assert scores["id"].cast(int).to_list() == list(range(len(X)))
    np.testing.assert_allclose(scores[:, 1:], expected.transform(frame[NAMES]), atol=1e-9)


def test_a_large_binary_table_is_not_copied(X, tmp_path, small_memory):
    X[[5, 2500], 0] = np.nan
    write(tmp_path / "X.parquet", pl.DataFrame(X, NAMES).with_row_index("label"))
    table = Table(tmp_path / "X.parquet", keep=["label"])
    rows, carried = gather(table, missing="drop", carry=["label"])
    assert isinstance(rows, disk.RereadRows)
    assert table.findings.n_incomplete == 2
    np.testing.assert_array_equal(rows.whole(), X[carried["label"]])
    np.testing.assert_array_equal(rows.take(np.array([2997, 5, 5])), X[[2999, 6, 6]])


def test_the_names_of_partition_folders_are_carried(X, run):
    write("data/site=north%20pole/0.parquet", pl.DataFrame(X[:40], NAMES))
    write("data/site=south/0.parquet", pl.DataFrame(X[40:60], NAMES))
    assert "site (folder)" in run("fit", "data", "-o", "model.ks").err
    sites = read(run("transform", "model.ks", "data").out)["site"]
    assert sites.to_list() == ["north pole"] * 40 + ["south"] * 20


def test_a_stream_reads_files_in_order_with_or_without_headers(X, run):
    frame = pl.DataFrame(X[:300], NAMES)
    write("all.csv", frame)
    write("first.csv", frame[:100])
    frame[100:200].write_csv("second.csv", include_header=False, separator="\t")
    np.save("third.npy", X[200:300])
    joined = read(run("stream", "first.csv", "second.csv", "third.npy").out)
    np.testing.assert_allclose(joined, read(run("stream", "all.csv").out), atol=1e-9)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("a,b\n1,2\n3,5\n", "second.csv has no column 'c'"),
        ("a,b,c,e\n1,2,3,7\n3,5,1,2\n", "second.csv has a column 'e' that first.csv lacks"),
        ("1.5,2\n3,5\n", "second.csv has 2 columns, but first.csv has 3"),
        ("a,b,c\n1,2,3\n4,5,6\n7,x,9\n", "second.csv, line 4, column 'b'"),
        ("a,b,c\nx,y,z\n", "second.csv has no row of numbers"),
    ],
)
def test_a_file_that_does_not_fit_in_is_named(X, run, second, cause):
    write("first.csv", pl.DataFrame(X[:30, :3], NAMES[:3]))
    Path("second.csv").write_text(second)
    outcome = run("fit", "first.csv", "second.csv", "-o", "model.ks")
    assert outcome.status == 1
    assert cause in outcome.err
    assert not Path("model.ks").exists()


def test_mistakes_with_paths_are_refused(X, run):
    write("data/0.csv", pl.DataFrame(X[:30], NAMES))
    Path("empty").mkdir()
    assert run("fit", "data", "-o", "data/model.ks").status == 0
    for arguments, cause in [
        (["empty"], "empty is a folder with no"),
        (["data", "absent.csv"], "absent.csv: No such file"),
        (["data", "data/0.csv"], "given twice"),
        (["data", "-o", "data/0.csv"], "would be read as part of data"),
        (["data", "-o", "data/scores.csv"], "would be read as part of data"),
    ]:
        outcome = run("transform", "data/model.ks", *arguments)
        assert outcome.status == 1
        assert cause in outcome.err
    assert len(pl.read_csv("data/0.csv")) == 30
