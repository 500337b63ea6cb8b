"""Codecs of single values: numbers, arrays, functions and parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from kernspace.persistence.codecs.base import Choice, Codec, ReadContext
from kernspace.persistence.plain_data import FunctionName


class Number(Codec):
    def __init__(self, low: float = -np.inf, high: float = np.inf) -> None:
        self.low, self.high = low, high

    def read(self, data: Any, context: ReadContext) -> Any:
        is_valid = type(data) in (int, float) and self.low <= data <= self.high
        return float(data) if is_valid else self._refuse()

    def __str__(self) -> str:
        return "number"


class Integer(Codec):
    """With `length_of`, it is also the length of the axis of that name."""

    def __init__(self, low: int = 0, high: float = 2**62, length_of: str | None = None) -> None:
        self.low, self.high, self.length_of = low, high, length_of

    def read(self, data: Any, context: ReadContext) -> Any:
        if type(data) is not int or not self.low <= data <= self.high:
            self._refuse()
        if self.length_of:
            context.require_length(self.length_of, data)
        return data

    def __str__(self) -> str:
        return f"the number of {self.length_of}" if self.length_of else "integer"


class Floats(Codec):
    """An array with these axes, each a name or a fixed length."""

    _KINDS, _NOUN = "f", "floats"

    def __init__(self, *axes: str | int, may_be_sparse: bool = False) -> None:
        self.axes, self.may_be_sparse = axes, may_be_sparse

    def read(self, data: Any, context: ReadContext) -> Any:
        is_array = isinstance(data, np.ndarray) or (self.may_be_sparse and sparse.issparse(data))
        if not is_array or data.dtype.kind not in self._KINDS or data.ndim != len(self.axes):
            self._refuse()
        for axis, length in zip(self.axes, data.shape, strict=True):
            context.require_length(axis, length)
        return data

    def __str__(self) -> str:
        axes = ", ".join(map(str, self.axes))
        return f"{'dense or sparse ' * self.may_be_sparse}{self._NOUN} ({axes})"


class Integers(Floats):
    _KINDS, _NOUN = "iu", "integers"


class Booleans(Floats):
    _KINDS, _NOUN = "b", "booleans"


class Labels(Floats):
    """Names or class labels, of any type but a mixture."""

    _KINDS, _NOUN = "biufUSOMm", "labels"

    def read(self, data: Any, context: ReadContext) -> Any:
        labels = super().read(data, context)
        is_text = labels.dtype.kind != "O" or all(isinstance(x, str) for x in labels.flat)
        return labels if is_text else self._refuse()


class Function(Codec):
    """A callable kernel, of which only the name is written."""

    def __init__(self, parameter: str) -> None:
        self.parameter = parameter

    def write(self, value: Any) -> FunctionName:
        return FunctionName.of(value, self.parameter)

    def read(self, data: Any, context: ReadContext) -> Any:
        return context.function(data) if isinstance(data, FunctionName) else self._refuse()

    def takes(self, value: Any) -> bool:
        return callable(value)

    def __str__(self) -> str:
        return "function"


class Parameters(Codec):
    """Values by name, as a user gave them. The estimator checks them when it uses them."""

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        def written(name: str, item: Any) -> Any:
            if isinstance(item, np.random.RandomState | np.random.Generator):
                return None  # fitting has drawn its seed already
            return FunctionName.of(item, name) if callable(item) else item

        return {name: written(name, item) for name, item in value.items()}

    def read(self, data: Any, context: ReadContext) -> dict[str, Any]:
        if not isinstance(data, dict):
            self._refuse()
        return {
            name: context.function(item) if isinstance(item, FunctionName) else item
            for name, item in data.items()
        }

    def __str__(self) -> str:
        return "values by name"


FLAG = Choice(True, False)
COUNT, POSITIVE_COUNT, SEED = Integer(), Integer(1), Integer(0, np.inf)
REAL, NON_NEGATIVE, POSITIVE, FRACTION = Number(), Number(0), Number(1e-308), Number(0, 1)
