"""The kernel Hebbian algorithm."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.components import PrincipalComponents
from kernspace.base.estimator import atomic
from kernspace.core.arrays import Array, dense, to_host
from kernspace.core.memory import require_room
from kernspace.core.notices import with_wanted_columns
from kernspace.hebbian.kha_solver import Epochs, KHASolver
from kernspace.hebbian.online import hebbian_rule
from kernspace.hebbian.schema import KHA_SCHEMA


class KHA(PrincipalComponents):
    """The kernel Hebbian algorithm: kernel PCA of a table by gradient steps.

    Every training row is a landmark, so it holds the n x n Gram matrix and cannot follow a
    stream. Choose it to work with the published method; `KernelPCA` is faster and exact.

    Parameters
    ----------
    n_components : int, float or None, default=2
        A count, a fraction of the variance in feature space, or None for one per row.
    learning_rate : float or "auto", default="auto"
        A number gives the published rule, from a small random start. "auto" starts from
        a few subspace iterations, and gives each component a rate that falls with its
        variance and with the rows learned; it cannot diverge.
    tau : float or None, default=None
        The rate at step t is `learning_rate * tau / (t + tau)`. None keeps it constant.
    n_epochs : int or "auto", default="auto"
        How many times to go through the rows; "auto" is enough for 20,000 steps.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a fresh random order.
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
        Whether a missing cell is refused, or takes its column's median.
    random_state : int, generator or None, default=0
        Seeds the starting axes and the order of the rows.

    Attributes
    ----------
    coefficients_ : ndarray of shape (n_samples, n_components)
        The paper's A, before it is made orthonormal.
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
    K. I. Kim, M. O. Franz and B. Schoelkopf, "Iterative kernel principal component analysis
    for image modeling", IEEE Transactions on Pattern Analysis and Machine Intelligence 27(9),
    2005.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> KHA(n_components=2).fit_transform(X).shape
    (300, 2)
    """

    _schema = KHA_SCHEMA

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        learning_rate: float | str = "auto",
        tau: float | None = None,
        n_epochs: int | str = "auto",
        shuffle: bool = True,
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
        self.learning_rate = learning_rate
        self.tau = tau
        self.n_epochs = n_epochs
        self.shuffle = shuffle
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.center = center
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components of X.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The training rows. Memory grows with the square of their number.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        self
            The fitted model.
        """
        wanted = checks.component_count(self.n_components)
        recipe, rule = checks.kernel_recipe(self), hebbian_rule(self)
        schedule = Epochs(
            checks.whole_or_auto("n_epochs", self.n_epochs), checks.flag("shuffle", self.shuffle)
        )
        rng = np.random.default_rng(checks.seed(self.random_state))
        rows = self._rows(X, reset=True)
        copies = 1.2 if isinstance(wanted, int) and 40 * wanted < rows.n_rows else 8
        require_room(rows.n_rows, copies, "rows", "Use SubKHA or KernelPCA.")

        self._scaler, kernel = recipe.fit(rows)
        points = np.array(dense(to_host(rows.scaled(self._scaler).whole())))
        neurons, subspace = KHASolver(kernel, points, rule).solve(wanted, schedule, rng)
        self.coefficients_ = neurons.axes.T
        self.n_samples_seen_ = rows.n_rows
        self._subspace = with_wanted_columns(subspace, wanted, self._weight)
        return self

    @property
    def _weight(self) -> float:  # type: ignore[override]
        return float(self.n_samples_seen_)
