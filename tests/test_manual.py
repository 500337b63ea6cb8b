"""The manual's examples run as they are written, and every public name is fully documented."""

import doctest
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import kernspace
from kernspace import plot, river

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page.name: BLOCK.findall(page.read_text(encoding="utf-8")) for page in PAGES}

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (kernspace, plot, river)
    for name in module.__all__
}


def public_callables():
    """Each public class and function, and each public method that kernspace defines, once."""
    found = list(PUBLIC.values())
    for owner in filter(inspect.isclass, PUBLIC.values()):
        for name, member in inspect.getmembers(owner, inspect.isroutine):
            if not name.startswith("_"):
                found.append(inspect.unwrap(getattr(member, "__func__", member)))
    ours = (x for x in found if (getattr(x, "__module__", "") or "").startswith("kernspace."))
    return list(dict.fromkeys(ours))


def documented_parameters(public):
    """What follows the colon of each entry under "Parameters", by the parameter's name."""
    docstring = inspect.getdoc(public) + "\n"
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", docstring, re.S | re.M)
    entries = re.findall(r"^(\S.*?)(?: : (.*))?$", section[1] if section else "", re.M)
    return {name.lstrip("*"): kind for names, kind in entries for name in names.split(", ")}


@pytest.mark.parametrize("page", [name for name, blocks in EXAMPLES.items() if blocks])
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code in EXAMPLES[page]:
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        else:
            result = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert result.returncode == 0, f"{code}\n{result.stderr}"
    pyplot.close("all")


@pytest.mark.parametrize("name", kernspace.__all__)
def test_a_public_name_is_in_the_reference(name):
    assert f"kernspace.{name}\n" in (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_holds(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = PUBLIC[name]
    namespace = {public.__name__: public}
    test = doctest.DocTestParser().get_doctest(public.__doc__, namespace, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    pyplot.close("all")
    assert attempted and not failed
    assert any(public.__name__ in example.source for example in test.examples)


@pytest.mark.parametrize("public", public_callables(), ids=lambda public: public.__qualname__)
def test_the_documented_parameters_are_those_of_the_signature(public):
    parameters = dict(inspect.signature(public).parameters)
    for implicit in ("self", "cls"):
        parameters.pop(implicit, None)
    documented = documented_parameters(public)
    assert documented.keys() == parameters.keys()
    for name, parameter in parameters.items():
        assert documented[name], f"{name} has no type"
        is_ignored = documented[name] == "None"
        if parameter.default is not parameter.empty and not is_ignored:
            assert "default" in documented[name], f"{name} does not show its default"
