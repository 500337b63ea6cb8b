"""Telling the impulses among examples from outliers that are the table's own."""

from typing import NamedTuple

import numpy as np

from kernspace.denoising.linear_model import LinearModel

_STEPS, _SEARCHING_STEPS = 16, 4
_ABSURD = 25  # times the distance at which a value is wild
_SHORTEST_TAIL = 3  # wild values
_FEWEST_IMPULSES = 6  # that can show a scatter


class Screened(NamedTuple):
    """Examples with their gaps filled by a linear model, in two versions."""

    typical: np.ndarray
    """With every outlier filled too: what a model can be learned from."""
    genuine: np.ndarray
    """Those that can be trusted, with the outliers that are their own."""
    heavy_tailed: np.ndarray
    """The columns with outliers that no other column predicts, so nothing says they are wrong."""


def screened(rows: np.ndarray) -> Screened:
    gaps = np.isnan(rows)
    some = rows if gaps.any() else rows[:: -(-len(rows) // 1024)]
    low, middle, high = np.nanquantile(some, [0.05, 0.5, 0.95], axis=0)
    reach, distances = 2 * np.maximum(high - low, np.mean(high - low)), np.abs(rows - middle)
    wild = (distances > reach) & (reach > 0)
    wild &= 2 * wild.sum(axis=1, keepdims=True) < rows.shape[1]  # else a rare kind of row
    filled, doubted, model = _filled(rows, gaps | wild, middle)

    outliers = doubted & ~gaps
    plausible = outliers & (distances < _ABSURD * reach)
    heavy_tailed = plausible.any(axis=0) & (model.unpredictable() > filled.var(axis=0) / 2)
    has_tail = (np.sum(plausible & wild, axis=0) >= _SHORTEST_TAIL) | (high == low)
    struck = _struck_columns(outliers & (high > low)) & (high > low)
    own = (plausible & heavy_tailed) | (~struck & (plausible | (outliers & has_tail)))
    # Where impulses are about, a row with no outlier of its own may hide one that was missed.
    trusted = own.any(axis=1) if struck.any() else slice(None)
    genuine = np.where(own, rows, filled)[trusted]
    return Screened(np.where(plausible & heavy_tailed, rows, filled), genuine, heavy_tailed)


def _filled(
    rows: np.ndarray, bad: np.ndarray, middle: np.ndarray
) -> tuple[np.ndarray, np.ndarray, LinearModel]:
    """Fill the bad entries, and any that the rest of their row contradicts.

    Returns the rows, which entries are bad or contradicted, and the model that filled them.
    """
    filled = np.where(bad, middle, rows)
    for step in range(_STEPS):
        model = LinearModel.of(filled)
        guess = model.estimate(filled, model.spread * max(0.7**step, 0.3) or 1.0)
        squares = (filled - guess) ** 2
        usual = np.mean(np.minimum(squares, 9 * squares.mean()), axis=0)
        spikes = squares > 25 * np.maximum(usual, usual.mean())
        if not bad.any() and np.sum(squares, where=spikes) <= 0.1 * squares.sum():
            return filled, spikes, model  # too slight to bend the model
        bad = bad | (spikes & (step < _SEARCHING_STEPS))
        trusted = np.where(bad, middle, rows)
        filled = np.where(bad, np.clip(guess, trusted.min(axis=0), trusted.max(axis=0)), rows)
    return filled, bad, model


def _struck_columns(outliers: np.ndarray) -> np.ndarray:
    """The columns whose outliers are impulses.

    Impulses fall on all columns alike, and each by itself. A tail or a rare kind of row
    keeps to a few columns, or shows in several at once.
    """
    counts = outliers.sum(axis=0)
    usual = np.median(counts)
    alike = counts <= 1.5 * usual + 3 * np.sqrt(usual + 0.5)
    per_row = outliers[:, alike].sum(axis=1)
    # The counts of chance events have a variance equal to their mean.
    are_lone = per_row.var() < 1.5 * per_row.mean()
    are_spread = np.mean(counts[alike] > 0) > 0.7 * (1 - np.exp(-counts[alike].mean()))
    are_most = per_row.sum() >= max(_FEWEST_IMPULSES, counts.sum() / 4)
    return alike & (are_lone and are_spread and are_most)
