"""The manual's code runs, and every public object is documented. Doctests run on their own."""

import importlib
import inspect
import pkgutil
import re
import textwrap
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import skdag

ROOT = Path(__file__).parent.parent
PYTHON_BLOCK = re.compile(r"^ *```python\n(?P<code>.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "doc").glob("*.md"))]


def public_objects():
    found = [module.name for module in pkgutil.iter_modules(skdag.__path__)]
    modules = [skdag] + [importlib.import_module(f"skdag.{n}") for n in found if n[0] != "_"]
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in modules
        for name in module.__all__
        if not inspect.ismodule(getattr(module, name))
    }


PUBLIC = public_objects()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text(encoding="utf-8")],
    ids=lambda page: page.name,
)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(PYTHON_BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    for block in blocks:
        # Blank lines in front make a traceback give the page's own line numbers.
        padding = "\n" * text.count("\n", 0, block.start("code"))
        exec(compile(padding + textwrap.dedent(block["code"]), page, "exec"), namespace)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_object_has_a_summary_and_an_example(name):
    docstring = NumpyDocString(inspect.cleandoc(PUBLIC[name].__doc__))
    assert docstring["Summary"]
    assert any(line.startswith(">>>") for line in docstring["Examples"])


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_described(name):
    docstring = NumpyDocString(inspect.cleandoc(PUBLIC[name].__doc__))
    entries = docstring["Parameters"] + docstring["Attributes"]  # the fields of a record
    described = {word.strip(" *") for entry in entries for word in entry.name.split(",")}
    assert set(inspect.signature(PUBLIC[name]).parameters) <= described


def test_the_reference_lists_exactly_the_public_objects():
    text = (ROOT / "doc" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^ +~(skdag\.\S+)$", text, re.MULTILINE)) == set(PUBLIC)
