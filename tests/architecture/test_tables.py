"""Each table has one owning package, and no SQL crosses that border."""

import ast
import re

import pytest

from tests.architecture.sources import ROOT, modules, package_of, strings_in
from toldonce.store.tables import MEMORY_TABLES, SESSION_TABLES

NAMES_A_TABLE = re.compile(r'(?:\b(?:FROM|JOIN|INTO|UPDATE(?: OR \w+)?|TABLE)\s+|\bFROM \w+(?: \w+)?, )"?(\w+)')
IS_SQL = re.compile(
    r"\b(?:SELECT|INSERT|DELETE FROM|UPDATE \w+ SET|PRAGMA|ORDER BY|IS (?:NOT )?NULL)\b|\w [=<>]=? \?|\bIN \("
)
SURFACES = {"api", "cli", "daemon", "web", "mcp_stdio", "hook", "memory", "adapters", "experiments"}
# These read or keep a database of their own, whose tables may be named like ours.
OTHER_DATABASES = ("team/", "clients/transcripts/opencode.py")


def tables_in(schema):
    scripts = "".join(path.read_text(encoding="utf-8") for path in sorted((ROOT / schema).rglob("*.sql")))
    return set(re.findall(r"CREATE (?:VIRTUAL )?TABLE (\w+)", scripts)) - set(re.findall(r"DROP TABLE (\w+)", scripts))


OWNERS = {name: table.owner for name, table in (MEMORY_TABLES | SESSION_TABLES).items()}
for package in ("search", "backup"):
    OWNERS |= dict.fromkeys(tables_in(f"{package}/schema"), package)


def our_strings():
    for path, tree in modules().items():
        if not path.as_posix().startswith(OTHER_DATABASES):
            yield from ((path, line, text) for line, text in strings_in(tree))


@pytest.mark.parametrize(("schema", "listed"), [("memory", MEMORY_TABLES), ("sessions", SESSION_TABLES)])
def test_every_table_has_an_owner(schema, listed):
    assert tables_in(f"store/schema/{schema}") == set(listed)


def test_only_its_owner_names_a_table():
    named = [(path, line, table) for path, line, text in our_strings() for table in NAMES_A_TABLE.findall(text)]
    assert {table for _, _, table in named} >= set(OWNERS)
    foreign = [
        f"{path}:{line} {table}"
        for path, line, table in named
        if OWNERS.get(table, package_of(path)) != package_of(path)
    ]
    assert foreign == []


def test_only_a_package_that_owns_a_table_holds_sql():
    holders = [(path, line) for path, line, text in our_strings() if IS_SQL.search(text)]
    assert [f"{path}:{line}" for path, line in holders if package_of(path) not in OWNERS.values()] == []


def test_no_fragment_of_sql_is_handed_to_another_package():
    """A function that splices its argument into SQL calls that parameter `condition`."""
    splicing = {}
    for path, tree in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and "condition" in [each.arg for each in node.args.args]:
                splicing.setdefault(node.name, set()).add(package_of(path))
    assert "store" in set().union(*splicing.values())
    calls = [
        f"{path}:{node.lineno}"
        for path, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and node.args
        and not isinstance(node.args[0], ast.Compare)
        and package_of(path) not in splicing.get(ast.unparse(node.func).rpartition(".")[2], {package_of(path)})
        and not ast.unparse(node.func).startswith("np.")
    ]
    assert calls == []


def test_no_surface_touches_a_database():
    uses = [
        f"{path}:{node.lineno}"
        for path, tree in modules().items()
        for node in ast.walk(tree)
        if package_of(path) in SURFACES and isinstance(node, ast.Attribute) and node.attr == "db"
    ]
    assert uses == []
