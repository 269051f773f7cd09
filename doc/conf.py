"""Sphinx settings. Build with ``sphinx-build -W doc doc/_build``; it needs no network."""

import re
from importlib.metadata import version as installed_version
from typing import Any

project = "skdag"
author = "the skdag developers"
copyright = author
release = installed_version("scikit-dag")

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
myst_heading_anchors = 3

autodoc_typehints = "none"  # the docstrings state the types
numpydoc_show_class_members = False

html_theme = "alabaster"
html_theme_options = {
    "description": "Causal graphs from mixed tables and eQTL data",
    "page_width": "1100px",
}


def _escape_shapes(*event: Any) -> None:
    """Keep reStructuredText from reading the name in ``of shape (n_features_in_,)`` as a link."""
    lines = event[-1]
    lines[:] = [
        re.sub(r"_(?=[,)])", r"\\_", line) if "of shape" in line else line for line in lines
    ]


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _escape_shapes)
