"""A model's state as JSON plus a list of arrays, and back. Nothing here runs stored code."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

import kernspace
from kernspace.core.arrays import to_host
from kernspace.core.parts import Part

_PIPELINE_WIRING = ("_metadata_request",)  # scikit-learn's, and no part of the model


class MissingKernelError(ValueError):
    """The model needs a function that no file can hold."""


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """`value` as JSON data, in which arrays are positions in `arrays`."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays) for item in items]

    def named(items: Mapping[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays) for name, item in items.items()}

    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return {"objects": each(value.ravel()), "shape": list(value.shape)}
        position = next((at for at, known in enumerate(arrays) if known is value), len(arrays))
        arrays[position : position + 1] = [value]
        return {"array": position}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        parts = each([matrix.data, matrix.indices, matrix.indptr])
        return {"sparse": parts, "shape": each(matrix.shape)}
    if isinstance(value, Part) and is_dataclass(value):
        state = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"part": type(value).__name__, "fields": named(state)}
    if (name := getattr(value, "saved_as", type(value).__name__)) in kernspace.__all__:
        state = {key: item for key, item in vars(value).items() if key not in _PIPELINE_WIRING}
        return {"model": name, "attributes": named(state)}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # fitting has already drawn its seed
    if callable(value):
        return {"function": getattr(value, "__name__", "callable")}
    if hasattr(value, "__array__"):
        return encode(np.asarray(to_host(value) if hasattr(value, "device") else value), arrays)
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def decode(
    data: Any,
    read_array: Callable[[int], np.ndarray],
    functions: Mapping[str, Any],
    stand_in: Any = None,
) -> Any:
    """The value that `encode` turned into `data`.

    `functions` are handed back by parameter. `stand_in` is a class to build in place of the
    one that it is `saved_as`.
    """

    def build(data: Any, owner: str) -> Any:
        match data:
            case None | bool() | int() | float() | str():
                return data
            case list():
                return [build(item, owner) for item in data]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(build(items, owner))
            case {"dict": list(pairs)}:
                return dict(build(pairs, owner))
            case {"array": int(position)}:
                return read_array(position)
            case {"objects": list(items), "shape": list(shape)}:
                return np.array(build(items, owner), dtype=object).reshape(shape)
            case {"sparse": list(parts), "shape": list(shape)}:
                matrix = sparse.csr_array(tuple(build(parts, owner)), shape=tuple(shape))
                matrix.check_format(full_check=True)
                return matrix
            case {"part": str(name), "fields": dict(state)}:
                return Part.by_name[name](**build_named(state, owner))
            case {"model": str(name), "attributes": dict(state)}:
                is_replaced = stand_in is not None and stand_in.saved_as == name
                model = object.__new__(stand_in if is_replaced else getattr(kernspace, name))
                vars(model).update(build_named(state, owner))
                return model
            case {"function": str(name)}:
                if functions.get(owner) is None:
                    raise MissingKernelError(
                        f"The model uses the callable kernel {name!r}, and files hold no code: "
                        f"hand it back with load(path, {owner}={name})."
                    )
                return functions[owner]
        raise ValueError(f"unknown entry {str(data)[:40]}")

    def build_named(state: dict[str, Any], owner: str) -> dict[str, Any]:
        # All that belongs to the output kernel lies under an attribute with "output" in its name.
        return {
            name: build(item, "output_kernel" if "output" in name else owner)
            for name, item in state.items()
        }

    return build(data, "kernel")
