"""What the estimators for river share: turning dicts into rows for the streaming solver."""

import math
from collections.abc import Callable, Hashable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from kernspace.base import checks
from kernspace.core.threads import serial_blas
from kernspace.rows.values import LARGEST_VALUE
from kernspace.streaming.buffer import EMPTY
from kernspace.streaming.estimator import StreamingKernelPCA
from kernspace.streaming.widening import OnlineLearner, widened, with_last_columns

Sample = Mapping[Any, Any]
Row = tuple[float, ...]

_ROWS_FOR_MEDIANS = 64


class DictLearner:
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
            sample = np.sort(block[:: len(block) // _ROWS_FOR_MEDIANS + 1], axis=0)
            medians = sample[len(sample) // 2].tolist()
            self._fill_values = dict(zip(self._fill_values, medians, strict=True))

    def _rows_to_learn(self, block: np.ndarray) -> np.ndarray:
        return block

    def _set_learner(self, learner: OnlineLearner) -> None:
        self._learner = learner


def _numbers(x: Sample) -> dict[Hashable, float]:
    """The sample without its missing values."""
    numbers = {}
    for key, value in x.items():
        if value is None or type(value).__name__ == "NAType":  # pandas need not be installed
            continue
        if isinstance(value, str) or not hasattr(value, "__float__"):
            raise TypeError(f"Feature {key!r} is {value!r}, not a number: drop or encode it.")
        value = value if isinstance(value, int) else float(value)  # the limit overflows float32
        if value == value:
            if abs(value) > LARGEST_VALUE:
                raise ValueError(f"Feature {key!r} is {value}; values must be below 1e150.")
            numbers[key] = float(value)
    return numbers


def new_learner(model: Any) -> OnlineLearner:
    """The learner that `StreamingKernelPCA` would make from the parameters of `model`."""
    shared = StreamingKernelPCA().get_params().keys() & vars(model).keys()
    parameters = {name: getattr(model, name) for name in shared}
    return StreamingKernelPCA(**parameters, random_state=model.seed)._new_learner()
