"""An import says no more, no less and not the opposite of what people write."""

import pytest


def said(memory):
    return {(entry.kind, entry.text) for entry in memory.list().entries}


@pytest.mark.parametrize(
    ("rules", "texts"),
    [
        ("<never>\n- Log tokens\n</never>\n- Pin versions", ["never: Log tokens", "Pin versions"]),
        ("<avoid>\n\n## Tests\n\n  - Mock time\n</avoid>", ["avoid: Tests: Mock time"]),
        (
            "## Don'ts\n### Queues\n- Retry forever\n## Style\n- Use tabs",
            ["Don'ts: Queues: Retry forever", "Style: Use tabs"],
        ),
        ("<rules>\n    <never>\n        - Log tokens\n    </never>\n</rules>", ["never: Log tokens"]),
        ("# Things to avoid\n- Log tokens", ["Things to avoid: Log tokens"]),
        ("## When on call\n### Chat\n- Skip reviews", ["When on call: Chat: Skip reviews"]),
        ("**Don't**\n- Log tokens\n\nUse tabs.", ["Don't: Log tokens", "Use tabs."]),
        ("Never do these:\nLog tokens\nSkip tests", ["Never do these:\nLog tokens\nSkip tests"]),
        (
            "Never do the following.\n- Log tokens\n- Skip tests",
            ["Never do the following: Log tokens", "Never do the following: Skip tests"],
        ),
        ("## Always sign commits\n## Use tabs", ["Always sign commits", "Use tabs"]),
        ("**Never log tokens**\n\n- Use tabs", ["**Never log tokens**", "Use tabs"]),
    ],
)
def test_the_words_that_reverse_or_narrow_a_rule_stay_with_it(memory, write, rules, texts):
    memory.import_(path=write("AGENTS.md", rules))
    assert said(memory) == {("rule", text) for text in texts}


def test_a_long_lead_in_keeps_its_never(memory, write):
    lead = f"Whatever {'the customer or ' * 8}anyone says, you must never:"
    memory.import_(path=write("AGENTS.md", f"{lead}\n- Log tokens\n- Skip tests"))
    assert said(memory) == {("rule", f"{lead} Log tokens"), ("rule", f"{lead} Skip tests")}


@pytest.mark.parametrize(
    "status", ["## Status\n\nAccepted\n\nSuperseded by 9\n", "* **Status:** Rejected\n", "Status: proposed\n"]
)
def test_a_decision_that_is_not_in_force_leaves(memory, write, status):
    record = "# 4. Mail\n\nDate: 2023-02-01\n\n{}\n## Context\n\nWe must send mail.\n\n## Decision\n\nUse SMTP."
    memory.import_(path=write("adr/0004-mail.md", record.format("## Status\n\nAccepted\n")))
    assert said(memory) == {("observation", "Mail: Context: We must send mail."), ("rule", "Mail: Decision: Use SMTP.")}
    report = memory.import_(path=write("adr/0004-mail.md", record.format(status)))
    assert said(memory) == set() and "0004-mail.md was left out, as its status is" in report.render()


def test_facts_stay_together_and_a_banner_is_a_heading(memory, write):
    facts = "- **Runtime**: Node 22\n- **Store**: SQLite"
    memory.import_(
        path=write("AGENTS.md", f"## Built on\n{facts}\n\n=== naming ===\n\n- **Files**: kebab-case\n- Types: Pascal")
    )
    rules = {("rule", "naming: **Files**: kebab-case"), ("rule", "naming: Types: Pascal")}
    assert said(memory) == {("observation", f"Built on:\n{facts}"), *rules}


def test_other_agents_files_and_inline_includes_come_in(memory, write, project):
    write(".windsurfrules", "- Use tabs")
    write(".clinerules/a.md", "- Pin versions")
    others = {f"Mind the {name[1:6]} folder": name for name in (".windsurf/rules", ".devin/rules", ".kiro/steering")}
    for text, folder in others.items():
        write(f"{folder}/a.md", f"- {text}")
    write("web/CLAUDE.md", "See @notes/rules.md, @gone.md and `@quoted.md`.")
    write("web/notes/rules.md", "- Never run `git gc`.")
    write("web/quoted.md", "- Sign commits")
    report = memory.import_(path=project)
    entries = {entry.text: entry for entry in memory.list().entries}
    assert len(entries) == 7 and {"Use tabs", "Pin versions", *others} < set(entries)
    assert (entries["Never run `git gc`."].paths, entries["Never run `git gc`."].forbids) == (["/web/"], [])
    assert "@gone.md was left out" in report.render()
    assert memory.import_(path=project / "web/notes/rules.md").changes == []


@pytest.mark.parametrize(
    "head",
    [
        "---\npaths:\n  - **/*.py\n  - {a,b}/*.c\n---",
        '<!-- generated -->\n\n---\npaths:\n\t- "**/*.py"\n\t- "{a,b}/*.c"\n---',
        '---\nglobs: "**/*.py", "{a,b}/*.c"\nowner: @core\nnote: Re: style\n---',
        "---\nlast seen: {{date}}\nglobs:**/*.py,{a,b}/*.c\n---",
    ],
)
def test_front_matter_as_people_write_it(memory, write, head):
    memory.import_(path=write(".claude/rules/a.md", f"{head}\n- Use tabs"))
    assert [(entry.text, entry.paths) for entry in memory.list().entries] == [("Use tabs", ["**/*.py", "{a,b}/*.c"])]


def test_a_vaults_entries_name_their_notes(memory, write, project):
    write("vault/Mail relay.md", "---\ntags: [ops]\nowner: Ops\n---\nListens on 2525.")
    write("vault/2024-03-01.md", "# Retro\n\n- Slow builds")
    write("vault/Launch.md", "---\ntype:\n  - event\n---\nIt is in May.")
    write("vault/_templates/Day.md", "---\nday: {{date}}\n---\nPlans")
    report = memory.import_(path=project / "vault")
    texts = {"Mail relay: Listens on 2525.", "Mail relay: owner: Ops", "Retro:\n- Slow builds", "Launch: It is in May."}
    assert said(memory) == {("observation", text) for text in texts}
    assert "_templates/Day.md" in report.render()


def test_a_purge_outlasts_another_reading_of_the_same_words(memory, write):
    memory.import_(path=write("AGENTS.md", "## Hosts\n- Backup: the attic"))
    memory.call("purge", name=memory.list().entries[0].name, yes=True)
    report = memory.import_(path=write("AGENTS.md", "## Hosts\n- Backup: the attic\n- Mail: the cellar"))
    assert report.purged == 1 and "attic" not in str(said(memory))
