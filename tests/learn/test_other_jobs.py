"""Cues and checks for imported rules, and the review of duplicates and contradictions."""

import pytest

FROZEN = "Files below legacy are frozen until the audit is over."
CHECK = {"never_edit": ["legacy/"]}


@pytest.fixture
def imported(past, project):
    (project / "AGENTS.md").write_text(f"- Never touch old code. {FROZEN}\n- Always quote prices in cents.\n")
    past.memory.import_(project / "AGENTS.md")
    return next(entry for entry in past.memory.list().entries if FROZEN in entry.text)


def test_an_imported_rule_gets_cues_and_checks_that_outlast_its_files_next_reading(past, project, imported, agent):
    job = past.job()
    assert FROZEN in job.prompt and job.client is None
    given = {"name": imported.name, "text": "Other words.", "when": ["tidy up"], "checks": [CHECK], "pinned": True}
    assert "no rule of this job" in past.answer(given, {"name": "unknown"}).left_out[0].reason
    assert past.job().job is None
    rules = project / "AGENTS.md"
    rules.write_text(rules.read_text().replace("is over", "is done") + "- Always sort imports.\n")
    agent.start()
    entry = past.entry(imported.name)
    assert entry.text.endswith("is done.") and (entry.when, entry.checks, entry.pinned) == (["tidy up"], [CHECK], False)
    assert "sort imports" in past.job().prompt and "cents" not in past.job().prompt


def test_without_yes_they_wait_and_never_overwrite_a_later_edit(past, imported):
    past.answer({"name": imported.name, "when": ["tidy up"], "checks": [CHECK]}, yes=False)
    (proposal,) = past.proposals()
    assert proposal.learned.changes["checks"] == [CHECK] and not past.entry(imported.name).checks
    past.memory.revise(imported.name, when=["my own cue"])
    assert not past.proposals()


def pair(past, older, newer):
    past.memory.remember("rule", older, name="older")
    past.memory.remember("rule", newer, name="newer")
    past.memory.remember("rule", "Invoices are sent by post.", name="apart")


@pytest.mark.parametrize("settings", ["", '[search]\nmodel = "none"\n'])
@pytest.mark.parametrize(("relation", "kind"), [("conflict", "contradiction"), ("same", "duplicate")])
def test_a_close_pair_is_asked_about_once_and_only_the_person_decides(home, past, settings, relation, kind):
    (home / "config.toml").write_text(settings)
    pair(past, "Store timestamps in UTC in the database.", "Store timestamps in local time in the database.")
    assert '# Pairs\n["older","newer"]\n\n' in past.job().prompt
    said = {"name": "newer", "other": "older", "relation": relation, "reason": "So it is."}
    result = past.answer(said, said | {"other": "apart"})
    (proposal,) = past.proposals()
    assert (proposal.kind, proposal.evidence[0]) == (kind, "A model says: So it is.")
    assert "no pair of this job" in result.left_out[0].reason and past.job().job is None


def test_a_model_merges_no_different_values(past):
    pair(past, "Staging runs on port 4000.", "The staging server listens on port 4100.")
    assert "another value" in past.answer({"name": "older", "other": "newer", "relation": "same"}).left_out[0].reason


def test_a_paused_projects_entries_are_not_sent(past, imported):
    pair(past, "Store times in UTC.", "Store times in local time.")
    past.memory.pause()
    assert past.job().job is None
