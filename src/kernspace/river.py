"""The streaming solver inside river: a transformer and an anomaly detector, on dicts.

Keys may come in any order. One that is absent, None or NaN counts as its recent mean, or as
`missing` if that is given. A new key is ignored until `learn_one` brings it.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from kernspace import extras
from kernspace.base import checks
from kernspace.core.threads import serial_blas
from kernspace.rows.values import LARGEST_VALUE
from kernspace.streaming.buffer import EMPTY
from kernspace.streaming.estimator import StreamingKernelPCA
from kernspace.streaming.novelty import Novelty
from kernspace.streaming.widening import OnlineLearner, widened, with_last_columns

if TYPE_CHECKING:
    from river import base
else:
    base = extras.require("river.base", "river")

__all__ = ["KernelPCADetector", "KernelPCATransformer"]

Sample = Mapping[Any, Any]
Row = tuple[float, ...]

_GAMMA_FACTOR = 0.3  # a wide kernel still tells far rows from very far ones
_OUTLIER_ABOVE = 3.0  # times the average novelty
_OUTLIERS_PER_LEARNED = 10
_SHORTEST_BLOCK = 32


class _DictLearner:
    """Turns dicts into rows, and hands them to the streaming solver a block at a time."""

    def __init__(self, learner: OnlineLearner, missing: float | None, first_block: int = 1) -> None:
        if missing is not None:
            checks.number("missing", missing, -LARGEST_VALUE, LARGEST_VALUE)
        self.missing = missing
        self._learner, self._block_rows = learner, first_block
        self._fill_values: dict[Hashable, float] = {}  # its keys are the columns, in order
        self._values_in_order: Callable[[Sample], Row] | None = None
        self._waiting = EMPTY

    def learn_one(self, x: Sample) -> None:
        """Learn one sample.

        Parameters
        ----------
        x : dict
            A number for each feature's name. Text or infinity raises, and changes nothing.
        """
        row = self._complete_row(x)
        if row is None:
            numbers = _numbers(x)
            self._add_columns(
                {key: numbers[key] for key in numbers.keys() - self._fill_values.keys()}
            )
            if not numbers:
                return
            row = self._filled(numbers)
        self._waiting = waiting = self._waiting.with_row(row)
        if waiting.n_rows >= self._block_rows:
            self._waiting = EMPTY  # first, so that a block that fails is not tried again
            self._learn_block(waiting.joined())

    def _row(self, x: Sample) -> Row:
        return self._complete_row(x) or self._filled(_numbers(x))

    def _complete_row(self, x: Sample) -> Row | None:
        """The fast path: the known keys and no others, all with good values."""
        if self._values_in_order is None or len(x) != len(self._fill_values):
            return None
        try:
            row = self._values_in_order(x)
            return row if math.hypot(*row) <= LARGEST_VALUE else None
        except (KeyError, TypeError, OverflowError):
            return None

    def _filled(self, numbers: dict[Hashable, float]) -> Row:
        return tuple(numbers.get(key, fill) for key, fill in self._fill_values.items())

    def _add_columns(self, first_values: dict[Hashable, float]) -> None:
        if not first_values:
            return
        keys = sorted(first_values, key=repr)
        fills = tuple(first_values[key] if self.missing is None else self.missing for key in keys)
        self._fill_values.update(zip(keys, fills, strict=True))
        self._values_in_order = (
            itemgetter(*self._fill_values) if len(self._fill_values) > 1 else None
        )
        values = np.array(fills, np.float64)
        if self._waiting.n_rows:
            self._waiting = EMPTY.with_rows(with_last_columns(self._waiting.joined(), values))
        self._set_learner(widened(self._learner, values))

    def _learn_block(self, block: np.ndarray) -> None:
        with serial_blas:
            self._set_learner(self._learner.learn(self._rows_to_learn(block)))
        self._block_rows = self._learner.block_rows
        if self.missing is None:
            self._fill_values = dict(
                zip(self._fill_values, block.mean(axis=0).tolist(), strict=True)
            )

    def _rows_to_learn(self, block: np.ndarray) -> np.ndarray:
        return block

    def _set_learner(self, learner: OnlineLearner) -> None:
        self._learner = learner


def _numbers(x: Sample) -> dict[Hashable, float]:
    """The sample without its missing values."""
    numbers = {}
    for key, value in x.items():
        if value is None:
            continue
        if isinstance(value, str) or not hasattr(value, "__float__"):
            raise TypeError(f"Feature {key!r} is {value!r}, not a number: drop or encode it.")
        value = value if isinstance(value, int) else float(value)  # the limit overflows float32
        if value == value:
            if abs(value) > LARGEST_VALUE:
                raise ValueError(f"Feature {key!r} is {value}; values must be below 1e150.")
            numbers[key] = float(value)
    return numbers


class KernelPCATransformer(_DictLearner, base.Transformer):
    """Kernel principal components of a stream, as the features `pc1`, `pc2`, ...

    They come from a model that is at most one internal block old, and are 0 before there is one.

    Parameters
    ----------
    n_components : int, default=2
        The number of features to make.
    n_landmarks : int, default=200
        The most landmarks to keep. Memory and the time per row grow with its square.
    half_life : float or None, default=None
        The age, in rows, at which a row counts half. None never forgets.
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
    center : bool, default=True
        Whether to subtract the mean in feature space.
    standardize : bool, default=True
        Whether to scale the features alike. A scaler in front is then not needed.
    missing : float or None, default=None
        What an absent feature counts as: 0 suits one-hot features. None is its recent mean.
    seed : int or None, default=0
        Seeds the choice of landmarks.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.

    Examples
    --------
    >>> model = KernelPCATransformer(n_components=2)
    >>> for at in range(100):
    ...     model.learn_one({"flow": at % 7, "heat": at % 5})
    >>> list(model.transform_one({"heat": 2, "flow": 3}))
    ['pc1', 'pc2']
    """

    def __init__(
        self,
        n_components: int = 2,
        n_landmarks: int = 200,
        half_life: float | None = None,
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        center: bool = True,
        standardize: bool = True,
        missing: float | None = None,
        seed: int | None = 0,
        nu: float = 1.5,
    ) -> None:
        self.n_components = checks.whole("n_components", n_components)
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.center = center
        self.standardize = standardize
        self.seed = seed
        self._names = [f"pc{j + 1}" for j in range(n_components)]
        super().__init__(_new_learner(self), missing)

    def learn_one(self, x: Sample) -> None:
        """Learn one sample.

        Parameters
        ----------
        x : dict
            A number for each feature's name. Text or infinity raises, and changes nothing.
        """
        self._learner.check_rows(np.array([self._row(x)], np.float64))
        super().learn_one(x)

    def transform_one(self, x: Sample) -> dict[str, float]:
        """Project one sample on the components, without learning it.

        Parameters
        ----------
        x : dict
            A number for each feature's name.

        Returns
        -------
        dict
            The scores, under the keys `pc1`, `pc2` and so on.
        """
        row, learner = np.array([self._row(x)], np.float64), self._learner
        if learner.solver is None:
            return dict.fromkeys(self._names, 0.0)
        scores = learner.solver.live_subspace.scores(learner.scaler(row))
        return dict(zip(self._names, scores[0].tolist(), strict=True))


class KernelPCADetector(_DictLearner, base.AnomalyDetector):
    """An anomaly detector on the kernel principal components of a stream.

    The score lies between 0 and 1, and high is anomalous: an average sample gets about 0.5, and
    one with three times its squared distance 0.75. Only one in ten of the samples above 0.75 is
    learned, so a fault is slow to become normal, though a lasting change does.

    Parameters
    ----------
    n_components : int, default=16
        The number of components that describe normal samples.
    n_landmarks : int, default=32
        The most landmarks to keep. Memory and the time per row grow with its square.
    half_life : float or None, default=None
        The age, in rows, at which a row counts half. None never forgets.
    gamma : float, "scale" or None, default="scale"
        Of the RBF kernel. "scale" is 0.3 times what `StreamingKernelPCA` takes.
    warm_up : int, default=250
        The score is 0 until this many samples have been learned.
    standardize : bool, default=True
        Whether to scale the features alike. A scaler in front is then not needed.
    missing : float or None, default=None
        What an absent feature counts as: 0 suits one-hot features. None is its recent mean.
    seed : int or None, default=0
        Seeds the choice of landmarks.

    Examples
    --------
    >>> detector = KernelPCADetector()
    >>> for at in range(500):
    ...     detector.learn_one({"flow": at % 7, "heat": 2 * (at % 7)})
    >>> [detector.score_one({"flow": 5, "heat": heat}) > 0.75 for heat in (10, 0)]
    [False, True]
    """

    def __init__(
        self,
        n_components: int = 16,
        n_landmarks: int = 32,
        half_life: float | None = None,
        gamma: float | str | None = "scale",
        warm_up: int = 250,
        standardize: bool = True,
        missing: float | None = None,
        seed: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.gamma = gamma
        self.warm_up = checks.whole("warm_up", warm_up)
        self.standardize = standardize
        self.seed = seed
        self._novelty: Novelty | None = None
        learner = _new_learner(self)
        recipe = replace(learner.recipe, gamma_factor=_GAMMA_FACTOR)
        super().__init__(replace(learner, recipe=recipe), missing, first_block=warm_up)

    def score_one(self, x: Sample) -> float:
        """Say how anomalous one sample is, without learning it.

        Parameters
        ----------
        x : dict
            A number for each feature's name.

        Returns
        -------
        float
            From 0 to 1; high is anomalous.
        """
        row = self._row(x)
        novelty = max(self._novelty.of_row(row), 0.0) if self._novelty else 0.0
        return novelty / (1 + novelty)

    def _rows_to_learn(self, block: np.ndarray) -> np.ndarray:
        if self._novelty is None:
            return block
        outlying = self._novelty.of_rows(block) > _OUTLIER_ABOVE
        return block[~outlying | ((np.cumsum(outlying) - 1) % _OUTLIERS_PER_LEARNED == 0)]

    def _learn_block(self, block: np.ndarray) -> None:
        super()._learn_block(block)
        self._block_rows = max(self._block_rows, _SHORTEST_BLOCK)

    def _set_learner(self, learner: OnlineLearner) -> None:
        super()._set_learner(learner)
        if learner.solver:
            self._novelty = Novelty(learner.solver.live_subspace, learner.scaler)


def _new_learner(model: base.Estimator) -> OnlineLearner:
    shared = StreamingKernelPCA().get_params().keys() & vars(model).keys()
    parameters = {name: getattr(model, name) for name in shared}
    return StreamingKernelPCA(**parameters, random_state=vars(model)["seed"])._new_learner()
