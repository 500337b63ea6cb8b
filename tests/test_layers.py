"""Imports point one way."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "kernspace"
LAYERS = ["extras", "core", "io", "estimators", "tracking", "river", "plot", "cli"]
NOT_IN_CORE = {"sklearn", "polars", "pandas", "matplotlib", "typer", "rich", "zipfile"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_below(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :]
    paths = [*SOURCE.glob(f"{layer}.py"), *SOURCE.glob(f"{layer}/**/*.py")]
    assert paths
    for path in paths:
        for package, *rest in imported(path):
            assert not (package == "kernspace" and rest and rest[0] in above), path
            assert not (layer == "core" and package in NOT_IN_CORE), path


def test_every_module_has_a_layer():
    names = {path.stem for path in SOURCE.iterdir() if not path.name.startswith(("__", "py."))}
    assert names == set(LAYERS)
