"""The examples in the manual and in docstrings run as they are written."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import kernspace

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page.name: BLOCK.findall(page.read_text(encoding="utf-8")) for page in PAGES}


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
def test_a_public_name_is_documented_and_its_example_holds(name):
    public = getattr(kernspace, name)
    assert public.__doc__
    assert f"kernspace.{name}\n" in (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    test = doctest.DocTestParser().get_doctest(public.__doc__, {name: public}, name, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0
