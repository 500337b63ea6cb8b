"""Readers of tables whose columns have names and types, such as Parquet files."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from kernspace.tables.columns.clock import temporal_seconds
from kernspace.tables.columns.column import Column
from kernspace.tables.columns.roles import Role, sample_rows
from kernspace.tables.formats.binary import BinaryReader
from kernspace.tables.output import scan_parquet

# Without this, polars panics at a zone that is a bare offset, such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}


class FrameReader(BinaryReader):
    def __init__(self, frame: pl.LazyFrame, index: Collection[str] = ()) -> None:
        self._index = index
        with _own_errors():
            self.n_rows = frame.select(pl.len()).collect().item()
            self._frame, self._width = frame, len(frame.collect_schema())

    @cached_property
    def columns(self) -> list[Column]:  # type: ignore[override]
        with _own_errors():
            first = self._frame.head(sample_rows(self._width or 1)).collect()
        columns, index = [_typed_column(_plain(column)) for column in first], self._index
        return [
            replace(x, stated_role=Role.INDEX) if x.name in index and x.role is not Role.TIME else x
            for x in columns
        ]

    def _read(
        self, start: int, count: int, features: Sequence[int], carried: Sequence[int]
    ) -> tuple[np.ndarray, pl.DataFrame]:
        with _own_errors():
            frame = self._frame.slice(start, count).select(pl.nth(*features, *carried)).collect()
            values = frame[:, : len(features)].cast(pl.Float64, strict=False)
        rest = pl.DataFrame([_plain(column) for column in frame[:, len(features) :]])
        if not features:
            return np.empty((frame.height, 0)), rest
        return values.to_numpy(order="c", writable=True), rest


def open_parquet(path: Path) -> FrameReader:
    """pandas and Dask store a frame's index as columns, and say so in the metadata."""
    with _own_errors(), path.open("rb") as file:
        metadata = pl.read_parquet_metadata(file)
    index = ["__index_level_0__", "__null_dask_index__"]  # as other programs copy them
    with suppress(KeyError, ValueError, TypeError):
        index = [x for x in json.loads(metadata["pandas"])["index_columns"] if type(x) is str]
    return FrameReader(scan_parquet(path), index)


def _typed_column(first: pl.Series) -> Column:
    """A column, from its first values."""
    name, dtype = first.name, first.dtype
    if dtype.is_temporal():
        return Column(name, name, temporal_seconds(first), is_temporal=True)
    if dtype.is_numeric():
        return Column(name, name, first.cast(pl.Float64).to_numpy())
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null):
        return Column(name, name, None, first.cast(pl.String).fill_null("").to_list())
    return Column(name, name, None, stated_role=Role.TEXT)


def _plain(column: pl.Series) -> pl.Series:
    """In a type that can be written out again: offsets as UTC, and periods as their starts."""
    if (getattr(column.dtype, "time_zone", None) or "").startswith(("+", "-")):
        return column.dt.convert_time_zone("UTC")
    if not hasattr(column.dtype, "ext_name"):
        return column
    stored = column.ext.storage()
    if column.dtype.ext_name() != "pandas.period":
        return stored
    # A period is stored as the count of such periods since 1970.
    frequency = json.loads(column.dtype.ext_metadata())["freq"].partition("-")[0]  # type: ignore[attr-defined]
    if frequency not in _PERIOD_UNITS:
        return stored.cast(pl.String)
    starts = stored.fill_null(0).to_numpy().astype(f"datetime64[{_PERIOD_UNITS[frequency]}]")
    starts = starts.astype("datetime64[D]" if frequency.isupper() else "datetime64[ms]")
    return pl.Series(column.name, starts).scatter(stored.is_null().arg_true(), None)


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"is not a readable Parquet file: {cause}") from None
