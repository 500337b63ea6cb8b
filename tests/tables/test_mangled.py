"""Mangled tables end in a result or in our own error, in little memory."""

import random
import tracemalloc

import numpy as np
import pytest

from kernspace.tables.gather import usable_chunks
from kernspace.tables.table import Table

SPLINTERS = [*b',;\t| "\n\r.-e#\0\xff\xe2', b"NaN", b"\n\n", b'""', b"1e999", b"Total", b"\n,,\n"]
TABLES = [
    "when,a,b\n" + "".join(f"10:0{i},{i}.5,-{i * i}\n" for i in range(6)),
    "Title\na;b;\n" + "".join(f"{i},5;1.23{i},0;\n" for i in range(150)),
    "".join(f'{i}.25\t"x {i}"\t{i % 3}\n' for i in range(150)),
    "1 2\n",
]


def mangled(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 6)):
        at = chance.randint(0, min(len(content), chance.choice([30, 10**9])))
        splinter = chance.choice([*SPLINTERS, chance.randrange(256), b""])
        content[at : at + chance.choice([0, 1, 9])] = (
            [splinter] if isinstance(splinter, int) else splinter
        )
    return bytes(content[: chance.choice([None, None, chance.randint(0, len(content))])])


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(len(TABLES)))
def test_tables(tmp_path, little_memory, seed):
    chance, path = random.Random(seed), tmp_path / "table.csv"
    for _ in range(100):
        path.write_bytes(mangled(TABLES[seed].encode(), chance))
        try:
            table = Table(path)
            chunks = list(usable_chunks(table, "drop"))
        except ValueError as error:
            assert str(error).startswith((f"{path} is ", f"{path} has ", f"{path} mixes "))
            continue
        for chunk in chunks:
            assert np.isfinite(chunk.values).all()
            assert chunk.carried.columns == table.carried
