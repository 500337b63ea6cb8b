"""Which columns of a table a command uses as features, and which it carries to the output."""

import re
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from kernspace.core.encoder import Levels
from kernspace.tables.columns.column import Column, find, split_names
from kernspace.tables.columns.levels import MOST_LEVELS, KnownLevels
from kernspace.tables.columns.roles import Role
from kernspace.tables.columns.tags import refuse_long_log
from kernspace.tables.options import ReadOptions

Categories = Literal["recurring", "named"] | None
"""The columns of text that are features: those with a few recurring levels, or those that the
user names. A command that takes the former takes missing cells too."""

_MIXED_ROLES = (Role.MEASUREMENT, Role.CATEGORY, Role.BOOLEAN, Role.SPARSE)


class ModelColumns(NamedTuple):
    """The columns that a fitted model takes."""

    n_columns: int
    names: Sequence[str] | None
    levels: Levels | None = None
    na_values: Sequence[str] | None = None

    @classmethod
    def of(cls, model: Any) -> "ModelColumns":
        encoder = getattr(model, "_encoder", None)
        names = getattr(model, "feature_names_in_", None)
        marks = getattr(model, "_na_values", None)
        return cls(model.n_features_in_, names, encoder and encoder.levels, marks)

    @property
    def known_names(self) -> list[str]:
        return [] if self.names is None else list(self.names)

    def find_by_name(self, columns: Sequence[Column]) -> list[int]:
        """Where its columns are, if both sides have names; or else an empty list."""
        if self.names is None or columns[0].title is None:
            return []
        has_names = not all(re.fullmatch(r"x\d+", name) for name in self.names)
        return find(columns, self.known_names) if has_names or self._are_all_in(columns) else []

    def find_in_order(self, columns: Sequence[Column], available: Sequence[int]) -> list[int]:
        if len(available) == self.n_columns:
            return list(available)
        if self.names is not None and self._are_all_in(columns):
            return find(columns, self.known_names)
        raise ValueError(
            f"has {len(available)} columns of measurements, but the model takes {self.n_columns} "
            "and there are no names to match them by. Choose them with --columns or --ignore."
        )

    def _are_all_in(self, columns: Sequence[Column]) -> bool:
        return self.names is not None and {x.name for x in columns} >= set(self.names)


class Selection(NamedTuple):
    features: list[Column]
    levels: KnownLevels
    carried: list[Column]
    kept: list[str]


def select(
    own: Sequence[Column],
    of_folders: Sequence[Column],
    options: ReadOptions,
    expected: ModelColumns | None,
    keep: Sequence[str],
    categories: Categories,
) -> Selection:
    """The features and the carried columns, among a file's own and those of its folders."""
    columns = [*own, *of_folders]
    kept = [columns[j].name for j in find(columns, keep)]
    chosen = split_names(options.columns, columns)
    ignored = [*split_names(options.ignore, columns), *keep]
    left_out = find(columns, ignored)
    find(columns, chosen)  # a misspelled name is an error even where a model names the features
    if not (chosen or options.long):
        others = [x for j, x in enumerate(columns) if j not in left_out]
        refuse_long_log(others, expected and expected.known_names)
    is_mixed = categories == "recurring" if expected is None else bool(expected.levels)
    roles = _MIXED_ROLES if is_mixed else (Role.MEASUREMENT,)

    levels: KnownLevels
    if expected is None:
        features = choose_features(columns, chosen, ignored, roles=roles)
        levels = {at: None for at, j in enumerate(features) if categories and columns[j].is_text}
        for at in levels:
            _require_levels(columns[features[at]])
    else:
        features, levels = expected.find_by_name(columns), expected.levels or {}
        if not features and len(own) == expected.n_columns and not (chosen or ignored):
            features = list(range(len(own)))
        elif not features:
            available = choose_features(columns, chosen, ignored, roles=roles)
            features = expected.find_in_order(columns, available)

    for at, j in enumerate(features):
        if columns[j].role is Role.FOLDER and at not in levels:
            name = columns[j].name
            raise ValueError(f"has {name!r} only as the name of a folder, not as numbers.")
    used = {j for at, j in enumerate(features) if levels.get(at) != ()}
    carried = [
        x for j, x in enumerate(columns) if j not in used and (x.title or x.role is not Role.EMPTY)
    ]
    return Selection([columns[j] for j in features], levels, carried, kept)


def choose_features(
    columns: Sequence[Column],
    chosen: Sequence[str],
    ignored: Sequence[str],
    *,
    roles: Collection[Role] = (Role.MEASUREMENT,),
) -> list[int]:
    """The chosen columns, or else those with one of these roles; but none that is ignored."""
    left_out = set(find(columns, ignored))
    others = [j for j in range(len(columns)) if j not in left_out]
    if chosen:
        features = [j for j in dict.fromkeys(find(columns, chosen)) if j not in left_out]
    elif not (features := [j for j in others if columns[j].role in roles]) and len(others) == 1:
        # A lone column of evenly spaced numbers is a sweep, and no clock.
        features = [j for j in others if _is_numeric_clock(columns[j])]
    if not features:
        raise ValueError("has no column of measurements. Name the ones to use with --columns.")
    return features


def _require_levels(column: Column) -> None:
    if column.role is Role.TIME or len(set(column.first_cells)) > MOST_LEVELS:
        raise ValueError(
            f"has cells such as {column.first_cells[0][:40]!r} in {column.name!r}, which are "
            "neither numbers nor the levels of a category. Leave it out of --columns."
        )


def _is_numeric_clock(column: Column) -> bool:
    return column.role is Role.TIME and column.first_values is not None and not column.is_temporal
