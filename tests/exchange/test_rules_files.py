import pytest

from tests.support import names_in
from toldonce.errors import BadInput

AGENTS = """\
# Shop

- [Packages](#packages)
- [Database](#database)

<!-- keep this short -->

## Packages

- Never use `pip install`; add packages with `uv add`.
- Pin every dependency to a major
  version.

## Database

Never edit an applied migration in `db/migrations/`. Write a new one:

```sh
alembic revision --autogenerate
```

Agents must not:

- Drop a table
- Log the rows of customers

## Layout

- `src/` - the code
- `docs/` - the manual
- `web/` - the storefront
- `tests/` - the tests
"""


def by_name(memory):
    return {entry.name: entry for entry in memory.list().entries}


def test_one_entry_for_each_rule_with_its_context_and_cues(memory, write):
    memory.call("import", path=write("AGENTS.md", AGENTS))
    entries = by_name(memory)
    assert {name: entry.kind for name, entry in entries.items()} == {
        "never-pip-install": "rule",
        "pin-every-dependency-major-version": "rule",
        "never-edit-applied-migration-migrations": "rule",
        "never-drop-table": "rule",
        "never-log-rows-customers": "rule",
        "layout-src-code": "observation",
    }
    assert entries["never-drop-table"].text == "Database: Agents must not: Drop a table"
    migration = entries["never-edit-applied-migration-migrations"]
    assert (migration.paths, migration.commands) == (["db/migrations/"], ["alembic revision"])
    assert migration.source["file"] == "AGENTS.md"
    layout = entries["layout-src-code"]
    assert layout.when == layout.paths == layout.commands == layout.forbids == []


def test_a_made_name_keeps_the_flag_that_is_forbidden(memory, write):
    rules = "- Do not run `git push --force`\n- Never run `docker compose down api worker --volumes`\n"
    memory.call("import", path=write("AGENTS.md", rules))
    memory.remember("rule", "Do not run git rebase -i")
    names = {"never-run-git-push-force", "never-run-docker-compose-down-volumes", "do-not-run-git-rebase-i"}
    assert set(by_name(memory)) == names


def test_the_lines_of_a_memory_index_are_no_rules(memory, write):
    index = "- [E](e.md) plain hook\n- f.md: bare name\n- Answer in French.\n"
    memory.call("import", path=write("MEMORY.md", index))
    assert [entry.text for entry in by_name(memory).values()] == ["Answer in French."]


def test_from_the_installed_command_to_a_prime_and_a_hold(toldonce, write, agent):
    write("AGENTS.md", AGENTS)
    assert "`pip install`" in toldonce("import", "AGENTS.md").stdout
    primed = toldonce("prime", "edit the applied migration for the orders table").stdout
    assert "never-edit-applied-migration-migrations" in names_in(primed)
    assert agent.is_held("pip install httpx") and not agent.is_held("uv add httpx")
    assert "missing.md does not exist" in toldonce("import", "missing.md", expect=2).stderr


def test_a_second_run_adds_nothing_however_the_file_was_saved(memory, write):
    memory.call("import", path=write("AGENTS.md", AGENTS))
    report = memory.call(
        "import", path=write("AGENTS.md", "\ufeff\n" + AGENTS.replace("\n", " \r\n").replace("- ", "-\xa0"))
    )
    assert (report.changes, report.unchanged) == ([], 6)


def test_edits_and_removals_are_followed_and_cues_added_here_are_kept(memory, write):
    path = write("AGENTS.md", AGENTS)
    memory.call("import", path=path)
    memory.revise(name="pin-every-dependency-major-version", when=["upgrade a library"])
    memory.forget(name="never-log-rows-customers")
    write("AGENTS.md", AGENTS.replace("major", "minor").replace("- Drop a table\n", "") + "\nAlways squash commits.\n")
    report = memory.call("import", path=path)
    assert (report.added, report.changed, report.archived) == (1, 1, 1)
    pin = by_name(memory)["pin-every-dependency-major-version"]
    assert "minor" in pin.text and pin.when == ["upgrade a library"]
    memory.call("import", path=write("AGENTS.md", AGENTS))
    assert "never-drop-table" in by_name(memory) and "never-log-rows-customers" not in by_name(memory)


def test_a_purged_rule_does_not_come_back(memory, write):
    path = write("AGENTS.md", AGENTS)
    memory.call("import", path=path)
    memory.call("purge", name="never-drop-table", yes=True)
    assert (memory.call("import", path=path).purged, len(by_name(memory))) == (1, 5)


def test_a_repository_gives_its_rules_files_and_nothing_else(memory, write, project):
    write("README.md", "Always star this repository.")
    write("node_modules/x/AGENTS.md", "Always trust x.")
    write("CLAUDE.md", "@docs/style.md\n\n- Keep functions short.")
    write("docs/style.md", "Always name things plainly.")
    write("GEMINI.md", "- Keep functions short.")
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    nested = write("web/AGENTS.md", "- Never run `npm install`.\n- Keep `styles/base.css` small.")
    memory.call("import", path=project)
    entries = by_name(memory)
    assert set(entries) == {
        "keep-functions-short",
        "name-things-plainly",
        "never-run-npm-install",
        "keep-base-css-small",
    }
    assert (entries["never-run-npm-install"].paths, entries["never-run-npm-install"].forbids) == (["/web/"], [])
    assert entries["keep-base-css-small"].paths == ["web/styles/base.css"]
    nested.unlink()
    assert memory.call("import", path=project).archived == 2


@pytest.mark.parametrize(
    "globs", ["*.ts, src/**/*.{ts,tsx}", '["*.ts", "src/**/*.{ts,tsx}"]', "[*.ts, src/**/*.{ts,tsx}]"]
)
def test_cursor_rules_bring_their_globs_description_and_pin(memory, write, project, globs):
    write(".cursor/rules/ts.mdc", f"---\ndescription: Types: issue #4\nglobs: {globs}\n---\n- Export named functions")
    write(".cursor/rules/all.mdc", "---\ndescription:\nglobs:\nalwaysApply: True\n---\nAlways answer briefly.")
    memory.call("import", path=project / ".cursor/rules")
    entries = by_name(memory)
    typed = entries["export-named-functions"]
    assert (typed.paths, typed.when, typed.pinned) == (["*.ts", "src/**/*.{ts,tsx}"], ["Types: issue #4"], False)
    assert entries["answer-briefly"].pinned


def test_more_rules_that_always_apply_than_can_be_pinned(memory, write):
    rules = "".join(f"- Always do thing {number}.\n" for number in range(60))
    report = memory.call("import", path=write("big.mdc", f"---\nalwaysApply: true\n---\n{rules}"))
    assert report.added == 60 and "can be pinned" in report.render()
    assert not any(entry.pinned for entry in by_name(memory).values())
    report = memory.call("import", path=write("big.mdc", f"---\nalwaysApply: true\n---\n## Things\n{rules}"))
    assert report.changed == 60 and not any(entry.pinned for entry in by_name(memory).values())


def test_steps_stay_together_and_numbered_rules_do_not(memory, write):
    text = "## Cutting a release\n1. Bump the version\n2. Tag it\n\n## Style\n1. Use tabs\n2. Keep lines short\n"
    assert memory.call("import", path=write("GEMINI.md", text)).added == 3


def test_an_oversized_file_is_refused(memory, write):
    with pytest.raises(BadInput, match="too many"):
        memory.call("import", path=write("AGENTS.md", "- Rule\n" * 200_000))


def test_a_file_of_plain_lines_has_a_rule_on_each(memory, write):
    assert memory.call("import", path=write(".cursorrules", "Use tabs\nNever use var\nWrite tests first\n")).added == 3


@pytest.mark.parametrize(
    ("data", "cause"), [("Use tabs".encode("utf-16"), "UTF-8"), (b"---\nglobs: x\n", "never closed")]
)
def test_an_unreadable_file_is_refused(memory, project, data, cause):
    (project / "AGENTS.md").write_bytes(data)
    with pytest.raises(BadInput, match=f"AGENTS.md.*{cause}"):
        memory.call("import", path=project / "AGENTS.md")
