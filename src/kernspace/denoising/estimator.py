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
from kernspace.core.notices import warn
from kernspace.core.scaling import Scaler, Spread
from kernspace.core.splits import random_split
from kernspace.core.threads import serial_blas
from kernspace.core.wording import column_label
from kernspace.denoising.noise_trials import Examples, Search
from kernspace.denoising.outliers import Screened, screened
from kernspace.denoising.repair import Repairer
from kernspace.denoising.schema import DENOISER
from kernspace.exceptions import NoiseEstimateWarning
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
    noise : float, array of shape (columns,) or None
        The noise's standard deviation, in the units of X. None estimates that of the examples,
        and takes more from any row that shows more.
    n_landmarks : int or "auto"
        "auto" grows the basis, up to 1024, while the held-out error falls.
    kernel : {"rbf", "linear", "poly", "laplacian", "cosine"} or callable
    gamma : float, "scale" or None
        "scale" tries multiples of the width that `KernelPCA` would use.
    standardize : bool
        For columns of mixed units: noise that is not given is taken to be the same share of
        each column's spread, and not the same size.
    degree, coef0, random_state, n_jobs
        As for `KernelPCA`.

    Attributes
    ----------
    noise_ : float or array of shape (columns,)
        The noise as given or estimated; an array if it differs between columns.
    gamma_ : float or None
    n_components_ : int
        How many components count at that noise.
    landmarks_ : array of shape (landmarks, columns)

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
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from examples, which may be noisy and have gaps themselves."""
        recipe, seed = checks.kernel_recipe(self), checks.seed(self.random_state)
        n_landmarks = self._checked_landmarks()
        rows = self._rows(X, reset=True).with_gaps()
        noise = noise_per_column(self.noise, rows.n_columns)
        rng = np.random.default_rng(seed)
        sample = _sample(rows, rng)
        self._scaler = _whitening(sample, noise, recipe.standardize)
        if recipe.kernel == "linear":  # the subspace is uncentred, so it would follow an offset
            self._scaler = Scaler(np.nanmedian(sample, axis=0), self._scaler.scale)
        with serial_blas:
            versions = screened(self._scaler(sample))
            sample = versions.typical
            n_held_out = min(len(sample) // 5, max(2**16 // rows.n_columns, 64), 1000)
            training, held_out = (sample[x] for x in random_split(len(sample), n_held_out, rng))
            self._repairer = _tuned(
                Examples.of(training, held_out, seed),
                Search(training, recipe, n_landmarks, seed, rows.n_jobs),
                None if noise is None else float(noise.mean()),
                versions,
            )
        return self

    def transform(self, X: Any) -> Any:
        """The clean rows, with the shape, names and index of X."""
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
        width = 2 * (n_landmarks + rows.n_columns) + len(repairer.oddities)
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


def _whitening(sample: np.ndarray, noise: np.ndarray | None, standardize: bool) -> Scaler:
    """A scaling under which the noise has the same size in every column."""
    if noise is not None:
        return Scaler(np.zeros(len(noise)), noise / noise.mean()) if np.ptp(noise) else Scaler()
    if not standardize:
        return Scaler()
    # Without the extremes, so that an impulse does not set its column's scale.
    inner = np.clip(sample, *np.nanquantile(sample, [0.02, 0.98], axis=0))
    columns = np.where(np.nanmax(inner, axis=0) > np.nanmin(inner, axis=0), inner, sample)
    filled = np.where(np.isnan(columns), np.nanmedian(columns, axis=0), columns)
    return Scaler.standardizing(Spread.of(filled))


def _tuned(examples: Examples, search: Search, given: float | None, versions: Screened) -> Repairer:
    spread = examples.linear.spread or given or 1.0
    own, is_known = examples.shown_noise(), given is not None
    if given is not None:
        # Examples either have that noise or, if they show clearly less, are clean.
        doubt = 0.07 + 3 / np.sqrt(examples.held_out.size)
        noise, own = given, given if own > (1 - doubt) * given else 0.0
    elif own > 0.7 * spread and not examples.linear.stands_out(spread):
        warn(
            "The columns show no relation to one another, so noise cannot be told from data. "
            "Rows are left as they are, but for gaps and impulses; give `noise` if you know it.",
            NoiseEstimateWarning,
        )
        noise, own, is_known = 0.0, 0.0, True
    else:
        noise = own = min(own, examples.harmless_noise())
    examples, probe = examples.with_noise(own), max(noise, spread / 2)
    lowest = max(noise, spread / 64)
    choice = search.best(examples, [lowest] if is_known else sorted({lowest, probe}))
    cleaner = examples.untried(search.subspace(choice.sharpness, choice.n_landmarks), choice.power)
    ladder = [x for x in spread * 2.0 ** np.arange(-5, 2) if x > 1.3 * own]
    levels = {lowest, *(x for x in ladder if abs(np.log(x / lowest)) > 0.25)}
    cleaner = examples.calibrated(cleaner, list(levels))
    return Repairer.of(cleaner, noise, is_known, probe, examples, versions)
