"""A model saved by any release opens whole."""

import subprocess
import sys

import numpy as np
import pytest
from files.samples import RELEASED, answers

import kernspace
from kernspace.io.model_file import FORMAT_VERSION

SAMPLES = sorted(RELEASED.glob("*/*.ks"))


def test_every_kind_of_model_has_a_sample_of_the_current_format():
    kinds = {name for name in kernspace.__all__ if hasattr(getattr(kernspace, name), "save")}
    assert kinds <= {path.stem for path in (RELEASED / str(FORMAT_VERSION)).glob("*.ks")}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_sample_answers_and_learns_as_it_did(path):
    with np.load(path.with_name("expected.npz")) as expected:
        actual = answers(kernspace.load(path), expected)
        np.testing.assert_allclose(actual, expected[path.stem], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_sample_opens_in_a_process_that_has_imported_nothing_else(path):
    command = [sys.executable, "-m", "kernspace", "info", path]
    assert path.stem.partition("-")[0] in subprocess.check_output(command, text=True)
