"""Batch kernel PCA."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernspace.core import kernels
from kernspace.core.arrays import Array, dense, to_host
from kernspace.core.basis import Basis
from kernspace.core.eigen import ComponentCount
from kernspace.core.exact import exact_subspace, signed_variances
from kernspace.core.growth import PROMISED_SHARE, grow_basis
from kernspace.core.landmarks import METHODS, choose_basis
from kernspace.core.memory import require_room
from kernspace.core.moments import Moments
from kernspace.core.recipe import KERNELS, KernelRecipe
from kernspace.core.rows import ArrayRows, Rows
from kernspace.core.scaling import Scaler
from kernspace.core.subset import basis_moments
from kernspace.core.subspace import Subspace, largest_entries
from kernspace.core.threads import serial_blas
from kernspace.estimators import checks
from kernspace.estimators.base import as_table, atomic, warn
from kernspace.estimators.principal import PrincipalComponents, with_wanted_columns

_CHEAP_EXACT_ROWS = 1000
_AFFORDABLE_EXACT_ROWS = 5000
_MOST_AUTO_LANDMARKS = 2000
_ROWS_TO_TEST_DEFINITENESS = 300


class KernelPCA(PrincipalComponents):
    """Kernel principal component analysis of a table of any length.

    Small tables are solved exactly. Larger ones take one pass, in which every row counts, on
    a basis of landmarks; memory does not grow with the rows.

    Parameters
    ----------
    n_components : int, float or None
        A count, a fraction of the variance in feature space, or None for all there are.
    solver : {"auto", "exact", "subset"}
        "exact" holds the n x n Gram matrix. "auto" is exact up to 1,000 rows, and up to
        5,000 if a small basis will not do, unless the landmarks or their number are given.
    n_landmarks : int or "auto"
        "auto" grows the basis, to at most 2,000 landmarks, until the components capture 99%
        of the variance that exact ones would.
    landmarks : {"kmeans", "pivoted", "forward", "ransac", "random"} or array
        How to choose them; or the landmarks themselves, as rows or as row numbers. For
        callable and precomputed kernels, "kmeans" falls back to "pivoted".
    kernel : {"rbf", "linear", "poly", "laplacian", "cosine", "sigmoid", "precomputed"} or callable
        A callable takes two blocks of rows and returns the value of every pair.
    gamma : float, "scale" or None
        "scale" follows the data: for RBF, 1 / (2 x the sum of the column variances).
        None is 1 / columns.
    degree, coef0 : float
        As in scikit-learn, for the polynomial and sigmoid kernels.
    center : bool
        Whether to subtract the mean in feature space.
    standardize : bool
        Whether to give each column mean 0 and variance 1 first. The model keeps the scaling.
    random_state : int, generator or None
        Seeds the choice of landmarks.
    n_jobs : int or None
        Threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    solver_ : str
        The solver that was used.
    n_samples_seen_ : int
        The number of training rows.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100_000, 5))
    >>> KernelPCA(n_components=3).fit_transform(X).shape
    (100000, 3)
    """

    # What a stream needs in order to go on from here; an exact model has its rows instead.
    _summary: tuple[Basis, Moments] | None

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        solver: str = "auto",
        n_landmarks: int | str = "auto",
        landmarks: Any = "kmeans",
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        center: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.center = center
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the components of X. A weight of 2 counts as the row twice."""
        wanted = checks.component_count(self.n_components)
        recipe = checks.kernel_recipe(self, (*KERNELS, "sigmoid", "precomputed"))
        self._check_solver()
        rng = np.random.default_rng(checks.seed(self.random_state))
        rows = self._rows(X, reset=True)
        weights = checks.sample_weights(sample_weight, rows.n_rows)
        if self.solver == "exact":
            _require_room_for_exact(rows.n_rows, wanted)

        if recipe.kernel == "precomputed":
            self._scaler, (rows, kernel) = Scaler(), _numbered_rows(rows, recipe)
        else:
            self._scaler, kernel = recipe.fit(rows.weighted(weights))
        subspace = self._solve(rows.weighted(weights).scaled(self._scaler), kernel, wanted, rng)
        if recipe.kernel == "precomputed":
            subspace, self._summary = replace(subspace, kernel=kernels.Precomputed()), None

        self.n_samples_seen_ = rows.n_rows
        self._weight = float(rows.n_rows if weights is None else weights.sum())
        self._row_weights = weights if self.solver_ == "exact" else None
        n_counted = rows.n_rows if weights is None else int(np.count_nonzero(weights))
        self._subspace = with_wanted_columns(subspace, wanted, n_counted)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def _check_solver(self) -> None:
        checks.one_of("solver", self.solver, ("auto", "exact", "subset"))
        if isinstance(self.landmarks, str):
            checks.one_of("landmarks, if not an array,", self.landmarks, METHODS)
        if self.n_landmarks != "auto":
            checks.whole('n_landmarks, if not "auto",', self.n_landmarks)

    def _solve(
        self, rows: Rows, kernel: kernels.Kernel, wanted: ComponentCount, rng: np.random.Generator
    ) -> Subspace:
        with serial_blas:
            hidden = self._negative_variance(rows, kernel)
            basis = None if self.solver == "exact" else self._basis(rows, kernel, wanted, rng)
        self.solver_ = "exact" if basis is None else "subset"
        self._summary = None
        if basis is None:
            return exact_subspace(rows, kernel, wanted, self.center, hidden)
        with serial_blas:
            moments = basis_moments(rows, basis)
            self._summary = (basis, moments)
            subspace = Subspace.of(basis, moments, wanted, self.center, hidden)
            return subspace.signed(largest_entries(subspace.scores(basis.landmarks)))

    def _basis(
        self, rows: Rows, kernel: kernels.Kernel, wanted: ComponentCount, rng: np.random.Generator
    ) -> Basis | None:
        """The basis for the subset solver, or None where the exact solver is the better one."""
        if not isinstance(self.landmarks, str):
            return Basis.of(kernel, self._given_landmarks(rows))
        if self.n_landmarks != "auto":
            count = min(int(self.n_landmarks), rows.n_rows)
            _require_room_for_basis(count)
            return choose_basis(rows, kernel, count, rng, self.landmarks)

        may_be_exact = self.solver == "auto" and rows.n_rows <= _AFFORDABLE_EXACT_ROWS
        if may_be_exact and rows.n_rows <= _CHEAP_EXACT_ROWS:
            return None
        if isinstance(kernel, kernels.Linear) and rows.n_columns <= min(rows.n_rows // 2, 2000):
            return Basis.of_axes(rows.n_columns)
        rank = wanted if isinstance(wanted, int) else 0
        most = rows.n_rows // 8 if may_be_exact else max(_MOST_AUTO_LANDMARKS, 2 * rank)
        if may_be_exact and (wanted is None or 3 * rank > most):
            return None
        _require_room_for_basis(min(most, rows.n_rows))
        basis, share = grow_basis(rows, kernel, wanted, self.center, rng, self.landmarks, most)
        if share < PROMISED_SHARE and most < rows.n_rows:
            if may_be_exact:
                return None
            warn(
                f"The basis stopped at its cap of {most} landmarks, where the components capture "
                f"about {share:.1%} of what exact ones would. Set n_landmarks higher, or use a "
                "smaller gamma.",
                ConvergenceWarning,
            )
        return basis

    def _given_landmarks(self, rows: Rows) -> Array:
        given = to_host(self.landmarks)
        if np.ndim(given) == 1 and np.asarray(given).dtype.kind in "iu":
            numbers = np.asarray(given)
            if not ((numbers >= 0) & (numbers < rows.n_rows)).all():
                raise ValueError(f"Row numbers in landmarks must be from 0 to {rows.n_rows - 1}.")
            _require_room_for_basis(len(numbers))
            return rows.take(numbers)
        if self.kernel == "precomputed":
            raise ValueError("With a precomputed kernel, give the landmarks as row numbers.")
        if self._names is not None and set(getattr(given, "columns", ())) == set(self._names):
            given = given[list(self._names)]
        try:
            given = ArrayRows(as_table(given))
            if given.n_columns != rows.n_columns:
                raise ValueError(f"It has {given.n_columns} columns, but X has {rows.n_columns}.")
            _require_room_for_basis(given.n_rows)
            return given.scaled(rows.scaler).take(np.arange(given.n_rows))
        except ValueError as error:
            raise ValueError(f"landmarks: {error}") from None

    def _negative_variance(self, rows: Rows, kernel: kernels.Kernel) -> float:
        """The variance in an indefinite kernel's negative eigenvalues, which is dropped."""
        if kernel.is_definite:
            return 0.0
        sample = rows.sample(_ROWS_TO_TEST_DEFINITENESS, np.random.default_rng(0))
        positive, negative = signed_variances(kernel, sample, self.center)
        if negative <= 1e-5 * positive + 1e-13:
            return 0.0
        warn(
            f"The kernel is not positive semidefinite on these rows. Its negative part, "
            f"{negative / (positive + negative):.2%} of the spectrum, was dropped."
        )
        return negative


def _require_room_for_exact(n_rows: int, wanted: ComponentCount) -> None:
    copies = 1.2 if isinstance(wanted, int) and 10 * wanted < n_rows else 4
    require_room(n_rows, copies, "rows", 'Use solver="subset" or "auto".')


def _require_room_for_basis(count: int) -> None:
    require_room(count, 10, "landmarks", "Use fewer.")


def _numbered_rows(gram: Rows, recipe: KernelRecipe) -> tuple[Rows, kernels.Kernel]:
    """A precomputed problem as an ordinary one: a row is its number, the kernel a look-up."""
    if gram.n_rows != gram.n_columns:
        raise ValueError(
            f"A precomputed kernel must be square, not {gram.n_rows} x {gram.n_columns}."
        )
    if recipe.standardize:
        raise ValueError("standardize=True does not apply to a precomputed kernel.")
    numbers = np.arange(gram.n_rows, dtype=np.float64)[:, None]
    look_up = partial(_look_up, dense(to_host(gram.whole())))
    return ArrayRows(numbers, n_jobs=gram.n_jobs), kernels.Custom(look_up)


def _look_up(gram: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return gram[np.ix_(columns[:, 0].astype(int), rows[:, 0].astype(int))].T
