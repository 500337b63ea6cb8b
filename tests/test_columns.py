"""Data frames with text columns and missing cells give what encoding them by hand gives."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from truth import assert_same_up_to_sign

import kernspace
from kernspace import KernelPCA, StreamingKernelPCA
from kernspace.core.arrays import to_host
from kernspace.exceptions import IgnoredColumnWarning
from kernspace.rows.in_memory import ArrayRows

COLOURS = ["blue", "green", "red"]


@pytest.fixture
def frame(rng):
    colour = rng.choice(3, 300, p=[0.6, 0.37, 0.03])
    return pd.DataFrame(
        {
            "size": 3 * colour + rng.normal(size=300),
            "colour": np.array(COLOURS)[colour],
            "is_new": rng.random(300) < 0.5,
            "grade": pd.Categorical(rng.choice([10, 20], 300)),
        },
        index=np.arange(1000, 1300),
    )


def by_hand(frame):
    colours = [frame.colour == name for name in COLOURS]
    grades = [frame.grade == grade for grade in (10, 20)]
    return np.column_stack([frame["size"], *colours, frame.is_new, *grades]).astype(float)


def as_polars(frame):
    columns = {name: frame[name].astype(object).where(frame[name].notna(), None) for name in frame}
    table = pl.DataFrame({name: column.tolist() for name, column in columns.items()})
    return table.with_columns(pl.col("grade").cast(str).cast(pl.Categorical))


def as_dask(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)


LIBRARIES = pytest.mark.parametrize("convert", [pd.DataFrame, as_polars, as_dask])


@LIBRARIES
def test_a_level_is_an_indicator_column_and_an_unseen_level_has_none(convert, frame):
    new = frame.assign(colour=frame.colour.replace("green", "pink"))
    model, reference = KernelPCA(3).fit(convert(frame)), KernelPCA(3).fit(by_hand(frame))
    assert model.feature_names_in_.tolist() == list(frame)
    assert_allclose(to_host(model.transform(convert(new))), reference.transform(by_hand(new)))


@LIBRARIES
def test_missing_cells_are_named_or_take_the_median_and_the_shares(convert, frame):
    expected = by_hand(frame)
    frame.loc[1007, "size"], frame.loc[1009, "colour"] = np.nan, None
    with pytest.raises(ValueError, match=r"""row 7, column 'size'.*missing="fill"."""):
        KernelPCA().fit(convert(frame))
    expected[7, 0] = frame["size"].median()
    expected[9, 1:4] = np.delete(expected, 9, axis=0)[:, 1:4].mean(axis=0)
    scores = KernelPCA(missing="fill").fit_transform(convert(frame))
    assert_allclose(to_host(scores), KernelPCA().fit_transform(expected))


@pytest.mark.parametrize("n_columns", [4, 300])
def test_gaps_in_sparse_rows_are_filled(n_columns, rng):
    X = rng.random((60, n_columns)) * (rng.random((60, n_columns)) < 0.3)
    X[5, 2], expected = 0, X.copy()
    expected[5, 2], X[5, 2] = 0, np.nan
    scores = KernelPCA(missing="fill").fit_transform(sparse.csr_array(X))
    assert_allclose(scores, KernelPCA().fit_transform(expected), atol=1e-9)


def test_a_standardised_category_weighs_as_much_as_one_column(frame):
    X = by_hand(frame)
    scales = np.sqrt(np.add.reduceat(X.var(axis=0), [0, 1, 4, 5])).repeat([1, 3, 1, 2])
    scores = KernelPCA(3, standardize=True).fit_transform(frame)
    assert_same_up_to_sign(scores, KernelPCA(3).fit_transform(X / scales))


@LIBRARIES
def test_pre_images_have_the_levels_back(convert, frame):
    model = KernelPCA(None, kernel="linear").fit(convert(frame))
    denoised = model.denoise(convert(frame))
    assert type(denoised) is type(convert(frame))
    assert list(to_host(denoised)["colour"]) == frame.colour.tolist()
    assert_allclose(to_host(denoised)["size"], frame["size"], atol=1e-9)
    assert model.inverse_transform(model.transform(frame))[:, 1].tolist() == frame.colour.tolist()


def test_sensitivity_speaks_of_the_users_columns(frame):
    own = KernelPCA().fit(by_hand(frame)).sensitivity(by_hand(frame))
    expected = np.sqrt(np.add.reduceat(own**2, [0, 1, 4, 5], axis=1))
    assert_allclose(KernelPCA().fit(frame).sensitivity(frame), expected)


def test_dates_and_identifiers_are_ignored_and_numbers_in_text_are_read(frame):
    written = frame["size"].astype(str).where(frame.index != 1004, "n/a")
    messy = frame.assign(
        size=written, id=[f"r{at}" for at in range(300)], day=pd.date_range("2020", periods=300)
    )
    with pytest.warns(IgnoredColumnWarning, match="'id', 'day'"):
        scores = KernelPCA(missing="fill").fit_transform(messy)
    frame.loc[1004, "size"] = np.nan
    assert_allclose(scores, KernelPCA(missing="fill").fit_transform(frame))


def test_input_that_cannot_mean_the_same_columns_is_refused(frame):
    model = KernelPCA().fit(frame)
    with pytest.raises(ValueError, match="must be a data frame"):
        model.transform(np.ones((3, 4)))
    with pytest.raises(ValueError, match="'size' should hold numbers"):
        model.transform(frame.assign(size=frame.colour))


def test_rows_with_codes_of_their_own_are_matched_by_level(frame):
    levels = {1: ("red", "pink", "green", "blue"), 3: ("20", "10")}
    codes = frame.assign(colour=frame.colour.map(levels[1].index), grade=frame.grade == 10)
    model = KernelPCA().fit(frame)
    rows = ArrayRows(codes.to_numpy(float)).with_levels(levels)
    assert_allclose(model.transform(rows), model.transform(frame))


@pytest.mark.parametrize("kind", [KernelPCA, StreamingKernelPCA, kernspace.SubspaceSOM])
def test_the_encoder_is_saved(kind, frame, tmp_path):
    frame.loc[1007, "size"] = np.nan
    model = kind(missing="fill", standardize=True).fit(frame)
    model.save(tmp_path / "model")
    assert_allclose(kernspace.load(tmp_path / "model").transform(frame), model.transform(frame))


def test_a_stream_learns_levels_that_come_late_and_holds_the_last_reading(frame):
    expected = by_hand(frame)
    frame.loc[1100:1101, "size"], frame.loc[1150, "colour"] = np.nan, None
    expected[100:102, 0], expected[150, 1:4] = expected[99, 0], expected[149, 1:4]
    model = StreamingKernelPCA(3, missing="fill")
    for rows in np.split(np.arange(300), [1, 2, 50, 101]):
        model.update(frame.iloc[rows])
    reference = StreamingKernelPCA(3).fit(expected)
    assert model.n_samples_seen_ == 300
    assert_same_up_to_sign(model.transform(frame[:90]), reference.transform(expected[:90]), 1e-5)


def test_a_table_of_numbers_needs_no_encoder(frame):
    model = KernelPCA().fit(frame[["size", "is_new"]])
    assert model._encoder is None
    assert_array_equal(model.feature_names_in_, ["size", "is_new"])


@LIBRARIES
def test_letter_case_and_padding_make_no_new_level(convert, frame, rng):
    spellings = rng.choice([str, str, str.upper, "{} ".format], len(frame))
    typed = frame.assign(
        colour=[spell(x) for spell, x in zip(spellings, frame.colour, strict=True)]
    )
    model, expected = KernelPCA(3).fit(convert(typed)), KernelPCA(3).fit_transform(frame)
    assert_allclose(to_host(model.transform(convert(typed))), expected)
    assert_allclose(to_host(model.transform(convert(frame))), expected)


def test_declared_categories_keep_their_case(frame):
    genes = frame.colour.map({"blue": "AA", "green": "Aa", "red": "aa"}).astype("category")
    scores = KernelPCA(3).fit_transform(frame.assign(colour=genes))
    assert_allclose(scores, KernelPCA(3).fit_transform(frame))


def test_a_stream_takes_two_spellings_of_a_late_level_as_one(frame):
    def scores(*late):
        model = StreamingKernelPCA(3).fit(frame)
        return model.partial_fit(frame.assign(colour=list(late) * 150)).transform(frame)

    assert_allclose(scores("pink", "PINK"), scores("pink", "pink"))
