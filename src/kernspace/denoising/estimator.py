"""Denoising the rows of a table."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from kernspace.base import checks
from kernspace.base.estimator import Estimator, atomic, framed_like
from kernspace.base.transformer import Transformer
from kernspace.core.arrays import Array, dense, to_device_of, to_host
from kernspace.core.kernels import Kernel
from kernspace.core.memory import require_room
from kernspace.core.threads import serial_blas
from kernspace.core.wording import column_label
from kernspace.denoising.repair import Repairer
from kernspace.denoising.schema import DENOISER
from kernspace.denoising.tuning import fit_repairer
from kernspace.rows.blocks import Rows

_FEWEST_ROWS = 5
_MOST_ROWS, _MOST_VALUES = 20_000, 2**22  # of the sample that it learns from


class KernelDenoiser(OneToOneFeatureMixin, Transformer, Estimator):
    """Learns from clean or noisy examples, and removes noise from rows like them.

    A row is projected on a kernel subspace, with each component shrunk by its share of noise,
    and its pre-image is blended with the linear estimate. The width, rank, basis size and blend
    are those that do best on held-out examples. Impulses and missing entries (NaN) are replaced.

    Parameters
    ----------
    noise : float, array of shape (columns,) or None, default=None
        The noise's standard deviation, in the units of X. None estimates that of the examples,
        and takes more from any row that shows more.
    n_landmarks : int or "auto", default="auto"
        The size of the basis. "auto" grows it, up to 1024, while the held-out error falls.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        As for `KernelPCA`.
    gamma : float, "scale" or None, default="scale"
        "scale" tries multiples of the width that `KernelPCA` would use.
    degree : float, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=1
        The constant term of the "poly" kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    standardize : bool, default=False
        For columns of mixed units: noise that is not given is taken to be the same share of
        each column's spread, and not the same size.
    random_state : int, RandomState or None, default=0
        Seeds the choice of examples and landmarks.
    n_jobs : int or None, default=None
        The number of threads. None follows the BLAS setting, and -1 uses every core.

    Attributes
    ----------
    noise_ : float or array of shape (columns,)
        The noise as given or estimated; an array if it differs between columns.
    gamma_ : float or None
        The gamma in use, or None for a kernel without one.
    n_components_ : int
        How many components count at that noise.
    landmarks_ : array of shape (landmarks, columns)
        The rows that span the basis, in the units of X.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : array of shape (columns,)
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> angles = rng.uniform(0, 2 * np.pi, 1000)
    >>> noisy = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.1, (1000, 2))
    >>> radii = np.linalg.norm(KernelDenoiser().fit_transform(noisy), axis=1)
    >>> bool(radii.std() < 0.05)
    True
    """

    _schema = DENOISER

    def __init__(
        self,
        noise: Any = None,
        *,
        n_landmarks: int | str = "auto",
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        standardize: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.noise = noise
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from examples, which may be noisy and have gaps themselves.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
            At least 5 examples. NaN marks a missing cell.
        y : None
            Ignored.

        Returns
        -------
        self : KernelDenoiser
            The fitted model.
        """
        recipe, seed = checks.kernel_recipe(self), checks.seed(self.random_state)
        n_landmarks = self._checked_landmarks()
        rows = self._rows(X, reset=True).with_gaps()
        noise = noise_per_column(self.noise, rows.n_columns)
        rng = np.random.default_rng(seed)
        sample = _sample(rows, rng)
        self._scaler, self._repairer = fit_repairer(
            sample, noise, recipe, n_landmarks, seed, rng, rows.n_jobs
        )
        return self

    def transform(self, X: Any) -> Any:
        """Remove noise from rows, replace their impulses and fill their gaps.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
            Rows like the examples. NaN marks a missing cell.

        Returns
        -------
        array or data frame of shape (rows, columns)
            The clean rows, with the names and index of X.
        """
        rows = self._rows(X).with_gaps()
        repairer, scaler = self._repairer, self._scaler

        def clean(block: Array) -> Array:
            with serial_blas:
                given = to_host(dense(block))
                scaled = scaler(given)
                cleaned = repairer(scaled)
            # What was left alone must not come back rounded by the scaling.
            return to_device_of(np.where(cleaned == scaled, given, scaler.undo(cleaned)), block)

        n_landmarks = repairer.cleaner.subspace.n_landmarks
        width = 2 * (n_landmarks + rows.n_columns) + len(repairer.outliers)
        return framed_like(X, rows.map(clean, width=width), self._names)

    @property
    def noise_(self) -> float | np.ndarray:
        noise, scale = self._fitted.noise, self._scaler.scale
        return noise if scale is None else noise * scale

    @property
    def _kernel(self) -> Kernel:
        return self._repairer.cleaner.subspace.kernel

    @property
    def n_components_(self) -> int:
        return int(np.count_nonzero(self._fitted.cleaner.gains(self._fitted.noise)))

    @property
    def landmarks_(self) -> np.ndarray:
        landmarks = self._fitted.cleaner.subspace.landmarks
        return self._scaler.undo(landmarks.copy())

    @property
    def _fitted(self) -> Repairer:
        self._require_fitted()
        return self._repairer

    def _checked_landmarks(self) -> int | None:
        if isinstance(self.n_landmarks, str):
            checks.one_of("n_landmarks, if not a number,", self.n_landmarks, ["auto"])
            return None
        count = checks.whole("n_landmarks", self.n_landmarks)
        require_room(min(count, _MOST_ROWS), 16, "landmarks", "Use fewer.")
        return count

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def noise_per_column(noise: Any, count: int, what: str = "column") -> np.ndarray | None:
    """The `noise` parameter, checked, as a standard deviation for each column."""
    if noise is None:
        return None
    if np.ndim(noise) == 0:
        return np.full(count, checks.number("noise", noise, may_be_low=True))
    if np.shape(noise) != (count,):
        raise ValueError(
            f"noise must be one number, or one for each {what} ({count}), "
            f"but has shape {np.shape(noise)}."
        )
    return np.array([checks.number(f"Each {what}'s noise", x) for x in np.asarray(noise).tolist()])


def _sample(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    if rows.n_rows < _FEWEST_ROWS:
        raise ValueError(
            f"Denoising needs at least {_FEWEST_ROWS} rows to learn from; "
            f"got n_samples={rows.n_rows}."
        )
    count = min(_MOST_ROWS, max(_MOST_VALUES // rows.n_columns, 500))
    sample = np.ascontiguousarray(dense(rows.sample(count, rng)))
    for column in np.flatnonzero(np.isnan(sample).all(axis=0))[:1]:
        name = column_label(column, rows.names)
        raise ValueError(f"Column {name} has no values to learn from: drop it.")
    return sample
