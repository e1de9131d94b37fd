"""Review and grounding keep an entry's checks."""

from tests.support import git

OLD, STASH = {"never_edit": ["db/old/"]}, {"never_run": ["git stash"]}


def test_merging_duplicates_keeps_the_checks_of_both_and_other_branches_are_no_duplicate(memory):
    text = "Never edit an old migration."
    memory.remember("rule", text, name="first", checks=[OLD], until="2999-01-01")
    memory.remember("rule", text, name="second", checks=[STASH])
    memory.remember("rule", text, name="third", checks=[OLD], branches=["main"])
    memory.sleep()
    (proposal,) = memory.review().proposals
    memory.accept_proposal(proposal.number)
    kept = next(entry for entry in memory.list().entries if entry.name != "third")
    assert (sorted(map(str, kept.checks)), kept.until) == ([str(OLD), str(STASH)], None)


def test_a_block_follows_a_moved_folder(memory, project):
    (project / "db/old").mkdir(parents=True)
    (project / "db/old/1.sql").write_text("CREATE TABLE orders (id INTEGER);\n")
    git(project, "add", "--all")
    git(project, "commit", "-qm", "Add a migration")
    memory.remember("rule", "Never edit `db/old/`.", name="old", paths=["db/old/"], checks=[OLD], enforce="block")
    git(project, "mv", "db/old", "db/applied")
    git(project, "commit", "-qm", "Move the migrations")
    memory.sleep()
    assert memory.read("old").entry.checks == [{"never_edit": ["db/old/", "db/applied/"]}]


def test_a_contradiction_is_found_whatever_is_enforced_and_names_the_checks_that_would_end(memory):
    memory.remember("rule", "Use port 8080.", name="older", checks=[STASH], enforce="ask")
    memory.remember("rule", "Use port 8081.", name="newer", checks=[OLD])
    memory.sleep()
    (proposal,) = memory.review().proposals
    assert "The checks of [older] end with it: never run `git stash`." in proposal.evidence


def test_a_merge_lapses_once_the_two_enforce_their_checks_otherwise(memory):
    for name, check in (("first", OLD), ("second", STASH)):
        memory.remember("rule", "Never edit an old migration.", name=name, checks=[check])
    memory.sleep()
    (proposal,) = memory.review().proposals
    assert "also gains its checks" in proposal.render()
    memory.revise(proposal.entry.name, enforce="ask")
    assert memory.review().proposals == []


def test_an_entry_that_has_gained_a_check_is_no_longer_left_to_the_repository(memory, project):
    text = "Prices are stored as integer cents in the orders table."
    (project / "README.md").write_text(f"{text}\n")
    git(project, "add", "--all")
    git(project, "commit", "-qm", "Add a README")
    memory.remember("rule", text, name="cents")
    memory.sleep()
    assert [proposal.kind for proposal in memory.review().proposals] == ["in_repository"]
    memory.revise("cents", checks=[OLD])
    assert memory.review().proposals == []
