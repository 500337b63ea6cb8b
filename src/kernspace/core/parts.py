"""The base of everything that a fitted model is made of."""

from typing import Any, ClassVar


class Part:
    """A dataclass that may be stored in a model file.

    Its class name and field names are part of the file format. Parts are frozen and their
    arrays are never written to, so keeping the old part is all it takes to undo a step.
    """

    by_name: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("kernspace."):
            Part.by_name[cls.__name__] = cls
