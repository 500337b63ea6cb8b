"""One subspace per class: a row belongs to the class that reconstructs it best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from kernspace.base.calibration import best_temperatures
from kernspace.core.arrays import Array, at_least, namespace, take_rows, to_device_of, to_host
from kernspace.core.basis import Basis, require_finite
from kernspace.core.distances import NegatedDistances
from kernspace.core.eigen import ComponentCount
from kernspace.core.groups import members
from kernspace.core.kernels import Kernel, LocalKernel
from kernspace.core.landmarks import choose_basis
from kernspace.core.moments import Moments
from kernspace.core.splits import even_spans
from kernspace.core.subspace import Subspace
from kernspace.core.threads import parallel_map
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows

_SAMPLE_PER_LANDMARK = 10
_SAMPLE_VALUES = 2**24
_SCORES_AT_ONCE = 2**19  # options x rows x classes
_OUTLYING_SHARE = 8  # one landmark in this many is an outlying row
_LEAST_RESIDUAL = 1e-8  # the share of k(x, x) that a new landmark must have outside the basis
_TIE_BREAK = 0.01  # added to one of several equal scores; the probabilities stay about equal
ROWS_FOR_THREADS = 500  # with fewer rows, starting threads costs more than solving the classes


@dataclass(frozen=True)
class Regularisation:
    """How closely a subspace follows its class."""

    n_components: ComponentCount
    ridge: float
    """A component with this share of a typical class's scatter counts half."""


@dataclass(frozen=True, eq=False)
class ClassSummary:
    basis: Basis
    moments: Moments


@dataclass(frozen=True, eq=False)
class ClassSubspaces:
    subspaces: Sequence[Subspace]
    weights: Sequence[float]
    """The number of rows in each class, less what has been forgotten."""
    ridge: float

    @property
    def width(self) -> int:
        return max(x.n_landmarks for x in self.subspaces) + len(self.subspaces)

    def limited(self, regularisation: Regularisation) -> "ClassSubspaces":
        subspaces = self.subspaces
        if isinstance(most := regularisation.n_components, int):
            subspaces = [x.resized(min(most, x.n_components)) for x in subspaces]
        return ClassSubspaces(subspaces, self.weights, regularisation.ridge)

    def errors(self, rows: Array) -> Array:
        """Rows x classes: what each subspace leaves unexplained of each row."""
        errors = [to_device_of(subspace, rows).errors(rows) for subspace in self._shrunk]
        return namespace(rows).stack(errors, axis=1)

    def scores(self, rows: Array) -> Array:
        """Rows x classes. A row beyond the kernel's reach goes to its nearest landmark's class."""
        errors, kernel = self.errors(rows), self.subspaces[0].kernel
        scores = self.scores_of_errors(errors, rows)
        if self._is_centred or not isinstance(kernel, LocalKernel):
            return scores
        explained = 1 - to_host(namespace(errors).min(errors, axis=1))
        if not len(remote := np.flatnonzero(explained <= self._rounding)):
            return scores
        far = take_rows(to_host(rows), remote)
        nearness = [
            NegatedDistances(x.landmarks, kernel.gamma)(far, -np.inf).max(axis=1)
            for x in self.subspaces
        ]
        tie_breaks = np.zeros(scores.shape)
        tie_breaks[remote, np.argmax(nearness, axis=0)] = _TIE_BREAK
        return scores + to_device_of(tie_breaks, scores)

    def scores_of_errors(self, errors: Array, rows: Array) -> Array:
        """log(explained / error), or -log(error) if centred: a common scale for all classes."""
        xp, first = namespace(errors), self.subspaces[0]
        scores = -xp.log(at_least(errors, self._rounding))
        if self._is_centred:
            return scores
        return scores + xp.log(
            at_least(first.kernel.diagonal(rows)[:, None] - errors, self._rounding)
        )

    def shares(self, index: int, ridge: float) -> np.ndarray:
        """How much of each of a class's components counts as explained."""
        scatters = self.subspaces[index].variances * self.weights[index]
        return scatters / (scatters + ridge * self._typical_scatter)

    @cached_property
    def _is_centred(self) -> bool:
        return any(x.mean_norm for x in self.subspaces)

    @cached_property
    def _typical_scatter(self) -> float:
        variances = [x.total_variance for x in self.subspaces]
        return float(np.dot(self.weights, variances)) / len(variances)

    @cached_property
    def _rounding(self) -> float:
        return 1e-13 * max(x.mean_norm + x.total_variance for x in self.subspaces) or 1e-300

    @cached_property
    def _shrunk(self) -> list[Subspace]:
        roots = (np.sqrt(self.shares(index, self.ridge)) for index in range(len(self.weights)))
        return [
            replace(x, coefficients=x.coefficients * root, mean_scores=x.mean_scores * root)
            for x, root in zip(self.subspaces, roots, strict=True)
        ]


def summarise_classes(
    rows: Rows, codes: np.ndarray, kernel: Kernel, n_landmarks: int, rng: np.random.Generator
) -> list[ClassSummary]:
    """Each class on landmarks of its own, in one pass. Rows with the code -1 are left out."""
    classes = [positions for code, positions in members(codes) if code >= 0]
    affordable = max(_SAMPLE_VALUES // (len(classes) * min(rows.n_columns, 2048)), 2 * n_landmarks)
    most = min(_SAMPLE_PER_LANDMARK * n_landmarks, affordable)
    drawn = [x if len(x) <= most else np.sort(rng.choice(x, most, replace=False)) for x in classes]
    sample, bounds = rows.take(np.concatenate(drawn)), np.cumsum([0, *map(len, drawn)])
    seeds = rng.spawn(len(classes))

    def start(code: int) -> tuple[Basis, Moments | None]:
        own = sample[bounds[code] : bounds[code + 1]]
        basis, coordinates = _class_basis(own, kernel, n_landmarks, seeds[code])
        if len(classes[code]) > most:
            return basis, None
        return basis, Moments.of(coordinates, kernel.diagonal(own), overwrite=True)

    started = parallel_map(start, range(len(classes)), rows.n_jobs)
    # Only the classes that the sample does not hold in full need the pass.
    large = {code: basis for code, (basis, moments) in enumerate(started) if moments is None}
    summed = {}
    if large:
        summed = rows.reduce(
            partial(_class_moments, large), codes, width=n_landmarks // 4, merge=_merged
        )
    summaries = [
        ClassSummary(basis, moments or summed[code].on_host())
        for code, (basis, moments) in enumerate(started)
    ]
    require_finite(sum(x.moments.mean_square + float(x.moments.scatter.sum()) for x in summaries))
    return summaries


def _class_basis(
    rows: Array, kernel: Kernel, count: int, rng: np.random.Generator
) -> tuple[Basis, np.ndarray]:
    """k-means centres, then the rows that they miss most, and all the rows' coordinates."""
    spare = count // _OUTLYING_SHARE if rows.shape[0] > count else 0
    basis = choose_basis(ArrayRows(rows), kernel, count - spare, rng).pruned()
    coordinates = basis.coordinates(rows)
    if not spare:
        return basis, coordinates
    outlying = np.argsort(basis.missed(rows, coordinates))[-spare:]
    return basis.admit(rows[outlying], rows, coordinates, _LEAST_RESIDUAL)


def _class_moments(
    bases: dict[int, Basis], block: Array, _: object, codes: np.ndarray
) -> dict[int, Moments]:
    return {
        code: bases[code].moments(take_rows(block, positions))
        for code, positions in members(codes)
        if code in bases
    }


def _merged(first: dict[int, Moments], second: dict[int, Moments]) -> dict[int, Moments]:
    return first | {code: first[code] + x if code in first else x for code, x in second.items()}


def with_rows(summary: ClassSummary, rows: Array, n_landmarks: int) -> ClassSummary:
    """The summary with these rows too; they become landmarks while there is room."""
    if not rows.shape[0]:
        return summary
    basis, coordinates = summary.basis, summary.basis.coordinates(rows)
    if (room := n_landmarks - basis.n_landmarks) > 0:
        basis, coordinates = basis.admit(rows[:room], rows, coordinates, _LEAST_RESIDUAL)
    added = Moments.of(coordinates, basis.kernel.diagonal(rows), overwrite=True)
    return ClassSummary(basis, summary.moments.padded(basis.rank) + added)


def best_regularisation(
    classes: ClassSubspaces,
    options: Sequence[Regularisation],
    rows: Array,
    codes: np.ndarray,
    n_jobs: int | None,
) -> tuple[Regularisation, float]:
    """The option with the least log loss on held-out rows, and its temperature.

    An option keeps the leading components of `classes`, so one projection serves them all.
    """

    def errors_by_option(index: int) -> np.ndarray:
        scores, errors = classes.subspaces[index].scores_and_errors(rows)
        counted = np.array([classes.shares(index, option.ridge) for option in options])
        for shares, option in zip(counted, options, strict=True):
            if isinstance(option.n_components, int):
                shares[option.n_components :] = 0
        return errors + (1 - counted) @ np.square(scores, out=scores).T

    errors = parallel_map(errors_by_option, range(len(classes.weights)), n_jobs)
    calibrated = []
    for span in even_spans(len(options), max(_SCORES_AT_ONCE // (len(codes) * len(errors)), 1)):
        scores = classes.scores_of_errors(np.stack([x[span] for x in errors], axis=2), rows)
        calibrated.append(best_temperatures(scores, codes))
    temperatures, losses = np.concatenate(calibrated, axis=1)
    best = int(losses.argmin())
    return options[best], float(temperatures[best])
