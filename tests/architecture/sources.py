"""The product's source files, parsed."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2] / "src" / "toldonce"


@cache
def modules():
    """Return each module's syntax tree by its path under the package."""
    return {path.relative_to(ROOT): ast.parse(path.read_text(encoding="utf-8")) for path in sorted(ROOT.rglob("*.py"))}


def package_of(path):
    return path.parts[0].removesuffix(".py")


def strings_in(tree):
    """Yield the line and text of each string that is no docstring, with the parts of an f-string apart."""
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings:
            yield node.lineno, node.value
