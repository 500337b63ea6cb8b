"""Washizawa's subset kernel Hebbian algorithm."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernspace.base import checks
from kernspace.core.arrays import Array
from kernspace.core.memory import require_room
from kernspace.hebbian.online import HebbianComponents, hebbian_rule
from kernspace.hebbian.schema import SUBKHA_SCHEMA
from kernspace.hebbian.subkha_solver import SubKHAPlan
from kernspace.streaming.settling import SettlingLearner


class SubKHA(HebbianComponents):
    """The subset kernel Hebbian algorithm: online kernel PCA by gradient steps, in fixed memory.

    Each row becomes a landmark until the budget is full. After that, a row that the landmarks
    span badly takes the place of the one that the components use least. Choose it to work with
    the published method; `StreamingKernelPCA` is more accurate and has no rate to set.

    Parameters
    ----------
    n_components : int, float or None
        A count, a fraction of the variance in feature space, or None for all there are.
        The last two train as many components as there are landmarks.
    n_landmarks : int
        The budget. Memory and the time per row grow with its square.
    learning_rate : float or "auto"
        A number gives the published rule, from a small random start. "auto" starts from the
        components of the first rows, and gives each a rate that falls with its variance and
        with the rows remembered; it cannot diverge. `set_params` can change it mid-stream.
    tau : float or None
        The rate at row t is `learning_rate * tau / (t + tau)`. None keeps it constant.
    forgetting : float
        The factor by which each row fades the mean, the variances and the adaptive threshold.
        1 never forgets; `0.5 ** (1 / h)` gives a half-life of h rows.
    alpha : float
        A row is exchanged in if its squared distance from the landmarks' span is more than
        `alpha` standard deviations above the running mean of that distance.
    threshold : float or None
        A fixed limit on that distance, in place of `alpha`.
    n_epochs : int
        How many times `fit` goes through the rows.
    ridge : float
        Added to the diagonal of the landmarks' Gram matrix, as a share of each entry.
    kernel, gamma, degree, coef0, center, standardize, random_state
        As for `StreamingKernelPCA`.

    References
    ----------
    Y. Washizawa, "Adaptive subset kernel principal component analysis for time-varying
    patterns", IEEE Transactions on Neural Networks and Learning Systems 23(12), 2012.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> SubKHA(n_components=2, n_landmarks=20, learning_rate=0.1).fit_transform(X).shape
    (5000, 2)
    """

    _schema = SUBKHA_SCHEMA

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        n_landmarks: int = 100,
        learning_rate: float | str = "auto",
        tau: float | None = None,
        forgetting: float = 1.0,
        alpha: float = 2.0,
        threshold: float | None = None,
        n_epochs: int = 1,
        ridge: float = 1e-6,
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        center: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.learning_rate = learning_rate
        self.tau = tau
        self.forgetting = forgetting
        self.alpha = alpha
        self.threshold = threshold
        self.n_epochs = n_epochs
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.center = center
        self.standardize = standardize
        self.random_state = random_state

    @property
    def coefficients_(self) -> np.ndarray:
        """The paper's B, shape (landmarks, components): before it is made orthonormal."""
        self._require_fitted()
        return self._solver.coefficients

    @property
    def overlaps_(self) -> np.ndarray:
        """B'KB, shape (components, components): near the identity once it has converged."""
        self._require_fitted()
        return self._solver.overlaps

    def _new_learner(self) -> SettlingLearner:
        threshold = self.threshold
        plan = SubKHAPlan(
            checks.component_count(self.n_components),
            hebbian_rule(self),
            checks.seed(self.random_state),
            checks.whole("n_landmarks", self.n_landmarks),
            checks.number("alpha", self.alpha, -np.inf),
            None if threshold is None else checks.number("threshold", threshold, may_be_low=True),
            checks.number("ridge", self.ridge, 1e-10, may_be_low=True),
        )
        require_room(plan.n_landmarks, 4, "landmarks", "Use fewer.")
        return SettlingLearner(checks.kernel_recipe(self), plan)
