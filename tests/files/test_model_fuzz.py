"""A mangled model file is refused with our own error, or gives a model that works."""

import json
import random
import tracemalloc
import zipfile

import numpy as np
import pytest
from files import samples

from kernspace import load
from kernspace.exceptions import MissingKernelError, ModelFileError

FOLDER = samples.RELEASED / "1" / "states"
NAMES = [
    *(path.stem for path in sorted(FOLDER.glob("*-named.ks")) if "Monitor" not in path.stem),
    "KernelMonitor-mid-run",
    "KernelSubspaceClassifier-unsettled",
    "Tracker-learned",
]
REMOVED = object()
STRAYS = [REMOVED, None, -1, 10**30, "load", [], {}, {"$array": 99}, {"$float": "nan"}]
STRAYS += [{"$function": "f", "parameter": "kernel"}, {"$objects": [], "shape": [10**12]}]
STRAYS += [{"$sparse": [[], [], [0]], "shape": [10**12, 1]}]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def inputs():
    with np.load(FOLDER / "expected.npz") as saved:
        few = samples.N_FITTED + 20
        return {"X": saved["X"][:few], "y": saved["y"][:few], "frame": saved["frame"]}


class SavedSample:
    """A sample in the present format, whose header can be rewritten."""

    def __init__(self, name, folder):
        self.name, self.path = name, folder / "model"
        load(FOLDER / f"{name}.ks").save(self.path)
        with zipfile.ZipFile(self.path) as archive:
            self.members = {member: archive.read(member) for member in archive.namelist()}

    def header(self):
        return json.loads(self.members["header.json"])

    def rewrite(self, header):
        with zipfile.ZipFile(self.path, "w") as archive:
            for member, content in (self.members | {"header.json": json.dumps(header)}).items():
                archive.writestr(member, content)


def places(node):
    """Every (container, key), but for parameters and names, which may be anything."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        if key not in ("params", "params_in_use", "set_output", "$objects"):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])


@pytest.mark.parametrize("name", NAMES)
def test_a_rewritten_header_is_refused_or_gives_a_model_that_works(name, inputs, tmp_path):
    sample, chance, n_refused = SavedSample(name, tmp_path), random.Random(0), 0
    for _ in range(100):
        header = sample.header()
        node, key = chance.choice(list(places(header)))
        node[key] = chance.choice(STRAYS)
        if node[key] is REMOVED:
            del node[key]
        sample.rewrite(header)
        try:
            model = load(sample.path)
        except (ModelFileError, MissingKernelError):
            n_refused += 1
            continue
        assert repr(model)
        assert not np.isnan(samples.answers(name, model, inputs)).any(), (key, node)
        assert not np.isnan(samples.answers_after_learning(name, model, inputs)).any(), (key, node)
    assert n_refused > 50


@pytest.mark.parametrize("name", ["KernelPCA-named", "StreamingKernelPCA-named"])
def test_a_file_that_lacks_a_tag_is_refused_by_its_name(name, tmp_path):
    sample = SavedSample(name, tmp_path)
    for at in range(len(list(places(sample.header()["state"])))):
        header = sample.header()
        node, key = list(places(header["state"]))[at]
        if (node is header["state"] or "type" in node) and key != "type":
            del node[key]
            sample.rewrite(header)
            with pytest.raises(ModelFileError, match=f"lacks {key}"):
                load(sample.path)


@pytest.mark.parametrize("is_old", [False, True])
def test_damaged_bytes_are_refused_or_harmless_in_little_memory(is_old, inputs, tmp_path):
    name, path = "StreamingKernelPCA-named", tmp_path / "damaged"
    source = FOLDER / f"{name}.ks" if is_old else SavedSample(name, tmp_path).path
    whole, expected = source.read_bytes(), samples.answers(name, load(source), inputs)
    chance = random.Random(0)
    tracemalloc.start()
    for _ in range(200):
        damaged, at = bytearray(whole), chance.randrange(len(whole))
        damaged[at : at + chance.choice([0, 1, 1, 9, len(whole)])] = [chance.randrange(256)]
        path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(samples.answers(name, load(path), inputs), expected)
        except ModelFileError as error:
            assert str(path) in str(error)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
