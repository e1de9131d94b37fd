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
