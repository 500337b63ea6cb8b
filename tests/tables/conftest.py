import pytest

from kernspace.tables.columns.selection import ModelColumns
from kernspace.tables.gather import gather
from kernspace.tables.table import ReadOptions, Table


@pytest.fixture
def read(tmp_path):
    """Save some content, and give it back as a table with all of its values."""

    def read_content(content, name="table.csv", model=None, drop=False, categories=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        expected = model and ModelColumns.of(model)
        table = Table(path, ReadOptions(**options), expected=expected, categories=categories)
        missing = "drop" if drop else "fill" if categories else "stop"
        return table, gather(table, missing).rows.with_gaps().whole()

    return read_content


@pytest.fixture
def trickle(monkeypatch):
    """Deliver a file in scraps, as a slow pipe does."""
    monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", 6)
