"""Models that write their own state to a file, and read it back."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from kernspace.persistence import model_file
from kernspace.persistence.model_file import ModelSchema


class Saveable:
    _schema: ClassVar[ModelSchema]
    """Its tags, and the attribute behind each. An attribute that is absent is saved as None."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, from which `kernspace.load` restores it.

        Parameters
        ----------
        path : str or path
            Any file name. An existing file is replaced only once the new one is complete.
        """
        save_with(self, Path(path), attachments={})

    def _saved_params(self) -> dict[str, Any]:
        """The arguments from which `_unfitted` makes the model again."""
        return {}

    @classmethod
    def _unfitted(cls, params: Mapping[str, Any]) -> Self:
        """Through the constructor, so that a parameter newer than the file gets its default."""
        return cls(**params)

    @classmethod
    def _restored(cls, params: Mapping[str, Any], state: Mapping[str, Any]) -> Self:
        model = cls._unfitted(params)
        for tag, attribute in cls._schema.state.attributes.items():
            if state[tag] is not None:
                setattr(model, attribute, state[tag])
        return model


def save_with(model: Saveable, path: Path, attachments: Mapping[str, str]) -> None:
    """As `model.save`, with some texts, by name, that `load` ignores."""
    if "_schema" not in vars(type(model)):
        raise TypeError(
            f"{type(model).__name__} is a subclass, and a model file holds no code, so it "
            "would come back without your changes. Save it with pickle or joblib."
        )
    params, attributes = model._saved_params(), model._schema.state.attributes
    state = {tag: vars(model).get(attribute) for tag, attribute in attributes.items()}
    model_file.write(path, model._schema, params, state, attachments)
