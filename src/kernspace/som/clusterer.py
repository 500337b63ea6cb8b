"""The self-organising map of subspaces, for clustering."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from kernspace.base import checks
from kernspace.base.classifier import on_input_device
from kernspace.base.estimator import atomic
from kernspace.core.arrays import Array, to_host
from kernspace.rows.blocks import Rows
from kernspace.rows.encoding import MissingCells
from kernspace.som.base import MapEstimator
from kernspace.som.schema import SUBSPACE_SOM
from kernspace.som.training import fit_clusters


class SubspaceSOM(ClusterMixin, MapEstimator):
    """A self-organising map whose units are affine subspaces of a kernel's feature space.

    A row belongs to the unit that reconstructs it best, so clusters may be lines, curves or
    sheets. `kernel="linear"` is the adaptive manifold map (AMSOM); any other is the kernel
    form of Kawano, Maeda and Ikoma (2007).

    Parameters
    ----------
    n_units : int or (int, int), default=3
        The length of a chain, or the rows and columns of a grid.
    n_components : int or "auto", default="auto"
        The directions of each unit; 0 is an ordinary map. "auto" is 2, or 1 in a plane.
    solver : {"batch", "online"}, default="batch"
        "batch" is a weighted PCA per unit and epoch on up to 5,000 rows, then one epoch on
        all. "online" is the paper's rule, on up to 5,000 fresh rows an epoch.
    n_epochs : int or None, default=None
        None is at most 20 for the batch solver, and 100 for the online one.
    learning_rate : (float, float), default=(0.1, 0.01)
        The online rule's first and last rate.
    width : (float, float), default=(0.15, 0.03)
        The neighbourhood's first and last width, in units. The map starts in order, so it can
        be narrow; the paper's is (3, 0.03).
    n_init : int, default=3
        The batch solver keeps the best of this many starts.
    n_landmarks : int, default=128
        The size of the basis that all units share.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the value of every pair.
    gamma : float, "scale" or None, default="scale"
        "scale" is twice that of `KernelPCA`. None is 1 / n_columns.
    degree : float, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    standardize : bool, default=False
        Whether to centre and scale each column first.
    missing : {"error", "fill"}, default="error"
        Whether a missing cell is refused, or takes its column's median.
    random_state : int, generator or None, default=0
        Seeds the choice of landmarks and samples.
    n_jobs : int or None, default=None
        The number of threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        The unit of each training row.
    shape_ : (int, int)
        The rows and columns of the grid. Units are numbered row by row.
    n_components_ : int
        The number of directions of each unit.
    gamma_ : float or None
        The gamma in use.
    n_samples_seen_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        The column names, if X had any.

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
        nu: float = 1.5,
        standardize: bool = False,
        missing: str = "error",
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
        self.nu = nu
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Train the map.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The training rows.
        y : None
            Ignored.
        groups : array-like of shape (n_rows,), default=None
            Rows with the same entry go to one unit together.

        Returns
        -------
        self
            The fitted estimator.
        """
        plan, rows = self._plan(self.n_units), self._rows(X, reset=True)
        episodes, n_starts = _episodes(groups, rows), checks.whole("n_init", self.n_init)
        self._scaler, self._map = fit_clusters(plan, rows, episodes, n_starts)
        self.labels_ = np.asarray(to_host(self._winners(rows, episodes)))
        self.n_samples_seen_ = rows.n_rows
        return self

    def predict(self, X: Any, groups: Any = None) -> Array:
        """Find the unit that reconstructs each row, or its whole group, best.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.
        groups : array-like of shape (n_rows,), default=None
            Rows with the same entry go to one unit together.

        Returns
        -------
        ndarray of shape (n_rows,)
            Unit numbers, from 0.
        """
        rows = self._rows(X)
        return self._winners(rows, _episodes(groups, rows))

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well the map fits some rows; higher is better.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        float
            Minus the mean squared distance from the winning units, in feature space.
        """
        rows = self._rows(X).scaled(self._scaler)
        return -self._map.total_error(rows) / rows.n_rows

    @property
    def _missing_cells(self) -> MissingCells:
        return checks.missing(self.missing)

    def _winners(self, rows: Rows, episodes: np.ndarray | None) -> Array:
        rows = rows.scaled(self._scaler)
        if episodes is None:
            return rows.map(on_input_device(self._map.winners), width=self._map.width)
        return self._map.episode_winners(rows, episodes)


def _episodes(groups: Any, rows: Rows) -> np.ndarray | None:
    """The groups, numbered from 0."""
    if groups is None:
        return None
    groups = np.asarray(to_host(groups))
    if groups.shape != (rows.n_rows,):
        raise ValueError(f"groups has shape {groups.shape}, but there are {rows.n_rows} rows.")
    for row in np.flatnonzero((groups != groups) | (groups == np.array(None)))[:1]:
        raise ValueError(f"groups has no value at row {row}.")
    return np.unique(groups, return_inverse=True)[1]
