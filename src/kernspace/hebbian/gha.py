"""Sanger's generalised Hebbian algorithm."""

from typing import Any

import numpy as np

from kernspace.base import checks
from kernspace.core.recipe import KernelRecipe
from kernspace.hebbian.gha_solver import GHAPlan
from kernspace.hebbian.online import HebbianComponents, hebbian_rule
from kernspace.hebbian.schema import GHA_SCHEMA
from kernspace.streaming.settling import SettlingLearner


class GHA(HebbianComponents):
    """The generalised Hebbian algorithm: linear PCA of a stream, by gradient steps.

    Memory and the time per row grow with columns x components, so it suits very wide rows.

    Parameters
    ----------
    n_components : int, float or None
        A count, a fraction of the variance, or None for all there are. The last two train as
        many components as there are columns.
    learning_rate, tau, forgetting, n_epochs, center, standardize, random_state
        As for `SubKHA`.

    References
    ----------
    T. D. Sanger, "Optimal unsupervised learning in a single-layer linear feedforward neural
    network", Neural Networks 2(6), 1989.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(5000, 3)) * (1, 5, 2)
    >>> np.abs(GHA(n_components=2).fit(X).components_).round().tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """

    _schema = GHA_SCHEMA

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        learning_rate: float | str = "auto",
        tau: float | None = None,
        forgetting: float = 1.0,
        n_epochs: int = 1,
        center: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.tau = tau
        self.forgetting = forgetting
        self.n_epochs = n_epochs
        self.center = center
        self.standardize = standardize
        self.random_state = random_state

    @property
    def components_(self) -> np.ndarray:
        """Orthonormal axes, shape (components, columns); of the scaled rows if it standardises."""
        return self._fitted.coefficients.T @ self._fitted.landmarks

    def _new_learner(self) -> SettlingLearner:
        rule, standardize = hebbian_rule(self), checks.flag("standardize", self.standardize)
        wanted, seed = checks.component_count(self.n_components), checks.seed(self.random_state)
        recipe = KernelRecipe("linear", standardize=standardize, center=rule.center)
        return SettlingLearner(recipe, GHAPlan(wanted, rule, seed))
