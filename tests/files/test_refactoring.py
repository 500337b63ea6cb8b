"""Files do not depend on the names of classes, nor on which parameters a release has."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from files import samples
from numpy.testing import assert_allclose

import kernspace

SOURCE = Path(kernspace.__file__).parent
NAMES = ["KernelPCA", "StreamingKernelPCA", "KernelFDA"]
ANSWER = """
import sys, numpy as np, kernspace
from kernspace.core.subspace import SubspaceRenamed
models = [kernspace.load(path) for path in sys.argv[1:]]
assert [model.get_params().get("novelty") for model in models] == [7, None, None] * 2
assert all(map(repr, models))
np.save("answers.npy", np.hstack([model.transform(np.eye(3)) for model in models]))
"""


def rename_private_classes(package):
    texts = {path: path.read_text(encoding="utf-8") for path in package.rglob("*.py")}
    classes = {name for text in texts.values() for name in re.findall(r"^class (\w+)", text, re.M)}
    private = classes - set(kernspace.__all__)
    pattern = re.compile(rf"\b({'|'.join(private)})\b(?!\": _)")  # but for the keys of format 1
    for path, text in texts.items():
        path.write_text(pattern.sub(r"\1Renamed", text), encoding="utf-8")


def add_a_parameter(package):
    path = package / "batch" / "parameters.py"
    text = path.read_text(encoding="utf-8")
    path.write_text(text.replace("    n_jobs:", "    novelty: int = 7\n    n_jobs:", 1), "utf-8")


def test_renaming_classes_and_adding_a_parameter_leave_files_whole(tmp_path):
    old = [samples.RELEASED / "1" / "states" / f"{name}.ks" for name in NAMES]
    new = [tmp_path / path.name for path in old]
    for source, target in zip(old, new, strict=True):
        kernspace.load(source).save(target)
    package = shutil.copytree(SOURCE, tmp_path / "kernspace", ignore=lambda *_: ["__pycache__"])
    rename_private_classes(package)
    add_a_parameter(package)

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.check_call([sys.executable, "-c", ANSWER, *old, *new], cwd=tmp_path, env=environment)
    expected = [kernspace.load(path).transform(np.eye(3)) for path in old + new]
    assert_allclose(np.load(tmp_path / "answers.npy"), np.hstack(expected), atol=1e-12)
