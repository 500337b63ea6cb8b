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

    While a stream runs, `set_params` may change `learning_rate`, `tau`, `forgetting` and
    `n_epochs`. After a change to any other parameter, only `fit` is accepted.

    Parameters
    ----------
    n_components : int, float or None, default=2
        A count, a fraction of the variance, or None for all there are. The last two train as
        many components as there are columns.
    learning_rate : float or "auto", default="auto"
        A number gives the published rule, from a small random start. "auto" starts from
        the components of the first rows, and gives each component a rate that falls with its
        variance and with the rows learned; it cannot diverge.
    tau : float or None, default=None
        The rate at step t is `learning_rate * tau / (t + tau)`. None keeps it constant.
    forgetting : float, default=1.0
        The factor by which each row fades the mean and the variances.
        1 never forgets; `0.5 ** (1 / h)` gives a half-life of h rows.
    n_epochs : int, default=1
        How many times `fit` goes through the rows.
    center : bool, default=True
        Whether to subtract the mean.
    standardize : bool, default=False
        Whether to give each column mean 0 and variance 1 first. The model keeps the scaling.
    missing : {"error", "fill"}, default="error"
        Whether a missing cell is refused, or takes its column's last reading.
    random_state : int, generator or None, default=0
        Seeds the starting axes.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The orthonormal axes; of the scaled rows if the model standardises.
    n_components_ : int
        The number of output columns.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of each component's scores.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the total variance.
    n_samples_seen_ : int
        The number of rows learned.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the input columns, if they had names.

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
        missing: str = "error",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.tau = tau
        self.forgetting = forgetting
        self.n_epochs = n_epochs
        self.center = center
        self.standardize = standardize
        self.missing = missing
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
