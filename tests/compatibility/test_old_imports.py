"""The rules files that 0.1.0 imported are followed from now on, and its other imports are not."""

import json

import apsw
import pytest

from tests.compatibility.migrations import PACKAGE


@pytest.mark.parametrize(
    ("file", "project", "origin", "is_followed"),
    [
        ("AGENTS.md", "shop", None, True),
        ("web/CLAUDE.local.md", "shop", None, True),
        (".cursor/rules/style.mdc", "shop", None, True),
        ("notes/ideas.md", "shop", None, False),
        ("export.zip/AGENTS.md", "shop", None, False),
        ("AGENTS.md", "shop", "a teammate", False),
        ("AGENTS.md", "global", None, False),
    ],
)
def test_which_old_imports_are_followed(file, project, origin, is_followed):
    schema, db = PACKAGE / "store/schema/memory", apsw.Connection(":memory:")
    db.execute((schema / "0001/1_entries.sql").read_text(encoding="utf-8"))
    db.execute(
        "INSERT INTO entries (id, project, name, kind, status, pinned, head, author, created, updated, layer, "
        "accepted, sequence) VALUES ('e', ?, 'n', 'rule', 'active', 0, 'v', 'person', '', '', 'hot', 1, 1)",
        (project,),
    )
    content = json.dumps({"source": {"file": file}})
    db.execute("INSERT INTO versions VALUES ('v', 'e', 1, '[]', 'person', ?, '', NULL, ?)", (origin, content))
    db.execute((schema / "0002/8_followed.sql").read_text(encoding="utf-8"))
    assert list(db.execute("SELECT project, path FROM followed")) == [(project, file)] * is_followed
