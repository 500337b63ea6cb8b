"""How far a live command had got when it saved its state.

The record is one more member of the model's zip archive, so the two are replaced together.
`load` ignores it.
"""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

from kernspace.exceptions import ModelFileError
from kernspace.persistence import model_file
from kernspace.persistence.atomic import replacing
from kernspace.persistence.saveable import Saveable, save_with

_MEMBER = "run.json"


@dataclass(frozen=True)
class OutputMark:
    """The end of the results that an output file held."""

    name: str
    columns: list[str]
    length: int
    """In bytes for text, and in rows for Parquet."""
    checksum: int
    """Of the content at the start of the file and just before `length`."""


@dataclass(frozen=True)
class InputMark:
    """The end of the rows that a run has read."""

    name: str
    first_rows: list[int] = field(default_factory=list)
    """A checksum of each of the first rows, by which the input is recognised early."""
    n_rows: int = 0
    checksum: int = 0
    """Of the values in all `n_rows`."""
    is_finished: bool = False
    """Whether the input ended there."""


@dataclass(frozen=True)
class RunRecord:
    outputs: dict[str, OutputMark] = field(default_factory=dict)
    """By the flag that names the file, such as "output"."""
    input: InputMark | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """Whatever else the command needs in order to go on, as JSON data."""


def save_with_record(model: Saveable, record: RunRecord, path: Path) -> None:
    save_with(model, path, {_MEMBER: json.dumps(asdict(record))})


def replace_record(record: RunRecord, path: Path) -> None:
    """Change the record in a model file, and leave the model as it is."""
    with (
        replacing(path) as temporary,
        zipfile.ZipFile(path) as old,
        zipfile.ZipFile(temporary, "w") as new,
    ):
        for member in old.infolist():
            if member.filename != _MEMBER:
                new.writestr(member, old.read(member))
        new.writestr(zipfile.ZipInfo(_MEMBER), json.dumps(asdict(record)))


def read_record(path: Path) -> RunRecord:
    """The record in a model file. It is empty if no live command saved that file."""
    model_file.read(path)  # refuses a damaged or foreign file by name
    try:
        with zipfile.ZipFile(path) as archive:
            if _MEMBER not in archive.namelist():
                return RunRecord()
            content = json.loads(archive.read(_MEMBER))
        return RunRecord(
            {flag: _checked(OutputMark(**mark)) for flag, mark in content["outputs"].items()},
            _checked(InputMark(**content["input"])) if content["input"] else None,
            dict(content["extra"]),
        )
    except (zipfile.BadZipFile, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} is damaged: in {_MEMBER}, {error!s:.160}") from error


def _checked(mark: Any) -> Any:
    for name, kind in mark.__annotations__.items():
        value, (item_kind,) = getattr(mark, name), get_args(kind) or (kind,)
        if not isinstance(value, get_origin(kind) or kind):
            raise TypeError(f"{name} has the wrong type")
        for item in value if isinstance(value, list) else [value]:
            if not isinstance(item, item_kind) or (item_kind is int and item < 0):
                raise ValueError(f"{name} cannot hold {item!r}")
    return mark
