"""Learning a column encoder from a coded table, and walking that table encoded."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, Self, TypeVar

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, dense, to_device_of, to_host
from kernspace.core.encoder import UNSEEN, ColumnEncoder, Levels, level_codes
from kernspace.core.scaling import Scaler
from kernspace.rows.blocks import Rows

T = TypeVar("T")

MissingCells = Literal["error", "fill", "flag"]
"""What becomes of a missing cell: it stays NaN, is filled in, or is filled in and flagged."""

_SAMPLE_ROWS, _SAMPLE_VALUES = 5000, 2**20


def learn_encoder(rows: Rows, missing: MissingCells, n_slots: int = 0) -> ColumnEncoder | None:
    """The encoder for a coded table, or None if its columns need no encoding.

    A missing number is filled with the column's median. A missing level is filled with the
    levels' shares or, if it is flagged, counts as a level of its own. A stream, which has
    `n_slots`, flags nothing: its first rows cannot show which columns will have gaps.
    """
    if missing == "error" and not rows.levels:
        return None
    levels = {column: tuple(names) for column, names in rows.levels.items()}
    encoder = ColumnEncoder(rows.n_columns, levels, n_slots=n_slots)
    if not len(encoder.sources):
        raise ValueError("No column is a feature: all hold dates, identifiers or free text.")
    if missing == "error":
        return encoder
    count = min(_SAMPLE_ROWS, max(_SAMPLE_VALUES // rows.n_columns, 256))
    sample = rows.with_gaps().sample(count, np.random.default_rng(0))
    if sparse.issparse(sample):  # filling with anything but 0 would make the rows dense
        return replace(encoder, fills=np.zeros(rows.n_columns))
    if missing == "flag" and not n_slots:
        shares = np.isnan(sample).mean(axis=0)
        flagged = np.flatnonzero((shares > 0) & (shares < 1))
        encoder = replace(encoder, flagged=tuple(flagged.tolist()))
    encoded = encoder(sample)
    counts = np.count_nonzero(~np.isnan(encoded), axis=0)
    level_shares = np.nansum(encoded, axis=0) / np.maximum(counts, 1)
    is_flagged = np.isin(encoder.sources, encoder.flagged)
    fills = np.where(is_flagged, encoder.is_flag, level_shares)
    return replace(encoder, fills=np.where(encoder.is_number, _medians(encoded, counts), fills))


def _medians(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of the `counts` values in each column that are not NaN; 0 for an empty column."""
    ordered, columns = np.sort(rows, axis=0), np.arange(rows.shape[1])
    return np.nan_to_num((ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2)


def filled_forward(block: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """With each NaN replaced by the last reading above it, starting from the row `previous`."""
    if not np.isnan(block).any():
        return block
    rows = np.vstack([previous, block])
    last_read = np.maximum.accumulate(~np.isnan(rows) * np.arange(len(rows))[:, None])
    return np.take_along_axis(rows, last_read[1:], axis=0)


def encoded(rows: Rows, encoder: ColumnEncoder | None) -> Rows:
    return rows if encoder is None else EncodedRows(rows, encoder)


class EncodedRows(Rows):
    """The rows of a coded table, encoded block by block and then scaled."""

    def __init__(self, source: Rows, encoder: ColumnEncoder) -> None:
        self.source, self.encoder, self.categories = source, encoder, encoder.categories
        self.n_columns, self.is_lazy = len(encoder.sources), source.is_lazy
        self.weights, self.n_jobs = source.weights, source.n_jobs
        self.destination, self.allows_gaps = source.destination, source.allows_gaps
        self.is_checked = source.is_checked

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.source.n_rows

    @property
    def names(self) -> list[str] | None:  # type: ignore[override]
        return self.encoder.names(self.source.names)

    @property
    def values(self) -> Array:
        return self.scaled(Scaler())._converter(self.source.values)

    def row_label(self, position: int) -> str:
        return self.source.row_label(position)

    def take(self, indices: np.ndarray) -> Array:
        return self._converter(self._configured_source.take(indices))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return self._converter(self._configured_source.sample(count, rng))

    def whole(self) -> Array:
        return self._converter(self._configured_source.whole())

    def reduce(
        self, summarise: Callable[..., T], *along: Array, width: int = 0, **options: Any
    ) -> T:
        work = partial(_on_converted, self._converter, summarise)
        return self._configured_source.reduce(work, *along, width=self._widened(width), **options)

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        work = partial(_on_converted, self._converter, function)
        return self._configured_source.map(work, width=self._widened(width))

    def blocks(self) -> Iterator[Array]:
        return map(self._converter, self._configured_source.blocks())

    def _widened(self, width: int) -> int:
        return width + max(self.n_columns - self.source.n_columns, 0)

    @property
    def _converter(self) -> Callable[[Array], Array]:
        """It holds no rows, so that it can be sent to workers."""
        recodings = _recodings(self.source.levels, self.encoder.levels)
        return partial(_converted, recodings, self.encoder, self.scaler)

    @cached_property
    def _configured_source(self) -> Rows:
        source = self.source.weighted(self.weights).threaded(self.n_jobs)
        source = source.computed_on(self.destination)
        if self.allows_gaps or self.encoder.fills is not None:
            source = source.with_gaps()
        return source if self.is_checked else source.unchecked()

    def _with(self, **changes: Any) -> Self:
        rows = super()._with(**changes)
        if changes.keys() != {"scaler"}:
            vars(rows).pop("_configured_source", None)
        return rows


def _recodings(given: Levels, known: Levels) -> dict[int, np.ndarray]:
    """For each column that a table codes otherwise than the model: the model's code by its own."""
    return {
        column: np.append(level_codes(levels, known[column]), UNSEEN)
        for column, levels in given.items()
        if column in known and tuple(levels) != known[column]
    }


def _converted(
    recodings: dict[int, np.ndarray], encoder: ColumnEncoder, scaler: Scaler, block: Array
) -> Array:
    if recodings:
        recoded = np.array(dense(to_host(block)))
        for column, codes in recodings.items():
            is_known = np.isfinite(recoded[:, column])
            recoded[is_known, column] = codes[recoded[is_known, column].astype(int)]
        block = to_device_of(recoded, block)
    return scaler(encoder(block))


def _on_converted(
    convert: Callable[[Array], Array], function: Callable[..., T], block: Array, *others: Any
) -> T:
    return function(convert(block), *others)
