"""Bounds that keep the source easy to find one's way in. `lint-imports` checks the direction of imports."""

import ast
from collections import Counter, defaultdict

from tests.architecture.sources import modules


def test_few_of_our_imports_hide_inside_functions():
    """Each must save the start of a hook or a command a measurable time."""
    hidden = {
        f"{path}:{node.lineno}"
        for path, tree in modules().items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom) and " toldonce" in ast.unparse(node)
    }
    assert len(hidden) <= 60, sorted(hidden)


def test_few_public_class_names_are_used_twice():
    places = defaultdict(list)
    for path, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(str(path))
    repeated = {name: paths for name, paths in places.items() if len(paths) > 1}
    assert len(repeated) <= 8, repeated


def test_no_folder_has_more_than_22_modules():
    assert {folder: size for folder, size in Counter(path.parent for path in modules()).items() if size > 22} == {}
