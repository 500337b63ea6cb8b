"""SPE: the reconstruction error of a kernel PCA of the row and its lags."""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.core.basis import Basis
from kernspace.core.caching import cached
from kernspace.core.kernels import RBF, Kernel
from kernspace.core.landmarks import choose_basis
from kernspace.core.scaling import Scaler, Spread
from kernspace.core.subspace import Subspace
from kernspace.core.threads import parallel_map
from kernspace.monitoring.plan import MonitorPlan
from kernspace.rows.in_memory import ArrayRows

_FITTED_ROWS = 10  # for each landmark
_GAMMA_FACTOR = 0.25
_KEPT_VARIANCE = 0.998  # more would trust relations that are finer than real sensors keep
_BLOCK_ROWS = 512
_FILL_STEPS = 4


@dataclass(frozen=True, eq=False)
class KernelError:
    scaler: Scaler
    subspace: Subspace
    factor: float = 1.0
    """Brings the errors of an accepted mode to the scale of the first one's."""

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """The errors of windows without gaps. Their smoothed past is no reading, and left out."""
        inputs, kernel = windows[:, -self.subspace.landmarks.shape[1] :], self.subspace.kernel
        if len(inputs) == 1 and isinstance(kernel, RBF) and self.scaler.scale is not None:
            return self._of_row((inputs[0] - self.scaler.shift) / self.scaler.scale, kernel.gamma)
        inputs = self.scaler(inputs)
        if len(inputs) <= _BLOCK_ROWS:
            return self.factor * self.subspace.errors(inputs)
        blocks = np.array_split(inputs, len(inputs) // _BLOCK_ROWS)
        return self.factor * np.concatenate([self.subspace.errors(block) for block in blocks])

    def with_gaps(self, windows: np.ndarray, completed: np.ndarray, limit: float) -> np.ndarray:
        """The errors of `completed`, which are the `windows` with their gaps filled.

        A fill can lie off a curve that the mixture does not follow closely. So an error over
        `limit` is tried again with other fills, which move towards the subspace.
        """
        errors, subspace = self(completed), self.subspace
        if not np.count_nonzero(errors > limit):
            return errors
        rows = np.flatnonzero((errors > limit) & np.isnan(windows).any(axis=1))
        if not len(rows):
            return errors
        inputs, landmarks = (
            self.scaler(windows[rows, -subspace.landmarks.shape[1] :]),
            subspace.landmarks,
        )
        is_read, values = ~np.isnan(inputs), np.nan_to_num(inputs)
        nearest = (is_read @ np.square(landmarks).T - 2 * values @ landmarks.T).argmin(axis=1)
        fills = landmarks[nearest]
        for _ in range(_FILL_STEPS if isinstance(subspace.kernel, RBF) else 1):
            values = np.where(is_read, values, fills)
            scores, tried = subspace.scores_and_errors(values)
            errors[rows] = np.fmin(errors[rows], self.factor * tried)
            weights = subspace.combination(scores) * subspace.similarities(values)
            fills = weights @ landmarks / weights.sum(axis=1, keepdims=True).clip(1e-9)
        return errors

    def _of_row(self, row: np.ndarray, gamma: float) -> np.ndarray:
        """In the fewest NumPy calls, since their overhead is the whole cost of a live row."""
        subspace = self.subspace
        exponents = subspace.landmarks.dot(row + row) - self._landmark_norms
        values = np.exp(gamma * (exponents - row.dot(row)))
        scores = values.dot(subspace.coefficients) - subspace.mean_scores
        error = 1 - 2 * values.dot(subspace.mean) + subspace.mean_norm - scores.dot(scores)
        return np.array([self.factor * max(error, 0.0)])

    @cached
    def _landmark_norms(self) -> np.ndarray:
        return np.vecdot(self.subspace.landmarks, self.subspace.landmarks)

    def moved(self, offset: np.ndarray) -> "KernelError":
        """For windows that lie farther on by `offset`."""
        offset = offset[-self.subspace.landmarks.shape[1] :]
        shift = offset if self.scaler.shift is None else self.scaler.shift + offset
        return replace(self, scaler=replace(self.scaler, shift=shift))


def fit_kernel_error(
    inputs: np.ndarray,
    scaler: Scaler,
    is_held_out: np.ndarray,
    plan: MonitorPlan,
    n_jobs: int | None,
) -> tuple[KernelError, np.ndarray]:
    """The model of all `inputs`, and the errors of those held out under a model of the others."""
    scaled = scaler(inputs)
    recipe = replace(plan.recipe, standardize=False, gamma_factor=_GAMMA_FACTOR)
    _, kernel = recipe.settle(Spread.of(scaled))
    tested = inputs[is_held_out]

    def fit(rows: np.ndarray) -> tuple[KernelError, np.ndarray]:
        model = KernelError(scaler, _subspace(rows, kernel, plan))
        return model, model(tested)

    (model, errors), (_, trial_errors) = parallel_map(fit, [scaled, scaled[~is_held_out]], n_jobs)
    # Two fits can differ by more than the extra rows explain, and either may be the better one.
    return model, np.maximum(errors, trial_errors)


def _subspace(scaled: np.ndarray, kernel: Kernel, plan: MonitorPlan) -> Subspace:
    rng = np.random.default_rng(plan.seed)
    count = min(plan.n_landmarks, max(len(scaled) // 4, plan.n_components or 2))
    sample = ArrayRows(scaled).sample(_FITTED_ROWS * plan.n_landmarks, rng)
    basis: Basis = choose_basis(ArrayRows(sample, n_jobs=1), kernel, count, rng)
    subspace = Subspace.of(basis, basis.moments(sample), plan.n_components or _KEPT_VARIANCE)
    most = plan.n_components or max(2 * count // 3, 1)
    return subspace.resized(min(subspace.n_components, most))
