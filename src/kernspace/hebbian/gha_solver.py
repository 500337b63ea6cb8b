"""GHA: the Hebbian rule on the rows themselves."""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.core.arrays import squared_norms
from kernspace.core.basis import Expansion
from kernspace.core.kernels import Kernel, Linear
from kernspace.core.memory import require_room
from kernspace.hebbian.rule import INITIAL_SCALE, HebbianPlan, HebbianSolver, Neurons, loops


@dataclass(frozen=True)
class GHAPlan(HebbianPlan):
    def start(self, kernel: Kernel, rows: np.ndarray, weights: np.ndarray) -> "GHASolver":
        """A solver that has learned these weighted rows."""
        size = rows.shape[1]
        count = self.n_axes(size)
        require_room(count, 10 * size / count, "components", "Ask for a smaller count.")
        axes = np.random.default_rng(self.seed).normal(
            0, INITIAL_SCALE / np.sqrt(size), (count, size)
        )
        solver = GHASolver(self, Neurons.untrained(axes)).learn(rows)
        neurons = solver.neurons.started(rows, squared_norms(rows), weights, self.rule)
        return replace(solver, neurons=neurons)


@dataclass(frozen=True, eq=False)
class GHASolver(HebbianSolver):
    kernel = Linear()

    def learn(self, block: np.ndarray) -> "GHASolver":
        size, rule = block.shape[1], self.plan.rule
        neurons = self.neurons.unpacked(size)
        loops().gha_pass(block.copy(), squared_norms(block), neurons, rule.values)
        return replace(self, neurons=Neurons.packed(neurons, size))

    def _expanded_vectors(self) -> tuple[Expansion, np.ndarray, np.ndarray]:
        # The axes and the mean serve as their own landmarks, however wide the rows are.
        vectors = self._vectors()
        return Expansion(self.kernel, vectors), np.eye(len(vectors)), vectors @ vectors.T
