"""The self-organising map of subspaces, as a classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.classifier import Classifier, ClassScores, read_labels
from kernspace.base.estimator import atomic
from kernspace.core.arrays import Array
from kernspace.core.groups import group_sums, members, stratified
from kernspace.core.notices import warn
from kernspace.core.subspace_map import arranged, first_winners, lattice
from kernspace.core.threads import serial_blas
from kernspace.exceptions import UnpredictedClassWarning
from kernspace.rows.blocks import Rows
from kernspace.som.base import SAMPLE_ROWS, Lesson, MapEstimator, lessons
from kernspace.som.kernel_map import KernelMap, random_episodes
from kernspace.som.schema import SUBSPACE_SOM_CLASSIFIER


class SubspaceSOMClassifier(MapEstimator, Classifier):
    """A `SubspaceSOM` that learns from episodes of one class, and labels its units.

    A unit takes the class of which it wins the largest share; a row takes that of its unit.

    Parameters
    ----------
    n_units : int, (int, int) or "auto"
        The length of a chain, or the rows and columns of a grid. "auto" is one for each class.
    n_components : int or "auto"
        The directions of each unit. "auto" is 24, or half of a smaller feature space.
    episode_size : int
        How many rows of one class go to a unit together.
    solver, n_epochs, learning_rate, width, n_landmarks
        As for `SubspaceSOM`.
    kernel, gamma, degree, coef0, standardize, random_state, n_jobs
        As for `KernelPCA`, but "scale" is 4 times its gamma.

    Attributes
    ----------
    classes_ : array of shape (classes,)

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(noise=0.02, random_state=0)
    >>> SubspaceSOMClassifier().fit(X, y).score(X, y)
    1.0
    """

    _schema = SUBSPACE_SOM_CLASSIFIER
    _GAMMA_FACTOR, _AUTO_COMPONENTS = 4.0, 24

    def __init__(
        self,
        n_units: int | tuple[int, int] | str = "auto",
        n_components: int | str = "auto",
        *,
        episode_size: int = 10,
        solver: str = "batch",
        n_epochs: int | None = None,
        learning_rate: tuple[float, float] = (0.1, 0.01),
        width: tuple[float, float] = (0.15, 0.03),
        n_landmarks: int = 256,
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
        self.episode_size = episode_size
        self.solver = solver
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.width = width
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Organise the map on episodes of the classes `y`, then label its units."""
        rng, rows = np.random.default_rng(checks.seed(self.random_state)), self._rows(X, reset=True)
        self.classes_, codes = read_labels(y, rows.n_rows)
        size, n_classes = checks.whole("episode_size", self.episode_size), len(self.classes_)
        with serial_blas:
            n_units = n_classes if self.n_units == "auto" else self.n_units
            rows, basis, shape = self._prepare(rows, n_units, rng, codes)
            places = lattice(shape)

            def teach(chosen: np.ndarray, points: np.ndarray, missed: np.ndarray) -> Lesson:
                if len(places) < n_classes:
                    return Lesson(points, missed, random_episodes(codes[chosen], size, rng))
                cells = _cells(points, codes[chosen], places, rng)
                episodes = random_episodes(cells, size, rng)
                return Lesson(
                    points, missed, episodes, cells[np.unique(episodes, return_index=True)[1]]
                )

            draw = lessons(rows, basis, partial(stratified, codes, SAMPLE_ROWS, rng), teach)
            self._map = self._organise(draw, basis, shape, rng)
            self._unit_codes = self._label_units(rows, codes)
            if self.solver == "batch" and rows.n_rows > SAMPLE_ROWS:
                own = self._unit_codes == np.arange(n_classes)[:, None]
                self._refit(rows, codes, own | ~own.any(axis=1, keepdims=True))
        if lost := np.delete(self.classes_, self._unit_codes).tolist():
            warn(
                f"No unit stands for {lost[:5]}, so that is never predicted. Use more units.",
                UnpredictedClassWarning,
            )
        return self

    @property
    def unit_labels_(self) -> np.ndarray:
        """The class that each unit stands for."""
        return self._known_classes[self._unit_codes]

    def _label_units(self, rows: Rows, codes: np.ndarray) -> np.ndarray:
        """By the share of each class that a unit wins, so that a rare class keeps its unit."""
        count = partial(_wins, self._map, len(self.classes_))
        return (rows.reduce(count, codes, width=self._map.width) / np.bincount(codes)).argmax(1)

    def _scoring(self, rows: Rows) -> tuple[Rows, ClassScores, int]:
        scores = partial(_scores, self._map, self._unit_codes, len(self.classes_))
        return rows.scaled(self._scaler), scores, self._map.width


def _cells(
    points: np.ndarray, codes: np.ndarray, places: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A first unit for each row: one for each class, and the spare ones to split the largest."""
    sizes = np.bincount(codes)
    shares = np.ones(len(sizes), dtype=int)
    for _ in range(len(places) - len(sizes)):
        shares[(sizes / (shares + 1)).argmax()] += 1
    cells = (np.cumsum(shares) - shares)[codes]
    for code, positions in members(codes):
        if shares[code] > 1:
            cells[positions] += first_winners(points[positions], lattice((1, shares[code])), rng)
    sums, counts = group_sums(points, cells, len(places)), np.bincount(cells, minlength=len(places))
    return arranged(sums / np.maximum(counts, 1)[:, None], places)[cells]


def _wins(
    fitted: KernelMap, n_classes: int, block: Array, _: object, codes: np.ndarray
) -> np.ndarray:
    """Units x classes."""
    pairs = fitted.winners(block) * n_classes + codes
    return np.bincount(pairs, minlength=fitted.units.n_units * n_classes).reshape(-1, n_classes)


def _scores(fitted: KernelMap, unit_codes: np.ndarray, n_classes: int, block: Array) -> np.ndarray:
    """Minus the error of each class's best unit."""
    errors, scores = fitted.errors(block), np.full((block.shape[0], n_classes), -np.inf)
    for code, units in members(unit_codes):
        scores[:, code] = -errors[:, units].min(axis=1)
    return scores
