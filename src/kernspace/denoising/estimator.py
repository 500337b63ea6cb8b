"""Denoising the rows of a table."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from kernspace.base import checks
from kernspace.base.estimator import Estimator, atomic, framed_like
from kernspace.base.transformer import Transformer
from kernspace.core.arrays import Array, dense, is_lazy, to_device_of, to_host
from kernspace.core.encoder import ColumnEncoder
from kernspace.core.kernels import Kernel, Linear
from kernspace.core.memory import require_room
from kernspace.core.threads import serial_blas
from kernspace.core.wording import column_label
from kernspace.denoising.empty_rows import bridge, frame_times
from kernspace.denoising.parameters import noise_per_column
from kernspace.denoising.schema import DENOISER
from kernspace.denoising.table_model import TableModel
from kernspace.denoising.tuning import DenoiserSettings
from kernspace.rows.blocks import Rows
from kernspace.rows.encoding import MissingCells
from kernspace.rows.frames import with_numbers

_FEWEST_ROWS = 5
_MOST_ROWS, _MOST_VALUES = 20_000, 2**22  # of the sample that it learns from


class KernelDenoiser(OneToOneFeatureMixin, Transformer, Estimator):
    """Learns from clean or noisy examples, and removes noise from rows like them.

    A row is projected on a kernel subspace, with each component shrunk by its share of noise,
    and its pre-image is blended with the linear estimate. The width, rank, basis size and blend
    are those that do best on held-out examples. Impulses and missing cells are replaced.

    A data frame's text and categorical columns have no noise. Their gaps are filled, and they help
    to fill others. Dates, identifiers and free text are passed through.

    Parameters
    ----------
    noise : float, array of shape (numeric columns,) or None, default=None
        The noise's standard deviation, in the units of X. None estimates that of the examples,
        and takes more from any row that shows more. With 0, only gaps change.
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
    noise_ : float or array of shape (numeric columns,)
        The noise as given or estimated; an array if it differs between columns.
    gamma_ : float or None
        The gamma in use, or None for a kernel without one.
    n_components_ : int
        How many components count at that noise.
    landmarks_ : array of shape (landmarks, numeric columns)
        The rows that span the basis, in the units of X. With `noise=0` there are none.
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
        encoder = self._columns
        what = "column" if encoder.is_number.all() else "numeric column"
        noise = noise_per_column(self.noise, int(encoder.is_number.sum()), what)
        settings = DenoiserSettings(noise, recipe, n_landmarks, seed, rows.n_jobs)
        rng = np.random.default_rng(seed)
        sample = _sample(rows, rng)
        with serial_blas:
            self._model = TableModel.of(sample, encoder.sources, encoder.is_number, settings, rng)
        return self

    def transform(self, X: Any) -> Any:
        """Remove noise from rows, replace their impulses and fill their gaps.

        A row with no numbers at all becomes the typical row. In a data frame with ascending dates,
        it is interpolated instead, or stays empty if it is in a run of more than 5.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
            Rows like the examples. NaN marks a missing cell.

        Returns
        -------
        array or data frame of shape (rows, columns)
            The clean rows, with the names and index of X.
        """
        return self._cleaned(X, [])

    def find_impulses(self, X: Any) -> Any:
        """Which observed cells `transform` replaces as impulses.

        A cell is an impulse if it lies so far from what its row predicts that an arbitrary value
        explains it better than the errors that are ordinary in its column. Far cells among the
        examples count as ordinary, except for the share of them that all columns have alike.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
            Rows like the examples.

        Returns
        -------
        boolean array or data frame of shape (rows, columns)
            True for each impulse.

        Examples
        --------
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(np.linspace([0] * 5, [9] * 5, 300), 0.1)
        >>> X[7, 2] = -9999
        >>> np.argwhere(KernelDenoiser().fit(X).find_impulses(X)).tolist()
        [[7, 2]]
        """
        rows, model, encoder = self._rows(X).with_gaps(), self._model, self._columns

        def find(block: Array) -> Array:
            with serial_blas:
                is_impulse = model(to_host(dense(block))).is_impulse
            return to_device_of(encoder.summed(is_impulse.astype(np.float64)), block)

        return framed_like(X, rows.map(find, width=model.row_width), self._names) > 0

    def _cleaned(self, X: Any, impulse_counts: list[int]) -> Any:
        """`transform`, which also appends the number of impulses in each block to the list."""
        self._require_fitted()
        if self._levels and is_lazy(X) and hasattr(X, "columns"):
            meta = self._cleaned(X.head(1, npartitions=-1), []).head(0)
            return X.map_partitions(lambda x: self._cleaned(x, []) if len(x) else meta, meta=meta)
        rows, model, encoder = self._rows(X).with_gaps(), self._model, self._columns

        def clean(block: Array) -> Array:
            with serial_blas:
                given = to_host(dense(block))
                cleaned, is_impulse = model(given)
            impulse_counts.append(int(is_impulse.sum()))
            cleaned[~np.isnan(given) & ~encoder.is_number] = np.nan  # these keep their own text
            return to_device_of(encoder.decode(cleaned), block)

        cleaned = rows.map(clean, width=model.row_width)
        if (times := frame_times(X)) is not None:
            places = encoder.sources[encoder.is_number]
            n_present = rows.map(
                lambda x: np.isfinite(x) @ encoder.is_number[:, None].astype(float)
            )
            numbers = cleaned[:, places]
            bridge(numbers, n_present[:, 0] == 0, times)
            cleaned[:, places] = numbers
        if self._levels and hasattr(X, "columns"):
            return with_numbers(X, cleaned, self._levels)
        return framed_like(X, cleaned, self._names)

    @property
    def noise_(self) -> float | np.ndarray:
        restorer, scale = self._fitted.restorer, self._fitted.scaler.scale
        noise = restorer.noise if restorer else 0.0
        return noise if scale is None else noise * scale

    @property
    def _kernel(self) -> Kernel:
        restorer = self._model.restorer
        return restorer.cleaner.subspace.kernel if restorer else Linear()

    @property
    def n_components_(self) -> int:
        restorer = self._fitted.restorer
        return int(np.count_nonzero(restorer.cleaner.gains(restorer.noise))) if restorer else 0

    @property
    def landmarks_(self) -> np.ndarray:
        model = self._fitted
        if not model.restorer:
            return np.empty((0, model.is_number.sum()))
        return model.scaler.undo(model.restorer.cleaner.subspace.landmarks.copy())

    @property
    def _fitted(self) -> TableModel:
        self._require_fitted()
        return self._model

    @property
    def _missing_cells(self) -> MissingCells:
        return "error"  # the encoder leaves them NaN, for the model to fill

    @property
    def _columns(self) -> ColumnEncoder:
        return self._encoder or ColumnEncoder(self.n_features_in_, {})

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


def _sample(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    if rows.n_rows < _FEWEST_ROWS:
        raise ValueError(
            f"Denoising needs at least {_FEWEST_ROWS} rows to learn from; "
            f"got n_samples={rows.n_rows}."
        )
    count = min(_MOST_ROWS, max(_MOST_VALUES // rows.n_columns, 500))
    sample = np.ascontiguousarray(dense(rows.sample(count, rng)), np.float64)
    for column in np.flatnonzero(np.isnan(sample).all(axis=0))[:1]:
        name = column_label(column, rows.names)
        raise ValueError(f"Column {name} has no values to learn from: drop it.")
    return sample
