"""Imports run one way, as the architecture page says."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "skdag"
ROWS = re.findall(r"^\| .*? \| (`.*?) \|", (ROOT / "doc/architecture.md").read_text(), re.MULTILINE)
DEPTHS = {name: depth for depth, row in enumerate(ROWS) for name in re.findall(r"`(\w+)`", row)}
PARTS = sorted({path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")})


@pytest.mark.parametrize("part", [part for part in PARTS if part != "__init__.py"])
def test_a_part_imports_nothing_above_it(part):
    own = DEPTHS[part.removesuffix(".py")]
    for path in [PACKAGE / part] if part.endswith(".py") else (PACKAGE / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("skdag."):
                assert DEPTHS[node.module.split(".")[1]] >= own, f"{path.name}: {node.module}"
