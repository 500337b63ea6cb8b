"""What the subspace map and its classifier share: parameters, and the two solvers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kernspace.base import checks
from kernspace.base.classifier import on_input_device
from kernspace.base.estimator import Estimator
from kernspace.base.transformer import FeatureExtractor
from kernspace.batch.shared_basis import shared_basis
from kernspace.core.arrays import Array
from kernspace.core.basis import Basis
from kernspace.core.groups import GroupMoments
from kernspace.core.kernels import Kernel
from kernspace.core.memory import require_room
from kernspace.core.notices import warn
from kernspace.core.scaling import Scaler
from kernspace.core.subspace_map import SubspaceMap, first_winners, fit_map, lattice
from kernspace.exceptions import RankWarning
from kernspace.rows.blocks import Rows
from kernspace.som.kernel_map import KernelMap, coordinates

SAMPLE_ROWS = 5000


class Lesson(NamedTuple):
    """The rows that a solver is shown."""

    points: np.ndarray
    missed: np.ndarray
    episodes: np.ndarray
    start: np.ndarray | None = None
    """A first unit for each episode, if one is known."""


class MapEstimator(FeatureExtractor, Estimator):
    _GAMMA_FACTOR: ClassVar[float]
    _AUTO_COMPONENTS: ClassVar[int]

    n_components: Any
    solver: str
    n_epochs: Any
    learning_rate: Any
    width: Any
    n_landmarks: int
    _scaler: Scaler
    _map: KernelMap

    def transform(self, X: Any) -> Array:
        """Rows x units: squared distances from each unit's subspace, in feature space."""
        rows = self._rows(X).scaled(self._scaler)
        return rows.map(on_input_device(self._map.errors), width=self._map.width)

    @property
    def shape_(self) -> tuple[int, int]:
        """The rows and columns of the grid. Units are numbered row by row."""
        return self._fitted.shape

    @property
    def n_components_(self) -> int:
        """The number of directions of each unit."""
        return self._fitted.units.rank

    @property
    def _kernel(self) -> Kernel:
        return self._map.basis.kernel

    @property
    def _n_features_out(self) -> int:
        return self._fitted.units.n_units

    @property
    def _fitted(self) -> KernelMap:
        self._require_fitted()
        return self._map

    def _prepare(
        self, rows: Rows, n_units: Any, rng: np.random.Generator, codes: np.ndarray | None = None
    ) -> tuple[Rows, Basis, tuple[int, int]]:
        checks.one_of("solver", self.solver, ("batch", "online"))
        sides = n_units if isinstance(n_units, tuple | list) and len(n_units) == 2 else (1, n_units)
        down, across = (checks.whole("n_units, or each of its two sides,", x) for x in sides)
        if down * across > rows.n_rows:
            raise ValueError(
                f"{down * across} units need as many rows, but n_samples={rows.n_rows}."
            )
        recipe = checks.kernel_recipe(self, gamma_factor=self._GAMMA_FACTOR)
        self._scaler, basis = shared_basis(rows, recipe, self.n_landmarks, rng, codes)
        if not basis.rank:
            raise ValueError("The kernel is zero on all of these rows, so there is nothing to map.")
        require_room(basis.rank, 6 * down * across, "landmarks", "Use fewer, or fewer units.")
        require_room(down * across, 6, "units", "Use fewer.")
        self.n_samples_seen_ = rows.n_rows
        return rows.scaled(self._scaler), basis, (down, across)

    def _organise(
        self,
        draw: Callable[[], Lesson],
        basis: Basis,
        shape: tuple[int, int],
        rng: np.random.Generator,
        n_starts: int = 1,
    ) -> KernelMap:
        is_online, rank, places = self.solver == "online", self._rank(basis), lattice(shape)
        n_epochs = 100 if is_online else 20
        if self.n_epochs is not None:
            n_epochs = checks.whole("n_epochs", self.n_epochs)
        widths = _falling("width", self.width)
        rates = _falling("learning_rate", self.learning_rate, high=1)
        points, _, episodes, start = draw()
        if is_online:
            from kernspace.som.online_rule import train_online

            won = first_winners(points, places, rng, episodes) if start is None else start
            moments = GroupMoments.of(points, won[episodes], len(places)).filled()
            units = train_online(
                SubspaceMap.of(moments, rank),
                lambda: draw()[:3],
                places,
                np.geomspace(*rates, n_epochs),
                np.geomspace(*widths, n_epochs),
                rng,
            )
            return KernelMap(basis, units, shape)
        solve = partial(fit_map, n_epochs=n_epochs, widths=widths, episodes=episodes, start=start)
        maps = [solve(points, shape, rank, rng)[0] for _ in range(n_starts)]
        losses = np.array([units.episode_winners(points, episodes)[1].sum() for units in maps])
        best = maps[(losses <= losses.min() * (1 + 1e-6)).argmax()]  # rounding must not decide
        return KernelMap(basis, best, shape)

    def _refit(self, rows: Rows, keys: np.ndarray, allowed: np.ndarray) -> None:
        """A last epoch on all rows, after the batch solver has worked on a sample."""
        moments = self._map.moments(rows, keys, allowed).filled()
        self._map = replace(self._map, units=SubspaceMap.of(moments, self._map.units.rank))

    def _rank(self, basis: Basis) -> int:
        """A unit that filled the whole space would fit every row."""
        if self.n_components == "auto":
            return min(self._AUTO_COMPONENTS, basis.rank // 2)
        wanted = checks.whole('n_components, if not "auto",', self.n_components, least=0)
        if wanted >= basis.rank:
            warn(
                f"The feature space has {basis.rank} dimensions, so each unit gets "
                f"{basis.rank - 1} of the {wanted} components.",
                RankWarning,
            )
        return min(wanted, basis.rank - 1)


def lessons(
    rows: Rows, basis: Basis, choose: Callable[[], np.ndarray], teach: Callable[..., Lesson]
) -> Callable[[], Lesson]:
    """A source of lessons: `teach(row numbers, points, missed)` on a fresh sample, or on all."""

    def sample() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chosen = choose()
        return chosen, *coordinates(basis, rows.take(chosen))

    source = cache(sample) if rows.n_rows <= SAMPLE_ROWS else sample
    return lambda: teach(*source())


def _falling(name: str, value: Any, high: float = np.inf) -> tuple[float, float]:
    ends = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    first, last = (checks.number(f"{name}, or each of its two ends,", x, high=high) for x in ends)
    return first, last
