"""Codecs that are made of others: lists, tuples and records."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from kernspace.persistence.codecs.base import Codec, ReadContext, StateError, Wrapper


class ListOf(Wrapper):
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


class Converted(Wrapper):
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


class At(Wrapper):
    """For a tag whose value lies in an attribute of another name."""

    def __init__(self, attribute: str, inner: Codec) -> None:
        super().__init__(inner)
        self.attribute = attribute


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
