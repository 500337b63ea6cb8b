import os
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pytest

from kernspace import cli

matplotlib.use("Agg")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that docs/benchmarks.md describes."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("KERNSPACE_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set KERNSPACE_DATA to their folder")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        capfd.readouterr()
        return Outcome(cli.run([str(argument) for argument in arguments]), *capfd.readouterr())

    return run_command
