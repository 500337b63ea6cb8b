"""KHA: the Hebbian rule with every training row as a landmark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernspace.batch.indefinite import signed_variances
from kernspace.core import progress
from kernspace.core.basis import Expansion, checked_gram
from kernspace.core.eigen import ComponentCount
from kernspace.core.kernels import Kernel
from kernspace.core.subspace import Subspace, largest_entries
from kernspace.hebbian.rule import (
    INITIAL_SCALE,
    HebbianRule,
    Neurons,
    leading,
    loops,
    orthonormalised,
)

_AUTO_STEPS = 20_000
_FIRST_GUESS = 8  # components tried for a fraction of the variance; doubled until it is reached
_WARM_ITERATIONS = 3
_ROWS_TO_TEST_DEFINITENESS = 300


@dataclass(frozen=True)
class Epochs:
    """How often, and in what order, the rows are learned."""

    count: int | None
    """None is as many as make `_AUTO_STEPS` steps."""
    shuffle: bool

    def orders(self, n_rows: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The row numbers of each epoch."""
        count = self.count or -(-_AUTO_STEPS // n_rows)
        with progress.task("Learning", count) as advance:
            for _ in range(count):
                yield rng.permutation(n_rows) if self.shuffle else np.arange(n_rows)
                advance(1)


class KHASolver:
    """The centred Gram matrix of some rows, and Hebbian training on it."""

    def __init__(self, kernel: Kernel, rows: np.ndarray, rule: HebbianRule) -> None:
        if not kernel.is_definite:
            sample = rows[:: 1 + len(rows) // _ROWS_TO_TEST_DEFINITENESS]
            positive, negative = signed_variances(kernel, sample, rule.center)
            if negative > 1e-5 * positive + 1e-13:
                raise ValueError(
                    "KHA needs a positive semidefinite kernel, and this one is not. "
                    "KernelPCA can keep its positive part."
                )
        gram = checked_gram(kernel, rows)
        self.gram = gram if gram.flags.c_contiguous else gram.T
        self.rule, self.expansion = rule, Expansion(kernel, rows)
        self.mean = np.full(len(rows), rule.center / len(rows))
        self.mean_square = float(gram.diagonal().mean())
        self.products_with_mean = gram @ self.mean
        halves = self.products_with_mean - self.mean @ self.products_with_mean / 2
        self.gram -= halves
        self.gram -= halves[:, None]

    def solve(
        self, wanted: ComponentCount, epochs: Epochs, rng: np.random.Generator
    ) -> tuple[Neurons, Subspace]:
        """Train from scratch. Returns the axes as the rule left them, and their subspace."""
        n_rows = len(self.gram)
        count = _FIRST_GUESS if isinstance(wanted, float) else wanted or n_rows
        while True:
            neurons = self.untrained(min(count, n_rows), rng)
            neurons = self.train(neurons, epochs.orders(n_rows, rng))
            subspace = self.subspace(neurons, wanted)
            if not isinstance(wanted, float) or subspace.n_components < count:
                return neurons, subspace.signed(largest_entries(self.gram @ subspace.coefficients))
            count *= 2

    def untrained(self, count: int, rng: np.random.Generator) -> Neurons:
        """Small random axes; for the automatic rate, rough ones with their variances."""
        axes = rng.standard_normal((count, len(self.gram)))
        for _ in range(_WARM_ITERATIONS if self.rule.rate is None else 0):
            axes = np.linalg.qr(self.gram @ axes.T).Q.T
        scores = axes @ self.gram
        lengths = np.abs(np.vecdot(scores, axes))
        lengths = np.maximum(lengths, 1e-12 * lengths.max() or 1.0)
        axes = np.ascontiguousarray(axes / np.sqrt(lengths)[:, None])
        if self.rule.rate is not None:
            return Neurons.untrained(INITIAL_SCALE * axes)
        return Neurons(axes, self.mean, np.mean(scores**2, axis=1) / lengths, len(self.gram))

    def train(self, neurons: Neurons, epochs: Iterable[np.ndarray]) -> Neurons:
        """Each of `epochs` is the row numbers in the order to learn them."""
        arrays = neurons.unpacked(len(self.gram), offset=0.0)
        for order in epochs:
            loops().kha_pass(self.gram, order, arrays, self.rule.values)
        return Neurons.packed(arrays, len(self.gram))

    def subspace(self, neurons: Neurons, wanted: ComponentCount) -> Subspace:
        """The orthonormalised axes, with their exact variances. Raises if they diverged."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = neurons.axes @ self.gram
            products = scores @ neurons.axes.T
        lengths = products.diagonal()
        self.rule.require_stable(lengths)
        sums = neurons.axes.T - np.outer(self.mean, neurons.axes.sum(axis=1))
        vectors = np.column_stack([sums, self.mean])
        products = np.pad(products, (0, 1))
        products[-1] = products[:, -1] = self.products_with_mean @ vectors
        variances = np.mean(scores**2, axis=1) / np.where(lengths > 0, lengths, np.inf)
        # Rounding in the products grows with the coefficients, however short their sum is.
        sizes = np.maximum(lengths, 0.01 * self.mean_square * neurons.squared_lengths)
        found = orthonormalised(
            self.expansion, vectors, products, sizes, variances, self.mean_square
        )
        found = replace(
            found,
            variances=np.mean((self.gram @ found.coefficients) ** 2, axis=0),
            total_variance=max(float(self.gram.diagonal().mean()), 0.0),
        )
        return leading(found, wanted)
