"""The building blocks from which each model declares what its file holds.

A codec turns one kind of value into plain data, and checks it on the way back. An array's axes
have names, and all axes of one name must have one length. So a file whose parts do not fit
together is refused when it is opened. `str(codec)` is its entry in the manual.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from kernspace.exceptions import MissingKernelError
from kernspace.persistence.plain_data import FunctionName


class StateError(ValueError):
    """An entry of a model file is missing, or is not what its tag should hold."""


class _MismatchError(StateError):
    """The entry is of another type altogether, so a different codec may be the one to read it."""


@dataclass(frozen=True)
class ReadContext:
    functions: Mapping[str, Any]
    """The callable kernels that the user handed back, by parameter."""
    lengths: dict[str, int] = field(default_factory=dict)
    """Of the named axes that have been met so far."""

    def require_length(self, axis: str | int, length: int) -> None:
        expected = axis if isinstance(axis, int) else self.lengths.setdefault(axis, length)
        if length != expected:
            raise StateError(f"has length {length} where {expected} belongs")

    def function(self, reference: FunctionName) -> Callable[..., Any]:
        if self.functions.get(reference.parameter) is None:
            raise MissingKernelError(
                f"The model uses the callable kernel {reference.name!r}, and files hold no code: "
                f"hand it back with load(path, {reference.parameter}={reference.name})."
            )
        return self.functions[reference.parameter]


class Codec(ABC):
    children: tuple["Codec", ...] = ()

    def write(self, value: Any) -> Any:
        return value

    @abstractmethod
    def read(self, data: Any, context: ReadContext) -> Any: ...

    def takes(self, value: Any) -> bool:
        """Whether it is the one to write `value`, among the alternatives of an `Either`."""
        return not (value is None or is_dataclass(value) or callable(value))

    def __or__(self, other: "Codec | None") -> "Codec":
        return Either(self, Choice(None) if other is None else other)

    def apart(self, *axes: str, **renamed: str) -> "Codec":
        """With `axes` of lengths of its own, and each of `renamed` known outside by its value."""
        return _Scoped(self, dict.fromkeys(axes) | renamed)

    def _refuse(self) -> NoReturn:
        raise _MismatchError(f"is not {self}")


class Choice(Codec):
    """One of a few constants."""

    def __init__(self, *options: str | bool | None) -> None:
        self.options = options

    def read(self, data: Any, context: ReadContext) -> Any:
        is_option = isinstance(data, str | bool | None) and data in self.options
        return data if is_option else self._refuse()

    def takes(self, value: Any) -> bool:
        return isinstance(value, str | bool | None)

    def __str__(self) -> str:
        words = {None: "null", True: "true", False: "false"}
        return " or ".join(words.get(option, f'"{option}"') for option in self.options)  # type: ignore[arg-type]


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


class Either(Codec):
    """The first alternative that fits. Records are told apart by the "type" that each is given."""

    def __init__(self, *alternatives: Codec, name: str | None = None) -> None:
        self.children, self.name = alternatives, name

    def write(self, value: Any) -> Any:
        for alternative in self.children:
            if alternative.takes(value):
                return alternative.write(value)
        raise TypeError(f"A model file cannot hold a {type(value).__name__} as {self}.")

    def read(self, data: Any, context: ReadContext) -> Any:
        for alternative in self.children:
            with suppress(_MismatchError):
                return alternative.read(data, context)
        return self._refuse()

    def takes(self, value: Any) -> bool:
        return any(alternative.takes(value) for alternative in self.children)

    def __str__(self) -> str:
        return self.name or " or ".join(map(str, self.children))


class _Wrapper(Codec):
    def __init__(self, inner: Codec) -> None:
        self.inner, self.children = inner, (inner,)

    def write(self, value: Any) -> Any:
        return self.inner.write(value)

    def takes(self, value: Any) -> bool:
        return self.inner.takes(value)

    def __str__(self) -> str:
        return str(self.inner)


class _Scoped(_Wrapper):
    def __init__(self, inner: Codec, outer_names: Mapping[str, str | None]) -> None:
        super().__init__(inner)
        self.outer_names = outer_names

    def read(self, data: Any, context: ReadContext) -> Any:
        outer, names = context.lengths, self.outer_names
        lengths = {axis: length for axis, length in outer.items() if axis not in names}
        lengths |= {axis: outer[name] for axis, name in names.items() if name and name in outer}
        value = self.inner.read(data, replace(context, lengths=lengths))
        outer |= {name: n for axis, n in lengths.items() if (name := names.get(axis, axis))}
        return value


class ListOf(_Wrapper):
    """Any number of like values, read as a tuple."""

    def __init__(self, inner: Codec, axis: str | None = None) -> None:
        super().__init__(inner)
        self.axis = axis

    def write(self, value: Any) -> list[Any]:
        return [self.inner.write(item) for item in value]

    def read(self, data: Any, context: ReadContext) -> tuple[Any, ...]:
        if not isinstance(data, list):
            self._refuse()
        if self.axis:
            context.require_length(self.axis, len(data))
        return tuple(self.inner.read(item, context) for item in data)

    def takes(self, value: Any) -> bool:
        return isinstance(value, tuple | list)

    def __str__(self) -> str:
        return f"list of {self.inner}"


class Converted(_Wrapper):
    """A value that is stored in another form: `inner` writes `stored(value)`."""

    def __init__(
        self, inner: Codec, stored: Callable[[Any], Any], restored: Callable[[Any], Any]
    ) -> None:
        super().__init__(inner)
        self.stored, self.restored = stored, restored

    def write(self, value: Any) -> Any:
        return self.inner.write(self.stored(value))

    def read(self, data: Any, context: ReadContext) -> Any:
        return self.restored(self.inner.read(data, context))


class At(_Wrapper):
    """For a tag whose value lies in an attribute of another name."""

    def __init__(self, attribute: str, inner: Codec) -> None:
        super().__init__(inner)
        self.attribute = attribute

    def read(self, data: Any, context: ReadContext) -> Any:
        return self.inner.read(data, context)


class Fields(Codec):
    """A value for each tag, none of which may be missing."""

    def __init__(self, /, **codecs: Codec) -> None:
        self.codecs, self.children = codecs, tuple(codecs.values())
        self.attributes = {tag: getattr(x, "attribute", tag) for tag, x in codecs.items()}

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        return {tag: codec.write(value[tag]) for tag, codec in self.codecs.items()}

    def read(self, data: Any, context: ReadContext) -> Any:
        if not isinstance(data, dict):
            self._refuse()
        return dict(self._read_each(data, context))

    def _read_each(self, data: dict[str, Any], context: ReadContext) -> Iterator[tuple[str, Any]]:
        for tag, codec in self.codecs.items():
            if tag not in data:
                raise StateError(f"lacks {tag}")
            try:
                yield tag, codec.read(data[tag], context)
            except StateError as error:
                raise StateError(f"{tag} {error}") from None

    def __str__(self) -> str:
        return "{" + ", ".join(f"{tag}: {codec}" for tag, codec in self.codecs.items()) + "}"


class Tuple(Fields):
    """A tuple, written with a tag for each of its entries."""

    def write(self, value: Any) -> dict[str, Any]:
        return super().write(dict(zip(self.codecs, value, strict=True)))

    def read(self, data: Any, context: ReadContext) -> tuple[Any, ...]:
        return tuple(super().read(data, context).values())

    def takes(self, value: Any) -> bool:
        return isinstance(value, tuple)


class Record(Fields):
    """An instance of a dataclass. The file knows it as `name`, whatever the class is called."""

    def __init__(self, name: str, cls: type, /, **codecs: Codec) -> None:
        super().__init__(**codecs)
        self.name, self.cls = name, cls

    def write(self, value: Any) -> dict[str, Any]:
        values = {tag: getattr(value, attribute) for tag, attribute in self.attributes.items()}
        return {"type": self.name} | super().write(values)

    def read(self, data: Any, context: ReadContext) -> Any:
        if not isinstance(data, dict) or data.get("type") != self.name:
            self._refuse()
        values = super().read(data, context)
        return self.cls(**{self.attributes[tag]: value for tag, value in values.items()})

    def takes(self, value: Any) -> bool:
        return type(value) is self.cls

    def __str__(self) -> str:
        return self.name


FLAG = Choice(True, False)
COUNT, POSITIVE_COUNT, SEED = Integer(), Integer(1), Integer(0, np.inf)
REAL, NON_NEGATIVE, POSITIVE, FRACTION = Number(), Number(0), Number(1e-308), Number(0, 1)
