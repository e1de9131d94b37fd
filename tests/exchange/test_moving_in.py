import json

import pytest

from tests.support import names_in
from toldonce.errors import BadInput

FEEDBACK = """\
---
name: Real database
description: writing a test: anything that touches the database
type: feedback
---
Test against a real database, never a mock.

**Why:** a mock hid a broken migration.
**How to apply:** use the fixture in `tests/db.py`. See [[staging]].
"""
STAGING = (
    "---\nName: staging\ndescription: where staging runs\nmetadata:\n  type: Reference\n---\nStaging is on port 4000.\n"
)
BASIC_MEMORY = """\
---
title: Login Design
type: note
tags: auth, web
permalink: specs/login-design
---
# Login Design

How people sign in.

## Observations
- [decision] Sessions last a week #security (agreed in March)
- [ ] not an observation

## Relations
- depends_on [[specs/user-table]]
- relates_to [[Never Written]]
"""


def links_of(runtime):
    name = lambda entry_id: runtime.store.entries.get(entry_id).name  # noqa: E731
    return {(name(link.source), link.type, name(link.target)) for link in runtime.store.links.select(removed=True)}


def test_claude_codes_memory_folder(memory, write, project, runtime, agent):
    write("memory/feedback_db.md", FEEDBACK)
    write("memory/staging.md", STAGING)
    write("memory/MEMORY.md", "# Memory\n- [Real database](feedback_db.md) — no mocks\n- The user likes tea.\n")
    write("memory/toldonce-rules.md", FEEDBACK.replace("Real", "Mirrored"))
    assert memory.call("import", path=project / "memory").added == 3
    rule = memory.read(name="real-database").entry
    assert (rule.kind, rule.text) == ("rule", "Test against a real database, never a mock.")
    assert (rule.why, rule.paths) == ("a mock hid a broken migration.", ["tests/db.py"])
    assert rule.when == ["writing a test: anything that touches the database"]
    assert memory.read(name="staging").entry.tags == ["reference"]
    assert links_of(runtime) == {("real-database", "part_of", "staging")}
    assert "real-database" in names_in(agent.prompt("write a test that touches the database"))
    assert memory.call("import", path=project / "memory").changes == []


def test_a_note_is_the_same_however_it_was_saved(memory, write):
    memory.call("import", path=write("db.md", FEEDBACK))
    saved = "\ufeff\n" + FEEDBACK.replace("\n", "  \r\n").replace("type: feedback", "Type:\xa0Feedback")
    assert memory.call("import", path=write("db.md", saved)).changes == []


def test_a_rewritten_note_revises_its_entry(memory, write):
    memory.call("import", path=write("staging.md", STAGING))
    memory.call("import", path=write("staging.md", STAGING.replace("Staging is on port 4000.", "Gone for good.")))
    assert [(entry.text, entry.version) for entry in memory.list().entries] == [("Gone for good.", 2)]


def test_notes_of_one_name_are_all_kept(memory, write, project):
    for folder in "abc":
        write(f"notes/{folder}/x.md", f"---\nname: ../../x\ntype: learning\n---\nFact {folder}.")
    memory.call("import", path=project / "notes")
    assert {(entry.name, entry.kind) for entry in memory.list().entries} == {(n, "gotcha") for n in ("x", "x-2", "x-3")}


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("tags: [a, b\nweight: 1", "line 4: the front matter is not YAML"),
        ("weight: 0,8", "line 3: weight must be a number"),
        ("weight: 8", "line 3: weight cannot be 8"),
        ("pinned: perhaps", "line 3: pinned must be true or false"),
        ("type: project", "line 3: .*duplicate key"),
        ("happened: 01/02/2024", "ambiguous"),
        pytest.param("x: " + "[" * 5000, "nested", id="deep"),
    ],
)
def test_a_bad_note_is_named_by_file_and_line_and_nothing_lands(memory, write, project, header, cause):
    write("notes/a.md", FEEDBACK)
    write("notes/b.md", f"---\ntype: user\n{header}\n---\nText.")
    with pytest.raises(BadInput, match=f"b.md.*{cause}"):
        memory.call("import", path=project / "notes")
    assert memory.list().entries == []


def test_a_link_out_of_the_folder_is_not_followed(memory, write, project):
    write("notes/a.md", FEEDBACK)
    (project / "notes/b.md").symlink_to(write("private.md", STAGING))
    assert memory.call("import", path=project / "notes").added == 1


def test_basic_memory_notes(memory, write, project, runtime):
    write("vault/specs/Login Design.md", BASIC_MEMORY)
    write("vault/specs/users.md", "---\ntitle: User Table\npermalink: specs/user-table\n---\nOne row a person.")
    report = memory.call("import", path=project / "vault")
    fact = memory.read(name="sessions-last-week").entry
    assert (fact.kind, fact.text) == ("decision", "Login Design: Sessions last a week (agreed in March)")
    assert {"auth", "security"} <= set(fact.tags)
    assert "not an observation" in memory.read(name="login-design").entry.text
    assert links_of(runtime) == {
        ("sessions-last-week", "part_of", "login-design"),
        ("login-design", "grew_from", "user-table"),
    }
    assert "never-written" in report.render()


def test_the_mcp_memory_servers_graph(memory, write, runtime):
    records = [
        {"type": "relation", "from": "C++", "to": "C", "relationType": "extends"},
        {"type": "entity", "name": "C", "entityType": "language", "observations": ["Used for the driver"]},
        {"type": "entity", "name": "C++", "entityType": "language", "observations": []},
    ]
    path = write("memory.json", "\n".join(map(json.dumps, records)))
    assert memory.call("import", path=path).added == 3
    assert memory.recall(query="driver").hits[0].text == "C: Used for the driver"
    assert links_of(runtime) == {("c", "grew_from", "c-2"), ("used-driver", "part_of", "c-2")}
    assert memory.call("import", path=path).changes == []
    with pytest.raises(BadInput, match="line 4: name is required"):
        memory.call("import", path=write("memory.json", path.read_text() + '\n{"type": "entity"}'))
