"""What every estimator of a stream offers: `partial_fit`, `update` and a live model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kernspace.base.components import PrincipalComponents
from kernspace.base.estimator import atomic
from kernspace.base.incremental import Incremental
from kernspace.core.arrays import dense, to_host
from kernspace.core.eigen import ComponentCount
from kernspace.core.notices import warn, with_wanted_columns
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.core.threads import serial_blas
from kernspace.exceptions import BadValueWarning
from kernspace.rows.blocks import Rows
from kernspace.rows.values import all_usable, bad_values, describe_bad_value
from kernspace.streaming.buffer import Stream
from kernspace.streaming.settling import SettlingLearner


class Update(NamedTuple):
    """What the model made of each row just before learning it."""

    scores: np.ndarray
    """The scores, shape (n_samples, n_components)."""
    error: np.ndarray
    """The squared distance from the subspace, shape (n_samples,)."""


class OnlineComponents(PrincipalComponents, Incremental):
    """Subclasses supply `_new_learner`."""

    _ADJUSTABLE: ClassVar[tuple[str, ...]] = ("half_life",)

    _stream: Stream[SettlingLearner]

    def _new_learner(self) -> SettlingLearner:
        """Check the parameters, and make a learner that has seen nothing."""
        raise NotImplementedError

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh and learn the rows of X, in order.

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
        self._fit(X)
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on learning, with the rows of X in order.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The next rows. If any holds NaN or infinity, it raises and none of them is learned.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        self
            The fitted model.
        """
        for block in self._open(X).blocks():
            self._feed(self._filled(to_host(dense(block))))
        return self

    @atomic
    def update(self, X: Any) -> Update:
        """Score each row with the model so far, then learn it. The fast path for live use.

        The model that scores is at most one internal block old. A row that holds NaN or infinity
        gets NaN and a warning, and is not learned.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The next rows. It may also be a single row, or have no rows.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_components)
            The scores of each row. They are NaN until the stream has shown some spread.
        error : ndarray of shape (n_samples,)
            Each row's squared distance from the subspace, in feature space.
        """
        X = as_batch(X)
        if getattr(X, "shape", ())[:1] == (0,):
            return _unjudged(0, _n_columns(self._new_learner().plan.n_components))
        rows = self._open(X)
        values = self._filled(np.asarray(to_host(dense(rows.values)), dtype=np.float64))
        if all_usable(values):
            return self._judge_and_learn(values)
        good = ~bad_values(values).any(axis=1)
        if not good.all():
            problem = describe_bad_value(values, range(len(values)), rows.names)
            warn(
                f"{problem} Skipped {np.count_nonzero(~good)} of {len(values)} rows.",
                BadValueWarning,
            )
        judged = self._judge_and_learn(values[good])
        result = _unjudged(len(values), judged.scores.shape[1])
        result.scores[good], result.error[good] = judged
        return result

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learned so far."""
        self._require_fitted()
        return self._stream.learner.n_seen + self._stream.waiting.n_rows

    def __sklearn_is_fitted__(self) -> bool:
        if not super().__sklearn_is_fitted__():
            return False
        return bool(self._stream.waiting.n_rows or self._stream.learner.n_seen)

    def _fit(self, X: Any, n_epochs: int = 1) -> None:
        self.__dict__.pop("n_features_in_", None)
        rows = self._open(X)
        for _ in range(n_epochs):
            self.partial_fit(rows)
        warn_of_missing_components(self)

    def _feed(self, rows: np.ndarray, preview: Callable[..., object] | None = None) -> None:
        self._stream.learner.check_rows(rows)
        self._stream = self._stream.fed(rows, preview)

    def _open(self, X: Any) -> Rows:
        is_first = not self.__sklearn_is_fitted__()
        if is_first:
            self._stream = Stream(self._new_learner())
            self._adopt_params()
        elif self._params_were_adjusted():
            learner = self._stream.current  # the waiting rows came under the old settings
            plan = replace(self._new_learner().plan, seed=learner.plan.seed)
            solver = replace(self._solver, plan=plan)
            self._stream = Stream(replace(learner, plan=plan, solver=solver))
        rows = self._rows_to_learn(X, is_first)
        if is_first and rows.categories:
            learner = self._stream.learner
            self._stream = Stream(replace(learner, recipe=learner.recipe.for_columns_of(rows)))
        return rows

    def _judge_and_learn(self, values: np.ndarray) -> Update:
        count = _n_columns(self._stream.learner.plan.n_components)
        judged: list[Update] = []

        def judge(learner: SettlingLearner, rows: np.ndarray) -> None:
            if subspace := learner.live_subspace:
                judged.append(Update(*subspace.scores_and_errors(learner.scaler(rows))))
            else:
                judged.append(_unjudged(len(rows), count))

        if len(values) == 1:
            self._feed(values, judge)
            return judged[0]
        with serial_blas:
            self._feed(values, judge)
        # With a fractional n_components, the number of columns can change between blocks.
        result = _unjudged(len(values), max((x.scores.shape[1] for x in judged), default=count))
        at = 0
        for scores, error in judged:
            span, at = slice(at, at + len(error)), at + len(error)
            result.error[span], result.scores[span] = error, 0 * error[:, None]
            result.scores[span, : scores.shape[1]] = scores
        return result

    @property
    def _scaler(self) -> Scaler:  # type: ignore[override]
        return self._stream.current.scaler

    @property
    def _subspace(self) -> Subspace:  # type: ignore[override]
        subspace, wanted = self._solver.subspace, self._solver.plan.n_components
        return subspace.resized(_n_columns(wanted, subspace.n_components))

    @property
    def _weight(self) -> float:  # type: ignore[override]
        return self._solver.weight

    @property
    def _solver(self) -> Any:
        """The solver that has seen every row, the waiting ones too."""
        return self._stream.current.solver


def warn_of_missing_components(model: OnlineComponents) -> None:
    """Call this at the end of a stream. At its start, a low rank is to be expected."""
    with_wanted_columns(model._solver.subspace, model._solver.plan.n_components, model._weight)


def as_batch(X: Any) -> Any:
    """A single row (an array, a list or a pandas row) as a batch of one; anything else as it is."""
    if type(X) is np.ndarray:
        return X[None] if X.ndim == 1 and X.size else X
    if hasattr(X, "__dlpack__"):  # a tensor or the like
        return X[None, :] if X.ndim == 1 and X.shape[0] else X
    if isinstance(X, list | tuple) and not (X and np.ndim(X[0])):
        return as_batch(np.array(X, dtype=np.float64))
    return X.to_frame().T if hasattr(X, "iloc") and X.ndim == 1 else X


def _n_columns(wanted: ComponentCount, found: int = 0) -> int:
    return wanted if isinstance(wanted, int) else max(found, 1)


def _unjudged(n_rows: int, n_components: int) -> Update:
    return Update(np.full((n_rows, n_components), np.nan), np.full(n_rows, np.nan))
