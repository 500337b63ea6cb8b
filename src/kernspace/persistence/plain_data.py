"""Plain data as JSON plus a list of arrays, and back.

Plain data is None, booleans, numbers, strings, lists, tuples, dicts, NumPy arrays, sparse
matrices, and `FunctionName`. What JSON lacks is written as an object with a "$" key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kernspace.core.arrays import to_host

ArrayReader = Callable[[int], np.ndarray]


@dataclass(frozen=True)
class FunctionName:
    """Stands for a callable kernel, which the user hands back to `load` under `parameter`."""

    name: str
    parameter: str

    @classmethod
    def of(cls, function: Callable[..., Any], parameter: str) -> "FunctionName":
        return cls(getattr(function, "__name__", "callable"), parameter)


def to_json(data: Any) -> tuple[Any, list[np.ndarray]]:
    """JSON data, and the arrays that it refers to by position. A shared array is listed once."""
    arrays: dict[int, tuple[int, np.ndarray]] = {}

    def each(items: Any) -> list[Any]:
        return [encoded(item) for item in items]

    def encoded(value: Any) -> Any:
        match value:
            case np.number() | np.bool_() | np.str_():
                return encoded(value.item())
            case float() if not np.isfinite(value):
                return {"$float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return each(value)
            case tuple():
                return {"$tuple": each(value)}
            case dict() if all(isinstance(key, str) and key[:1] != "$" for key in value):
                return {key: encoded(item) for key, item in value.items()}
            case dict():
                return {"$dict": [each(pair) for pair in value.items()]}
            case FunctionName():
                return {"$function": value.name, "parameter": value.parameter}
            case np.ndarray() if value.dtype.kind in "OT":
                return {"$objects": each(value.ravel()), "shape": list(value.shape)}
            case np.ndarray():
                return {"$array": arrays.setdefault(id(value), (len(arrays), value))[0]}
        if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            parts = each([matrix.data, matrix.indices, matrix.indptr])
            return {"$sparse": parts, "shape": each(matrix.shape)}
        if hasattr(value, "__array__"):
            return encoded(np.asarray(to_host(value)))
        raise TypeError(f"A model file cannot hold a {type(value).__name__}.")

    return encoded(data), [array for _, array in arrays.values()]


def from_json(data: Any, read_array: ArrayReader) -> Any:
    """The plain data that `to_json` turned into `data`."""
    match data:
        case list():
            return [from_json(item, read_array) for item in data]
        case {"$float": str(text)}:
            return float(text)
        case {"$tuple": list(items)}:
            return tuple(from_json(items, read_array))
        case {"$dict": list(pairs)}:
            return dict(from_json(pairs, read_array))
        case {"$function": str(name), "parameter": str(parameter)}:
            return FunctionName(name, parameter)
        case {"$array": int(position)}:
            return read_array(position)
        case {"$objects": list(items), "shape": list(shape)}:
            return np.array(from_json(items, read_array), dtype=object).reshape(shape)
        case {"$sparse": list(parts), "shape": list(shape)}:
            matrix = sparse.csr_array(tuple(from_json(parts, read_array)), shape=tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
        case dict() if any(key[:1] == "$" for key in data):
            raise ValueError(f"unknown entry {data!s:.40}")
        case dict():
            return {key: from_json(item, read_array) for key, item in data.items()}
    return data
