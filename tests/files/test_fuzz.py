"""Mangled files end in a result or in our own error, in little memory."""

import json
import random
import tracemalloc
import zipfile

import numpy as np
import pytest

from kernspace import KernelPCA, StreamingKernelPCA, load
from kernspace.exceptions import MissingKernelError, ModelFileError

SPLINTERS = [*b',;\t| "\n\r.-e#\0\xff\xe2', b"NaN", b"\n\n", b'""', b"1e999", b"Total", b"\n,,\n"]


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


@pytest.fixture(params=[KernelPCA(n_landmarks=5), StreamingKernelPCA(n_landmarks=5)], ids=repr)
def saved(request, rng, tmp_path):
    X = rng.normal(size=(300, 2))
    request.param.fit(X).save(tmp_path / "model")
    return tmp_path / "model", X, request.param.transform(X)


def test_a_damaged_model_is_refused_or_unharmed(saved, little_memory):
    path, X, scores = saved
    chance, whole = random.Random(0), path.read_bytes()
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        path.write_bytes(chance.choice([damaged, mangled(whole, chance)]))
        try:
            np.testing.assert_array_equal(load(path).transform(X), scores)
        except ModelFileError as error:
            assert str(path) in str(error)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_a_rewritten_header_loads_or_is_refused(saved, little_memory):
    path, *_ = saved
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    chance = random.Random(0)
    strays = [None, -1, 10**30, "load", [], {}, {"array": 99}, {"function": "f"}]
    strays += [{"sparse": [[], [], [0]], "shape": [10**12, 1]}, {"objects": [], "shape": [10**12]}]
    for _ in range(200):
        header = json.loads(members["header.json"])
        node, key = chance.choice(list(places(header)))
        node[key] = chance.choice(strays)
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (members | {"header.json": json.dumps(header)}).items():
                archive.writestr(name, content)
        try:
            assert hasattr(load(path), "transform")
        except (ModelFileError, MissingKernelError):
            continue
