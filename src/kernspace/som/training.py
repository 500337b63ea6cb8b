"""Training a kernel subspace map, with or without class labels.

An episode is a set of rows that go to one unit together: a group, a few rows of one class,
or a single row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from kernspace.batch.shared_basis import shared_basis
from kernspace.core.basis import Basis
from kernspace.core.groups import GroupMoments, group_sums, members, stratified
from kernspace.core.memory import require_room
from kernspace.core.notices import warn
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler
from kernspace.core.subspace_map import SubspaceMap, arranged, first_winners, fit_map, lattice
from kernspace.core.threads import serial_blas
from kernspace.exceptions import RankWarning
from kernspace.rows.blocks import Rows
from kernspace.som.kernel_map import KernelMap, coordinates, drawn_episodes, random_episodes

_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class MapPlan:
    """The checked parameters of a map."""

    recipe: KernelRecipe
    n_landmarks: int
    shape: tuple[int, int]
    n_components: int | None
    """None is `auto_components`, or half of a smaller feature space."""
    auto_components: int
    is_online: bool
    n_epochs: int
    rates: tuple[float, float]
    widths: tuple[float, float]
    seed: int

    @property
    def n_units(self) -> int:
        return self.shape[0] * self.shape[1]


class EpochSample(NamedTuple):
    """The rows that one epoch learns from."""

    points: np.ndarray
    """Their coordinates on the basis."""
    missed: np.ndarray
    """Their squared distances from the basis."""
    episodes: np.ndarray
    first_units: np.ndarray | None = None
    """A unit for each episode to start in; by default from k-means."""


@serial_blas
def fit_clusters(
    plan: MapPlan, rows: Rows, groups: np.ndarray | None, n_starts: int
) -> tuple[Scaler, KernelMap]:
    """A map of unlabelled rows. `groups` numbers the episodes; None is one for each row."""
    rng = np.random.default_rng(plan.seed)
    scaler, basis = _scaler_and_basis(plan, rows, rng)
    rows, episodes = rows.scaled(scaler), np.arange(rows.n_rows) if groups is None else groups

    def choose_rows() -> np.ndarray:
        if groups is None:
            return np.sort(rng.choice(rows.n_rows, min(_SAMPLE_ROWS, rows.n_rows), False))
        return drawn_episodes(episodes, _SAMPLE_ROWS, rng)

    draw_rows = _sampler(rows, basis, choose_rows)

    def draw_epoch() -> EpochSample:
        chosen, points, missed = draw_rows()
        return EpochSample(points, missed, np.unique(episodes[chosen], return_inverse=True)[1])

    fitted = KernelMap(basis, _trained_units(plan, draw_epoch, basis, rng, n_starts), plan.shape)
    if not _needs_full_epoch(plan, rows):
        return scaler, fitted
    if groups is None:
        keys, allowed = np.zeros(rows.n_rows, np.int8), np.ones((1, plan.n_units), bool)
    else:
        keys, allowed = fitted.episode_winners(rows, episodes), np.eye(plan.n_units, dtype=bool)
    return scaler, _after_full_epoch(fitted, rows, keys, allowed)


@serial_blas
def fit_classes(
    plan: MapPlan, rows: Rows, codes: np.ndarray, episode_size: int
) -> tuple[Scaler, KernelMap, np.ndarray]:
    """A map trained on episodes of one class, and the class code of each unit."""
    rng, places, sizes = np.random.default_rng(plan.seed), lattice(plan.shape), np.bincount(codes)
    scaler, basis = _scaler_and_basis(plan, rows, rng, codes)
    rows = rows.scaled(scaler)
    draw_rows = _sampler(rows, basis, partial(stratified, codes, _SAMPLE_ROWS, rng))

    def draw_epoch() -> EpochSample:
        chosen, points, missed = draw_rows()
        if plan.n_units < len(sizes):
            return EpochSample(points, missed, random_episodes(codes[chosen], episode_size, rng))
        units = _first_units_by_class(points, codes[chosen], places, rng)
        episodes = random_episodes(units, episode_size, rng)
        first_rows = np.unique(episodes, return_index=True)[1]
        return EpochSample(points, missed, episodes, units[first_rows])

    fitted = KernelMap(basis, _trained_units(plan, draw_epoch, basis, rng), plan.shape)
    # Labelling by shares of each class, and not by counts, lets a rare class keep its unit.
    unit_codes = (fitted.wins_by_class(rows, codes) / sizes).argmax(axis=1)
    if _needs_full_epoch(plan, rows):
        own = unit_codes == np.arange(len(sizes))[:, None]
        fitted = _after_full_epoch(fitted, rows, codes, own | ~own.any(axis=1, keepdims=True))
    return scaler, fitted, unit_codes


def _scaler_and_basis(
    plan: MapPlan, rows: Rows, rng: np.random.Generator, codes: np.ndarray | None = None
) -> tuple[Scaler, Basis]:
    if plan.n_units > rows.n_rows:
        raise ValueError(f"{plan.n_units} units need as many rows, but n_samples={rows.n_rows}.")
    scaler, basis = shared_basis(rows, plan.recipe, plan.n_landmarks, rng, codes)
    if not basis.rank:
        raise ValueError("The kernel is zero on all of these rows, so there is nothing to map.")
    require_room(basis.rank, 6 * plan.n_units, "landmarks", "Use fewer, or fewer units.")
    require_room(plan.n_units, 6, "units", "Use fewer.")
    return scaler, basis


def _sampler(
    rows: Rows, basis: Basis, choose_rows: Callable[[], np.ndarray]
) -> Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A function that draws row numbers, with their coordinates and distances from the basis."""

    def draw() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chosen = choose_rows()
        return chosen, *coordinates(basis, rows.take(chosen))

    return cache(draw) if rows.n_rows <= _SAMPLE_ROWS else draw


def _trained_units(
    plan: MapPlan,
    draw_epoch: Callable[[], EpochSample],
    basis: Basis,
    rng: np.random.Generator,
    n_starts: int = 1,
) -> SubspaceMap:
    rank, places = _unit_rank(plan, basis), lattice(plan.shape)
    points, _, episodes, start = draw_epoch()
    if plan.is_online:
        from kernspace.som.online_rule import train_online  # numba is slow to import

        won = first_winners(points, places, rng, episodes) if start is None else start
        moments = GroupMoments.of(points, won[episodes], plan.n_units).filled()
        rates, widths = (np.geomspace(*ends, plan.n_epochs) for ends in (plan.rates, plan.widths))
        first = SubspaceMap.of(moments, rank)
        return train_online(first, lambda: draw_epoch()[:3], places, rates, widths, rng)
    solve = partial(
        fit_map, n_epochs=plan.n_epochs, widths=plan.widths, episodes=episodes, start=start
    )
    maps = [solve(points, plan.shape, rank, rng)[0] for _ in range(n_starts)]
    losses = np.array([units.episode_winners(points, episodes)[1].sum() for units in maps])
    # Among maps that tie up to rounding, take the first, so that results repeat.
    return maps[(losses <= losses.min() * (1 + 1e-6)).argmax()]


def _unit_rank(plan: MapPlan, basis: Basis) -> int:
    """Less than the rank of the basis: a unit that filled the space would fit every row."""
    if plan.n_components is None:
        return min(plan.auto_components, basis.rank // 2)
    if plan.n_components >= basis.rank:
        warn(
            f"The feature space has {basis.rank} dimensions, so each unit gets "
            f"{basis.rank - 1} of the {plan.n_components} components.",
            RankWarning,
        )
    return min(plan.n_components, basis.rank - 1)


def _needs_full_epoch(plan: MapPlan, rows: Rows) -> bool:
    """Whether the batch solver has seen only a sample of the rows."""
    return not plan.is_online and rows.n_rows > _SAMPLE_ROWS


def _after_full_epoch(
    fitted: KernelMap, rows: Rows, keys: np.ndarray, allowed: np.ndarray
) -> KernelMap:
    """One batch epoch on all rows, in which a row with key k may go to the units allowed[k]."""
    moments = fitted.moments(rows, keys, allowed).filled()
    return replace(fitted, units=SubspaceMap.of(moments, fitted.units.rank))


def _first_units_by_class(
    points: np.ndarray, codes: np.ndarray, places: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A first unit for each row. Each class gets one, and spare units split the largest classes."""
    sizes = np.bincount(codes)
    shares = np.ones(len(sizes), dtype=int)
    for _ in range(len(places) - len(sizes)):
        shares[(sizes / (shares + 1)).argmax()] += 1
    units = (np.cumsum(shares) - shares)[codes]
    for code, positions in members(codes):
        if shares[code] > 1:
            units[positions] += first_winners(points[positions], lattice((1, shares[code])), rng)
    sums, counts = group_sums(points, units, len(places)), np.bincount(units, minlength=len(places))
    return arranged(sums / np.maximum(counts, 1)[:, None], places)[units]
