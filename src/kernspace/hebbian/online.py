"""What SubKHA and GHA share: epochs, and a rate that can diverge."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.estimator import atomic
from kernspace.hebbian.rule import HebbianRule
from kernspace.streaming.online import OnlineComponents


def hebbian_rule(estimator: Any) -> HebbianRule:
    """The rule that an estimator's parameters describe."""
    rate, tau = estimator.learning_rate, estimator.tau
    forgetting = getattr(estimator, "forgetting", 1)  # KHA has none
    if isinstance(rate, str):
        checks.one_of("learning_rate, if not a number,", rate, ["auto"])
        if tau is not None:
            raise ValueError('tau needs a number as learning_rate: "auto" decays by itself.')
    if forgetting != 1:
        checks.number("forgetting, if not 1,", forgetting, high=1)
    return HebbianRule(
        None if isinstance(rate, str) else checks.number("learning_rate", rate),
        None if tau is None else checks.number("tau", tau),
        float(forgetting),
        checks.flag("center", estimator.center),
    )


class HebbianComponents(OnlineComponents):
    """Subclasses supply `_new_learner`, with a `HebbianPlan`."""

    _ADJUSTABLE = ("learning_rate", "tau", "forgetting", "alpha", "threshold", "n_epochs")

    n_epochs: int
    _n_repeats = 0  # rows that later epochs learned again

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh and learn the rows of X, in order, `n_epochs` times.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows, oldest first.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        self
            The fitted model.
        """
        self._n_repeats = 0
        self._fit(X, checks.whole("n_epochs", self.n_epochs))
        self._n_repeats = self.n_samples_seen_ // self.n_epochs * (self.n_epochs - 1)
        return self

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learned so far; `fit` counts a row once for all its epochs."""
        return super().n_samples_seen_ - self._n_repeats

    @property
    def _weight(self) -> float:  # type: ignore[override]
        return min(super()._weight, self.n_samples_seen_)

    def _feed(self, rows: np.ndarray, preview: Callable[..., object] | None = None) -> None:
        super()._feed(rows, preview)
        learner = self._stream.learner
        if learner.solver and learner.plan.rule.may_diverge(learner.solver.kernel):
            # Try the waiting rows now, so that the call that brought them is the one to fail.
            _ = self._stream.current
