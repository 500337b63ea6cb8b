"""The self-organising map of subspaces, for clustering."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from kernspace.base import checks
from kernspace.base.classifier import on_input_device
from kernspace.base.estimator import atomic
from kernspace.core.arrays import Array, to_host
from kernspace.core.threads import serial_blas
from kernspace.rows.blocks import Rows
from kernspace.som.base import SAMPLE_ROWS, Lesson, MapEstimator, lessons
from kernspace.som.kernel_map import KernelMap, drawn_episodes
from kernspace.som.schema import SUBSPACE_SOM


class SubspaceSOM(ClusterMixin, MapEstimator):
    """A self-organising map whose units are affine subspaces of a kernel's feature space.

    A row belongs to the unit that reconstructs it best, so clusters may be lines, curves or
    sheets. `kernel="linear"` is the adaptive manifold map (AMSOM); any other is the kernel
    form of Kawano, Maeda and Ikoma (2007).

    Parameters
    ----------
    n_units : int or (int, int)
        The length of a chain, or the rows and columns of a grid.
    n_components : int or "auto"
        The directions of each unit; 0 is an ordinary map. "auto" is 2, or 1 in a plane.
    solver : {"batch", "online"}
        "batch" is a weighted PCA per unit and epoch on up to 5,000 rows, then one epoch on
        all. "online" is the paper's rule, on up to 5,000 fresh rows an epoch.
    n_epochs : int or None
        None is at most 20 for the batch solver, and 100 for the online one.
    learning_rate : (float, float)
        The online rule's first and last rate.
    width : (float, float)
        The neighbourhood's first and last width, in units. The map starts in order, so it can
        be narrow; the paper's is (3, 0.03).
    n_init : int
        The batch solver keeps the best of this many starts.
    n_landmarks : int
        The size of the basis that all units share.
    kernel, gamma, degree, coef0, standardize, random_state, n_jobs
        As for `KernelPCA`, but "scale" is twice its gamma.

    Attributes
    ----------
    labels_ : array of shape (rows,)
        The unit of each training row.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> SubspaceSOM(n_units=(2, 3)).fit_transform(X).shape
    (1000, 6)
    """

    _schema = SUBSPACE_SOM
    _GAMMA_FACTOR, _AUTO_COMPONENTS = 2.0, 2

    def __init__(
        self,
        n_units: int | tuple[int, int] = 3,
        n_components: int | str = "auto",
        *,
        solver: str = "batch",
        n_epochs: int | None = None,
        learning_rate: tuple[float, float] = (0.1, 0.01),
        width: tuple[float, float] = (0.15, 0.03),
        n_init: int = 3,
        n_landmarks: int = 128,
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        standardize: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.n_components = n_components
        self.solver = solver
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.width = width
        self.n_init = n_init
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Organise the map. Rows with the same entry in `groups` go to one unit together."""
        rng, rows = np.random.default_rng(checks.seed(self.random_state)), self._rows(X, reset=True)
        episodes = np.arange(rows.n_rows) if groups is None else _episodes(groups, rows)

        def choose() -> np.ndarray:
            if groups is None:
                return np.sort(rng.choice(rows.n_rows, min(SAMPLE_ROWS, rows.n_rows), False))
            return drawn_episodes(episodes, SAMPLE_ROWS, rng)

        def teach(chosen: np.ndarray, points: np.ndarray, missed: np.ndarray) -> Lesson:
            return Lesson(points, missed, np.unique(episodes[chosen], return_inverse=True)[1])

        with serial_blas:
            rows, basis, shape = self._prepare(rows, self.n_units, rng)
            n_starts, count = checks.whole("n_init", self.n_init), shape[0] * shape[1]
            draw = lessons(rows, basis, choose, teach)
            self._map = self._organise(draw, basis, shape, rng, n_starts)
            if self.solver == "batch" and rows.n_rows > SAMPLE_ROWS:
                if groups is None:
                    self._refit(rows, np.zeros(rows.n_rows, np.int8), np.ones((1, count), bool))
                else:
                    won = self._map.episode_winners(rows, episodes)
                    self._refit(rows, won, np.eye(count, dtype=bool))
            self.labels_ = np.asarray(to_host(self._winners(rows, groups)))
        return self

    def predict(self, X: Any, groups: Any = None) -> Array:
        """The unit of each row, or of its whole group."""
        return self._winners(self._rows(X).scaled(self._scaler), groups)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared distance from the winning units, in feature space."""
        rows, fitted = self._rows(X).scaled(self._scaler), self._map
        total = rows.reduce(lambda x, _: _summed_error(fitted, x), width=fitted.width)
        return -total / rows.n_rows

    def _winners(self, rows: Rows, groups: Any) -> Array:
        if groups is None:
            return rows.map(on_input_device(self._map.winners), width=self._map.width)
        return self._map.episode_winners(rows, _episodes(groups, rows))


def _summed_error(fitted: KernelMap, block: Array) -> float:
    return float(fitted.errors(block).min(axis=1).sum())


def _episodes(groups: Any, rows: Rows) -> np.ndarray:
    groups = np.asarray(to_host(groups))
    if groups.shape != (rows.n_rows,):
        raise ValueError(f"groups has shape {groups.shape}, but there are {rows.n_rows} rows.")
    for row in np.flatnonzero((groups != groups) | (groups == np.array(None)))[:1]:
        raise ValueError(f"groups has no value at row {row}.")
    return np.unique(groups, return_inverse=True)[1]
