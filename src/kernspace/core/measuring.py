"""The means and variances that set a model's scaling and kernel width, without wild values."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernspace.core.arrays import Array, dense, to_host
from kernspace.core.fences import Fences
from kernspace.core.notices import warn
from kernspace.core.row_source import RowSource
from kernspace.core.scaling import Spread
from kernspace.core.wording import column_label, counted
from kernspace.exceptions import OutlierWarning

_SAMPLE_ROWS = 1000
_HARMLESS_GROWTH = 1.5  # of a variance: less than this does not pay for a second pass


def sample_spread(sample: Array, by_column: bool) -> Spread:
    """Of a few rows in memory. `by_column` is as for `Fences.of`."""
    return Spread.of(Fences.of(sample, by_column).tamed(sample))


def measure_spread(rows: RowSource, by_column: bool) -> Spread:
    """Of a whole table: one pass, and more only if wild values may have widened its result."""
    spread = rows.reduce(Spread.of, label="Measuring")
    sample = rows.sample(_SAMPLE_ROWS, np.random.default_rng(0))
    fences = Fences.of(sample, by_column)
    tamed = fences.tamed(sample)
    if tamed is sample and sample.shape[0] == rows.n_rows and rows.weights is None:
        return spread
    found, usual = spread.variance, _HARMLESS_GROWTH * Spread.of(tamed).variance
    is_widened = found > usual if by_column else found.sum() > usual.sum()
    if not (is_widened & np.isfinite(fences.reach)).any():
        return spread
    while True:
        measure = partial(_FencedSpread.of, fences)
        fenced = rows.reduce(measure, range(rows.n_rows), label="Measuring")
        # A long tail goes on past the sample's end, and then there is no gap after all.
        fences = fences.widened(fenced.extents, by_column)
        if (fenced.nearest_wild >= fences.reach).all():
            break
    if fenced.first:
        row, column, value = fenced.first
        where = f"{value:g} at {rows.row_label(row)}, column {column_label(column, rows.names)}"
        warn(
            f"Found {counted(fenced.n_wild_rows, 'row')} with a value far from all others, such "
            f"as {where}. Such values do not set the scale, but the rows are learned: drop them "
            "if they are not data.",
            OutlierWarning,
        )
    return fenced.spread


@dataclass(frozen=True, eq=False)
class _FencedSpread:
    spread: Spread
    extents: np.ndarray
    """Each column's largest deviation that is not wild."""
    nearest_wild: np.ndarray
    """Each column's smallest deviation that is."""
    n_wild_rows: int
    first: tuple[int, int, float] | None
    """The row, column and value of the first wild value."""

    @classmethod
    def of(
        cls, fences: Fences, block: Array, weights: np.ndarray | None, positions: range
    ) -> "_FencedSpread":
        block = to_host(block)
        tamed, (rows, columns) = fences.tamed(block), fences.is_wild(block).nonzero()
        extents = np.ravel(dense(fences.deviations(tamed).max(axis=0)))
        nearest, first = np.full(len(extents), np.inf), None
        if len(rows):
            values = block[rows, columns]
            np.minimum.at(nearest, columns, np.abs(values - fences.median[columns]))
            first = int(positions[rows[0]]), int(columns[0]), float(values[0])
        return cls(Spread.of(tamed, weights), extents, nearest, len(np.unique(rows)), first)

    def __add__(self, other: "_FencedSpread") -> "_FencedSpread":
        return _FencedSpread(
            self.spread + other.spread,
            np.maximum(self.extents, other.extents),
            np.minimum(self.nearest_wild, other.nearest_wild),
            self.n_wild_rows + other.n_wild_rows,
            self.first or other.first,
        )
