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

    Each row becomes a landmark until there are `n_landmarks`. After that, a row far from their
    span takes the place of the one that the components use least. Choose it to work with the
    published method; `StreamingKernelPCA` is more accurate and has no rate to set.

    While a stream runs, `set_params` may change `learning_rate`, `tau`, `forgetting`, `alpha`,
    `threshold` and `n_epochs`. After a change to any other parameter, only `fit` is accepted.

    Parameters
    ----------
    n_components : int, float or None, default=2
        A count, a fraction of the variance in feature space, or None for all there are.
        The last two train as many components as there are landmarks.
    n_landmarks : int, default=100
        The most landmarks to keep. Memory and the time per row grow with its square.
    learning_rate : float or "auto", default="auto"
        A number gives the published rule, from a small random start. "auto" starts from
        the components of the first rows, and gives each component a rate that falls with its
        variance and with the rows learned; it cannot diverge.
    tau : float or None, default=None
        The rate at step t is `learning_rate * tau / (t + tau)`. None keeps it constant.
    forgetting : float, default=1.0
        The factor by which each row fades the mean, the variances and the adaptive threshold.
        1 never forgets; `0.5 ** (1 / h)` gives a half-life of h rows.
    alpha : float, default=2.0
        A row becomes a landmark if its squared distance from the landmarks' span is more than
        `alpha` standard deviations above the running mean of that distance.
    threshold : float or None, default=None
        A fixed limit on that distance, in place of `alpha`.
    n_epochs : int, default=1
        How many times `fit` goes through the rows.
    ridge : float, default=1e-6
        Added to the diagonal of the landmarks' Gram matrix, as a share of each entry.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the value of every pair. It must be
        positive semidefinite.
    gamma : float, "scale" or None, default="scale"
        A larger gamma is a narrower kernel. "scale" follows the spread of the data, as in
        `KernelPCA`. None is 1 / columns.
    degree : float, default=3
        The power of the polynomial kernel.
    coef0 : float, default=1
        The constant term of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    center : bool, default=True
        Whether to subtract the mean in feature space.
    standardize : bool, default=False
        Whether to give each column mean 0 and variance 1 first. The model keeps the scaling.
    missing : {"error", "fill"}, default="error"
        Whether a missing cell is refused, or takes its column's last reading.
    random_state : int, generator or None, default=0
        Seeds the starting axes.

    Attributes
    ----------
    coefficients_ : ndarray of shape (n_landmarks, n_components)
        The paper's B, before it is made orthonormal.
    overlaps_ : ndarray of shape (n_components, n_components)
        B'KB, which is near the identity once the rule has converged.
    n_components_ : int
        The number of output columns.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of each component's scores.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the total variance in feature space.
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalues of the centred Gram matrix, as in scikit-learn.
    landmarks_ : ndarray of shape (n_landmarks, n_features)
        The points in terms of which the components are written, in the units of X.
    gamma_ : float or None
        The gamma in use, or None for a kernel without one.
    n_samples_seen_ : int
        The number of rows learned.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the input columns, if they had names.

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
        nu: float = 1.5,
        center: bool = True,
        standardize: bool = False,
        missing: str = "error",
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
        self.nu = nu
        self.center = center
        self.standardize = standardize
        self.missing = missing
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
