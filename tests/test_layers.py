"""Imports point one way, and jobs know nothing of each other's insides."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "kernspace"

SHARED = ["exceptions", "extras", "core", "persistence", "rows", "base"]
SOLVERS = ["batch", "streaming", "hebbian"]
JOBS = ["monitoring", "supervised", "som", "denoising", "tracking"]
FILES = ["tables", "media"]
INTERFACES = ["plot", "river", "cli"]


def in_order(packages, below):
    return {name: [*below, *packages[:at]] for at, name in enumerate(packages)}


MAY_IMPORT = {
    **in_order(SHARED + SOLVERS, []),
    **in_order(FILES, SHARED[:-1]),
    **dict.fromkeys(JOBS, SHARED + SOLVERS),
    **in_order(INTERFACES, SHARED + SOLVERS + JOBS + FILES),
}
HEAVY = {"sklearn", "polars", "pandas", "matplotlib", "typer", "rich"}


def modules_of(package):
    return [*SOURCE.glob(f"{package}.py"), *SOURCE.glob(f"{package}/**/*.py")]


def nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imported(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_package_has_a_rule():
    names = {path.stem for path in SOURCE.iterdir() if not path.name.startswith(("__", "py."))}
    assert names == set(MAY_IMPORT)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_what_it_may(package):
    forbidden = set(MAY_IMPORT) - {package, *MAY_IMPORT[package]}
    for path in modules_of(package):
        used = {name[1] for name in imported(path) if name[0] == "kernspace" and name[1:]}
        assert not used & forbidden, path


@pytest.mark.parametrize("package", ["core", "persistence"])
def test_the_lowest_packages_import_no_heavy_library(package):
    for path in modules_of(package):
        assert not {name[0] for name in imported(path)} & HEAVY, path


def test_no_two_classes_share_a_name():
    classes = [
        x for path in SOURCE.rglob("*.py") for x in nodes(path) if isinstance(x, ast.ClassDef)
    ]
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_solvers_work_without_scikit_learn():
    solvers = ["batch.parameters", "batch.schema", "streaming.schema", "hebbian.schema"]
    imports = "".join(f"import kernspace.{name};" for name in solvers)
    code = f"{imports} import sys; print(*sys.modules)"
    assert not HEAVY & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
