"""Kernel PCA of (input, output) pairs, and the search for a new input's output."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.core.arrays import Array, squared_norms, to_host
from kernspace.core.groups import members
from kernspace.core.kernels import Kernel
from kernspace.core.splits import even_spans
from kernspace.core.subspace import Subspace

_BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Constant(Kernel):
    """1 for every pair."""

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return np.ones((rows.shape[0], landmarks.shape[0]))

    def diagonal(self, rows: Array) -> Array:
        return np.ones(rows.shape[0])


@dataclass(frozen=True, eq=False)
class PairKernel(Kernel):
    """kx(x, x') ky(y, y'), on rows whose last column is the position of y in `outputs`."""

    kernel: Kernel
    output_kernel: Kernel
    outputs: np.ndarray
    takes_any_point = False

    @property
    def is_definite(self) -> bool:
        return self.kernel.is_definite and self.output_kernel.is_definite

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        (down, of_rows), (across, of_landmarks) = self._distinct(rows), self._distinct(landmarks)
        block = self.kernel(rows[:, :-1], landmarks[:, :-1])
        block *= self.output_kernel(down, across)[of_rows][:, of_landmarks]
        return block

    def diagonal(self, rows: Array) -> Array:
        outputs, positions = self._distinct(rows)
        return self.kernel.diagonal(rows[:, :-1]) * self.output_kernel.diagonal(outputs)[positions]

    def _distinct(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes, positions = np.unique(rows[:, -1].astype(int), return_inverse=True)
        return self.outputs[codes], positions


@dataclass(frozen=True, eq=False)
class JointSubspace:
    inputs: Subspace
    """The components, with the input kernel and the input halves of the landmarks."""
    output_kernel: Kernel
    output_landmarks: np.ndarray
    """Each landmark's position in `outputs`."""
    outputs: np.ndarray
    pair_scores: np.ndarray
    """The projected training pairs."""
    pair_codes: np.ndarray
    by_error: bool
    """Whether the least reconstruction error picks an output, and not the nearest pair."""

    def likeness(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs x landmarks: the output kernel."""
        codes, positions = np.unique(self.output_landmarks, return_inverse=True)
        return self.output_kernel(outputs, self.outputs[codes])[:, positions]

    def scores(self, rows: Array, likeness: np.ndarray) -> np.ndarray:
        """Of the pairs of these rows and the outputs with this likeness."""
        inputs = self.inputs
        return (inputs.similarities(rows) * likeness) @ inputs.coefficients - inputs.mean_scores

    def leading(self, count: int) -> "JointSubspace":
        """The model that a fit with fewer components gives."""
        inputs = self.inputs.resized(count)
        return replace(self, inputs=inputs, pair_scores=self.pair_scores[:, :count])

    @cached_property
    def own_search(self) -> "OutputSearch":
        """Among the training outputs."""
        return OutputSearch(self, self.outputs, np.arange(len(self.outputs)))

    def search(self, candidates: np.ndarray) -> "OutputSearch":
        """Among these. Each is compared with the pairs of the training output nearest to it."""
        origin = self.outputs[0]
        known, halves = self.outputs - origin, squared_norms(self.outputs - origin) / 2
        spans = even_spans(len(candidates), max(_BLOCK_VALUES // len(known), 1))
        nearest = [((candidates[x] - origin) @ known.T - halves).argmax(axis=1) for x in spans]
        return OutputSearch(self, candidates, np.concatenate(nearest))


@dataclass(frozen=True, eq=False)
class OutputSearch:
    """Project (x, y) for each candidate y, and judge where it lands."""

    model: JointSubspace
    candidates: np.ndarray
    codes: np.ndarray
    """The training output that stands for each candidate."""

    @property
    def width(self) -> int:
        longest = max(map(len, self._targets.values()))
        return self.model.inputs.n_landmarks + len(self.codes) + longest

    @cached_property
    def likeness(self) -> np.ndarray:
        return self.model.likeness(self.candidates)

    def closeness(self, rows: Array) -> np.ndarray:
        """Rows x candidates: minus the squared distance from the subspace, or from a pair."""
        inputs, rows = self.model.inputs, to_host(rows)
        similarities = inputs.similarities(rows)
        closeness = np.empty((len(self.codes), len(similarities)))
        for at, likeness in enumerate(self.likeness):
            scores = similarities @ (likeness[:, None] * inputs.coefficients) - inputs.mean_scores
            if self.model.by_error:
                closeness[at] = squared_norms(scores)
            else:
                closeness[at] = -_from_nearest(scores, self._targets[self.codes[at]])
        if self.model.by_error:
            sizes = self.model.output_kernel.diagonal(self.candidates)
            closeness += 2 * (self.likeness * inputs.mean) @ similarities.T - inputs.mean_norm
            closeness -= np.outer(sizes, inputs.kernel.diagonal(rows))
        return closeness.T

    def best(self, rows: Array, offsets: np.ndarray | None = None) -> np.ndarray:
        return (self.closeness(rows) + (0.0 if offsets is None else offsets)).argmax(axis=1)

    def features(self, rows: Array, offsets: np.ndarray | None) -> np.ndarray:
        """The scores of each row, paired with its best candidate."""
        chosen = self.best(rows, offsets) if np.ptp(self.likeness, axis=0).any() else 0
        return self.model.scores(to_host(rows), self.likeness[chosen])

    @cached_property
    def _targets(self) -> dict[int, np.ndarray]:
        return {code: self.model.pair_scores[x] for code, x in members(self.model.pair_codes)}


def _from_nearest(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    points, targets = points - targets[0], targets - targets[0]
    gains = 2 * targets @ points.T
    gains -= squared_norms(targets)[:, None]
    return squared_norms(points) - gains.max(axis=0)
