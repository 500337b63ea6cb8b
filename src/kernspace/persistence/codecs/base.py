"""What a codec is, and the two ways to combine any codec: `a | b` and `a.apart(...)`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, NoReturn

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
        """This codec, with the lengths of `axes` not compared with those outside it.

        With `rank="columns"`, its axis "rank" must be as long as the axis "columns" outside.
        """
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


class Wrapper(Codec):
    """A codec that leaves to `inner` whatever it does not override."""

    def __init__(self, inner: Codec) -> None:
        self.inner, self.children = inner, (inner,)

    def write(self, value: Any) -> Any:
        return self.inner.write(value)

    def read(self, data: Any, context: ReadContext) -> Any:
        return self.inner.read(data, context)

    def takes(self, value: Any) -> bool:
        return self.inner.takes(value)

    def __str__(self) -> str:
        return str(self.inner)


class _Scoped(Wrapper):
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
