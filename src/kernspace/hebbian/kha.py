"""The kernel Hebbian algorithm."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.components import PrincipalComponents
from kernspace.base.estimator import atomic
from kernspace.core import progress
from kernspace.core.arrays import Array, dense, to_host
from kernspace.core.eigen import ComponentCount
from kernspace.core.memory import require_room
from kernspace.core.notices import with_wanted_columns
from kernspace.core.subspace import Subspace, largest_entries
from kernspace.hebbian.kha_solver import KHASolver
from kernspace.hebbian.online import hebbian_rule
from kernspace.hebbian.schema import KHA_SCHEMA

_AUTO_STEPS = 20_000
_FIRST_GUESS = 8  # components tried for a fraction of the variance; doubled until it is reached


class KHA(PrincipalComponents):
    """The kernel Hebbian algorithm: kernel PCA of a table by gradient steps.

    Every training row is a landmark, so it holds the n x n Gram matrix and cannot follow a
    stream. Choose it to work with the published method; `KernelPCA` is faster and exact.

    Parameters
    ----------
    n_components : int, float or None
        A count, a fraction of the variance in feature space, or None for one per row.
    learning_rate : float or "auto"
        A number gives the published rule. "auto" starts from a few subspace iterations, and
        gives each component a rate that falls with its variance and with the steps taken; it
        cannot diverge.
    tau : float or None
        The rate at step t is `learning_rate * tau / (t + tau)`. None keeps it constant.
    n_epochs : int or "auto"
        How many times to go through the rows; "auto" is enough for 20,000 steps.
    shuffle : bool
        Whether each epoch takes the rows in a fresh random order.
    kernel, gamma, degree, coef0, center, standardize, random_state
        As for `StreamingKernelPCA`.

    Attributes
    ----------
    coefficients_ : ndarray of shape (rows, components)
        The paper's A, before it is made orthonormal.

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
        center: bool = True,
        standardize: bool = False,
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
        self.center = center
        self.standardize = standardize
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components of X."""
        wanted = checks.component_count(self.n_components)
        recipe, rule = checks.kernel_recipe(self), hebbian_rule(self)
        checks.flag("shuffle", self.shuffle)
        if self.n_epochs != "auto":
            checks.whole('n_epochs, if not "auto",', self.n_epochs)
        rng = np.random.default_rng(checks.seed(self.random_state))
        rows = self._rows(X, reset=True)
        copies = 1.2 if isinstance(wanted, int) and 40 * wanted < rows.n_rows else 8
        require_room(rows.n_rows, copies, "rows", "Use SubKHA or KernelPCA.")

        self._scaler, kernel = recipe.fit(rows)
        points = np.array(dense(to_host(rows.scaled(self._scaler).whole())))
        subspace = self._train(KHASolver(kernel, points, rule), wanted, rng)
        self.n_samples_seen_ = rows.n_rows
        self._subspace = with_wanted_columns(subspace, wanted, self._weight)
        return self

    @property
    def _weight(self) -> float:  # type: ignore[override]
        return float(self.n_samples_seen_)

    def _train(
        self, solver: KHASolver, wanted: ComponentCount, rng: np.random.Generator
    ) -> Subspace:
        n_rows = len(solver.gram)
        count = _FIRST_GUESS if isinstance(wanted, float) else wanted or n_rows
        while True:
            neurons = solver.untrained(min(count, n_rows), rng)
            neurons = solver.train(neurons, self._epochs(n_rows, rng))
            subspace = solver.subspace(neurons, wanted)
            if not isinstance(wanted, float) or subspace.n_components < count:
                break
            count *= 2
        self.coefficients_ = neurons.axes.T
        return subspace.signed(largest_entries(solver.gram @ subspace.coefficients))

    def _epochs(self, n_rows: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        count = -(-_AUTO_STEPS // n_rows) if self.n_epochs == "auto" else int(self.n_epochs)
        with progress.task("Learning", count) as advance:
            for _ in range(count):
                yield rng.permutation(n_rows) if self.shuffle else np.arange(n_rows)
                advance(1)
