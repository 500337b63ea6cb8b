"""A table file as features and carried columns, whatever its format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernspace.core import progress
from kernspace.io.columns import choose_features, find, listed, match_model
from kernspace.io.delimited import DelimitedReader
from kernspace.io.formats import Chunk, NpyReader, ParquetReader, Reader
from kernspace.io.text import TextSource


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a table. Whatever is None is worked out from the file."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None


class Table:
    """A table that is read once, in chunks.

    With a fitted `model`, the features are the model's columns, in the model's order.
    The columns in `keep`, such as a label, are carried even if they hold numbers.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions = ReadOptions(),
        *,
        model: Any = None,
        keep: Sequence[str] = (),
    ) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        with self._named_errors():
            self._reader = _open(path, options)
            columns = self._reader.columns
            self.kept = [columns[j].name for j in find(columns, keep)]
            self._features = self._choose(options, model, keep)
        self.features = [columns[j].name for j in self._features]
        used = set(self._features)
        self._carried = [
            j for j, x in enumerate(columns) if j not in used and (x.title or not x.is_empty)
        ]
        self.n_incomplete = 0
        self.carried = [columns[j].name for j in self._carried]

    @property
    def notes(self) -> list[str]:
        """What was assumed about the file, for the user to check."""
        columns = [self._reader.columns[j] for j in self._carried]
        carried = [x.name if x.role == "feature" else f"{x.name} ({x.role})" for x in columns]
        aside = [f"Not used as features: {listed(carried)}."] if carried else []
        return [*self._reader.notes, *aside]

    def chunks(self) -> Iterator[Chunk]:
        with self._named_errors(), progress.task("Reading", 1.0) as advance:
            done = 0.0
            for chunk in self._reader.chunks(self._features, self._carried):
                self.n_incomplete += int((~chunk.is_complete).sum())
                yield chunk
                advance(self._reader.share_read - done)
                done = self._reader.share_read

    def _choose(self, options: ReadOptions, model: Any, keep: Sequence[str]) -> list[int]:
        columns = self._reader.columns
        chosen, ignored = self._split(options.columns), [*self._split(options.ignore), *keep]
        if model is None:
            return choose_features(columns, chosen, ignored)
        count, names = model.n_features_in_, getattr(model, "feature_names_in_", None)
        if len(columns) == count and not (chosen or ignored):
            available = list(range(count))
        else:
            available = choose_features(columns, chosen, ignored)
        return match_model(columns, available, None if names is None else list(names), count)

    def _split(self, given: Sequence[str]) -> list[str]:
        """Names may be joined by commas, unless the whole is a name itself."""
        known = {column.name for column in self._reader.columns}
        return [name for x in given for name in ([x] if x in known else x.split(",")) if name]

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        """Readers say what is wrong; this says with which file."""
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.name} {error}") from None


def _open(path: Path, options: ReadOptions) -> Reader:
    match path.suffix.lower():
        case ".npy":
            return NpyReader(path)
        case ".parquet" | ".pq":
            return ParquetReader(path)
        case ".xls" | ".xlsx" | ".ods":
            raise ValueError("is a spreadsheet: save the sheet as CSV.")
    source = TextSource(path, options.encoding)
    return DelimitedReader(source, options.delimiter, options.decimal, options.header)
