"""Counts, lists and names, as messages show them and as users spell them."""

from collections.abc import Sequence
from unicodedata import normalize


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def column_label(column: int, names: Sequence[str] | None) -> str:
    """A column's quoted name, or its number if the table has no names."""
    return str(column) if names is None else repr(names[column])


def name_key(name: str) -> str:
    """The same for all spellings that differ only in case, padding or Unicode form."""
    return " ".join(normalize("NFKC", name).casefold().split())


def rounded(value: float) -> str:
    """To three digits, or to a whole number where those would need an exponent."""
    return f"{value:,.0f}" if 999 < value < 1e12 else f"{value:.3g}"
