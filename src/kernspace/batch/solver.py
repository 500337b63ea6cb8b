"""Batch kernel PCA from start to end: which solver, on which basis."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernspace.batch.exact import exact_subspace
from kernspace.batch.growth import PROMISED_SHARE, LandmarkRequest, sketch_rows
from kernspace.batch.indefinite import negative_variance, positive_part
from kernspace.batch.linear import column_summary
from kernspace.batch.sketch import Sketch
from kernspace.batch.subset import basis_moments
from kernspace.core import kernels
from kernspace.core.arrays import Array, dense, to_host
from kernspace.core.basis import Basis
from kernspace.core.eigen import ComponentCount
from kernspace.core.landmarks import choose_basis
from kernspace.core.memory import require_room
from kernspace.core.moments import Moments
from kernspace.core.notices import warn, with_wanted_columns
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace, largest_entries
from kernspace.core.threads import serial_blas
from kernspace.core.user_kernels import Custom, Precomputed
from kernspace.exceptions import ApproximationWarning
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows
from kernspace.rows.projection import map_subspace

_CHEAP_EXACT_ROWS = 1000
_AFFORDABLE_EXACT_ROWS = 8000
_MOST_AUTO_LANDMARKS = 8000
# Up to these, the components come from a last pass in float64 that sums the whole covariance.
_SMALL_TABLE_ROWS, _SMALL_BASIS = 10_000, 500
_INDEFINITE_LANDMARKS = 1000


@dataclass(frozen=True, eq=False)
class BatchFit:
    scaler: Scaler
    subspace: Subspace
    solver: str
    n_rows: int
    weight: float
    summary: tuple[Basis, Moments] | None = None
    """What a stream needs in order to go on from a subset fit."""
    row_weights: np.ndarray | None = None
    """The sample weights of an exact fit, whose landmarks are its rows, for the same purpose."""

    def scores(self, rows: Rows) -> Array:
        return map_subspace(rows.scaled(self.scaler), self.subspace, Subspace.scores)


@dataclass(frozen=True, eq=False)
class BatchPlan:
    recipe: KernelRecipe
    n_components: ComponentCount
    solver: str
    n_landmarks: int | None
    """None grows the basis as far as it takes."""
    landmarks: str | Array
    """A method, row numbers, or rows."""
    seed: int

    def fit(self, rows: Rows) -> BatchFit:
        self._require_room(rows)  # before any pass over the rows
        if self.recipe.kernel == "precomputed":
            fit = self.solve(*_numbered_rows(rows, self.recipe))
            subspace = replace(fit.subspace, kernel=Precomputed())
            return replace(fit, subspace=subspace, summary=None)
        with serial_blas:  # a thread of BLAS, once woken, would spin beside ours
            scaler, kernel = self.recipe.fit(rows)
        return self.solve(rows.scaled(scaler), kernel)

    def solve(self, rows: Rows, kernel: kernels.Kernel) -> BatchFit:
        """Fit rows that are scaled already, with a kernel that is settled."""
        self._require_room(rows)
        wanted, center, weights = self.n_components, self.recipe.center, rows.weights
        with serial_blas:
            hidden = negative_variance(rows, kernel, center)
            summarise = self._indefinite_summary if hidden else self._summary
            summary = None if self.solver == "exact" else summarise(rows, kernel)
            if summary:
                subspace = _with_settled_signs(Subspace.of(*summary, wanted, center, hidden))
        if not summary:
            subspace = exact_subspace(rows, kernel, wanted, center, hidden)
        n_counted = rows.n_rows if weights is None else int(np.count_nonzero(weights))
        return BatchFit(
            rows.scaler,
            with_wanted_columns(subspace, wanted, n_counted),
            solver="subset" if summary else "exact",
            n_rows=rows.n_rows,
            weight=float(rows.n_rows if weights is None else weights.sum()),
            summary=summary,
            row_weights=None if summary else weights,
        )

    def _require_room(self, rows: Rows) -> None:
        if self.solver == "exact":
            is_few = isinstance(self.n_components, int) and 10 * self.n_components < rows.n_rows
            require_room(
                rows.n_rows, 1.2 if is_few else 4, "rows", 'Use solver="subset" or "auto".'
            )

    def _summary(self, rows: Rows, kernel: kernels.Kernel) -> tuple[Basis, Moments] | None:
        """The subset solver's result, or None where the exact solver is the better one."""
        if not isinstance(self.landmarks, str):
            return _on_basis(rows, Basis.of(kernel, given_landmarks(self.landmarks, rows)))
        if self.n_landmarks is not None:
            return self._on_fixed_count(rows, kernel, min(self.n_landmarks, rows.n_rows))

        wanted = self.n_components
        may_be_exact = self.solver == "auto" and rows.n_rows <= _AFFORDABLE_EXACT_ROWS
        if may_be_exact and rows.n_rows <= _CHEAP_EXACT_ROWS:
            return None
        rank = wanted if isinstance(wanted, int) else 0
        if summary := column_summary(rows, kernel, rank):
            return summary
        # A fraction of the variance, or all of it, needs the whole covariance.
        most = max(_MOST_AUTO_LANDMARKS // (1 if rank else 4), 2 * rank)
        if may_be_exact and (rank or rows.n_rows <= 5000):
            most = rows.n_rows // 8
            if wanted is None or 3 * rank > most:
                return None
        else:
            may_be_exact = False
        sketch, share = sketch_rows(rows, self._request(kernel, most, False, may_be_exact))
        if share < PROMISED_SHARE and may_be_exact:
            return None
        if share < PROMISED_SHARE and sketch.span.n_landmarks < rows.n_rows:
            warn(
                f"The basis stopped at {sketch.span.n_landmarks:,} landmarks, with a cap of "
                f"{most:,}, where the components capture about {share:.1%} of what exact ones "
                "would. Set n_landmarks higher, or use a smaller gamma.",
                ApproximationWarning,
            )
        return self._finished(rows, kernel, sketch)

    def _indefinite_summary(
        self, rows: Rows, kernel: kernels.Kernel
    ) -> tuple[Basis, Moments] | None:
        """As `_summary`. With no distances in feature space, there is no search for landmarks."""
        if not isinstance(self.landmarks, str):
            landmarks = given_landmarks(self.landmarks, rows)
        elif (
            self.solver == "auto" and not self.n_landmarks and rows.n_rows <= _AFFORDABLE_EXACT_ROWS
        ):
            return None
        else:
            _require_room_for_basis(count := self.n_landmarks or _INDEFINITE_LANDMARKS)
            landmarks = rows.sample(count, np.random.default_rng(self.seed))
        return positive_part(rows, kernel, landmarks, self.recipe.center)

    def _on_fixed_count(
        self, rows: Rows, kernel: kernels.Kernel, count: int
    ) -> tuple[Basis, Moments]:
        if rows.n_rows <= _CHEAP_EXACT_ROWS or count == rows.n_rows:
            _require_room_for_basis(count)
            rng = np.random.default_rng(self.seed)
            return _on_basis(rows, choose_basis(rows, kernel, count, rng, str(self.landmarks)))
        require_room(
            count, 3 if isinstance(self.n_components, int) else 10, "landmarks", "Use fewer."
        )
        sketch, _ = sketch_rows(rows, self._request(kernel, count, True))
        return self._finished(rows, kernel, sketch)

    def _request(
        self, kernel: kernels.Kernel, most: int, is_fixed: bool, gives_up_early: bool = False
    ) -> LandmarkRequest:
        wanted, center, method = self.n_components, self.recipe.center, str(self.landmarks)
        return LandmarkRequest(
            kernel, wanted, center, method, most, is_fixed, gives_up_early, self.seed
        )

    def _finished(
        self, rows: Rows, kernel: kernels.Kernel, sketch: Sketch
    ) -> tuple[Basis, Moments]:
        span = sketch.span
        is_small = rows.n_rows <= _SMALL_TABLE_ROWS and span.n_landmarks <= _SMALL_BASIS
        if is_small or not isinstance(self.n_components, int):
            return _on_basis(rows, Basis.of(kernel, span.landmarks).pruned())
        return replace(sketch.basis, kernel=kernel), sketch.moments


def _with_settled_signs(subspace: Subspace) -> Subspace:
    """Each component's largest score on a landmark is positive. On the axes, it is a loading."""
    count, n_columns = subspace.landmarks.shape
    if isinstance(subspace.kernel, kernels.Linear) and count == n_columns:
        return subspace.signed(largest_entries(subspace.landmarks.T @ subspace.coefficients))
    landmarks = subspace.landmarks[:: 1 + count**2 // 2**22]
    return subspace.signed(largest_entries(subspace.scores(landmarks)))


def _on_basis(rows: Rows, basis: Basis) -> tuple[Basis, Moments]:
    return basis, basis_moments(rows, basis)


def given_landmarks(given: Array, rows: Rows) -> Array:
    _require_room_for_basis(given.shape[0])
    if given.ndim == 1:
        if not ((given >= 0) & (given < rows.n_rows)).all():
            raise ValueError(f"Row numbers in landmarks must be from 0 to {rows.n_rows - 1}.")
        return rows.take(given)
    if given.shape[1] != rows.n_columns:
        raise ValueError(f"landmarks has {given.shape[1]} columns, but X has {rows.n_columns}.")
    try:
        return ArrayRows(given).scaled(rows.scaler).take(np.arange(given.shape[0]))
    except ValueError as error:
        raise ValueError(f"landmarks: {error}") from None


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
    return ArrayRows(numbers, n_jobs=gram.n_jobs).weighted(gram.weights), Custom(look_up)


def _look_up(gram: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return gram[np.ix_(columns[:, 0].astype(int), rows[:, 0].astype(int))].T
