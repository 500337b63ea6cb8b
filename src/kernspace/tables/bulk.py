"""Parsing a run of plain lines at once, with polars."""

from collections.abc import Collection, Sequence

import polars as pl

_SMALLEST_RUN = 2**10  # characters; below this, starting the parser costs more than it saves


def parse_run(
    run: str,
    delimiter: str,
    names: Sequence[str],
    numeric: Collection[int],
    decimals: Collection[str | None],
) -> pl.DataFrame | None:
    """The columns as text, or as floats with a null for all that is no plain number.

    `decimals` are the marks of the numeric columns. Gives None for a run that it could misread.
    """
    if len(run) < _SMALLEST_RUN or len(decimals) > 1:
        return None
    # It would read the 1.234 of a thousand as a fraction.
    may_group = "," in decimals or (None in decimals and delimiter == ";")
    if may_group and _has_points(run, delimiter):
        return None
    if delimiter == " ":
        spaced = pl.Series([run]).str.replace_all(r"[ \t]{2,}|\t", " ")
        run = spaced.str.replace_all(r"(?m)^ | $", "").item()
    # Quotes that open no field are inch marks. It mistakes stray ones, and those after a space.
    openings = ('\n"', f'{delimiter}"', f'{delimiter} "')
    has_quotes = '"' in run and (run[0] == '"' or any(x in run for x in openings))
    if has_quotes and (run.count('"') % 2 or openings[-1] in run):
        return None
    try:
        return pl.read_csv(
            run.encode(),
            has_header=False,
            separator=delimiter,
            quote_char='"' if has_quotes else None,
            decimal_comma="," in decimals,
            schema={x: pl.Float64 if j in numeric else pl.String for j, x in enumerate(names)},
            ignore_errors=True,
        )
    except pl.exceptions.PolarsError:
        return None


def unpadded(column: pl.Series) -> pl.Series:
    """A column of text as the reading cell by cell gives it."""
    if not (column.str.starts_with(" ").any() or (column == "").any()):
        return column
    return column.str.strip_chars_start(" ").replace("", None)


def _has_points(run: str, delimiter: str) -> bool:
    delimiter = rf"\x{ord(delimiter):02x}"
    pointed = rf'(?m)(^|{delimiter})[ "]*[-+]?\d*\.\d*([eE][-+]?\d+)?[ "]*($|{delimiter})'
    return "." in run and bool(pl.Series([run]).str.contains(pointed).item())
