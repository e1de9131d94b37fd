"""Steps that fall due at a commit or the finish, and a finish that does not nag."""

import pytest

from tests.support import git, locked

LINT = {"must_run": ["pnpm lint"], "in": ["*.ts"], "before": ["git commit", "finish"]}
TESTS = {"must_run": ["pytest"]}


def test_the_finish_is_continued_until_the_step_has_succeeded(rule, worker, outcomes):
    rule(TESTS)
    worker.write("a.py")
    worker.run("pytest", fails=True)
    assert "Run `pytest` first: it has not succeeded since a.py changed." in worker.finish()
    worker.run("uv run pytest -q")
    assert not worker.finish(again=True)
    assert (worker.shown, outcomes()) == ("", ["mended"])


@pytest.mark.parametrize(
    ("line", "is_held"),
    [
        ("git commit -m x", True),
        ("pnpm lint && git commit -m x", False),
        ("git commit -m x && pnpm lint", True),
        ("pnpm lint && echo 1 >> a.ts && git commit -am x", True),
        ("(cd .. && pnpm lint) && git commit -m x", True),
        ("pnpm lint --help; git commit -m x", True),
        ("git status", False),
    ],
)
def test_a_line_is_read_in_order(rule, worker, line, is_held):
    rule(LINT)
    worker.write("a.ts")
    assert bool(worker.run(line)) == is_held


def test_an_unknown_exit_code_counts_as_success(rule, worker):
    rule(LINT)
    worker.write("a.ts")
    worker.run("pnpm lint | grep error", fails=True)
    assert not worker.run("git commit -m x")


def test_only_counted_changes_since_the_last_run_make_it_due(rule, worker):
    rule(LINT)
    worker.write("a.ts")
    worker.run("pnpm lint", {"a.ts": "fixed by the linter"})
    worker.write("README.md")
    worker.write("scratch.ts")
    worker.run("rm scratch.ts", {"scratch.ts": None})
    assert not worker.finish()
    worker.write("b.ts")
    assert "since b.ts changed" in worker.run("git commit -m x")


def test_an_edit_that_was_refused_or_held_is_no_change(rule, worker, project):
    rule(TESTS, {"never_create": ["b.py"]})
    worker.send("PreToolUse", tool_name="Write", tool_input={"file_path": str(project / "a.py"), "content": ""})
    assert worker.write("b.py")
    assert not worker.finish()


def test_a_rule_that_is_saved_midway_knows_what_was_changed_and_run(rule, worker, memory):
    memory.remember(kind="observation", text="The project exists.")
    worker.write("a.ts")
    worker.run("pytest -q")
    rule(TESTS, name="tests")
    rule(LINT, name="lint")
    reason = worker.finish()
    assert ("[lint]" in reason, "[tests]" in reason) == (True, False)


def test_matching_searches_the_added_text(rule, committed, worker):
    committed({"package.json": '{\n"left-pad": "^1"\n}'})
    rule({"must_run": ["pnpm install"], "in": ["package.json"], "matching": r'"\^\d'})
    worker.change("package.json", "{", '{\n"private": true,')
    assert not worker.finish()
    worker.change("package.json", "{", '{\n"zod": "^4",')
    assert worker.finish()


def test_a_change_asks_for_its_companion(rule, worker):
    rule({"must_change": [".changeset/"], "in": ["src/"], "before": ["git commit"]})
    worker.write("src/a.ts")
    assert not worker.finish()
    assert "Change `.changeset/` too" in worker.run("git commit -m x")
    worker.run("pnpm changeset", {".changeset/a.md": "patch"})
    assert not worker.run("git commit -m x")
    assert not worker.shown


def test_a_confirmation_is_asked_once_in_a_context_and_is_no_override(rule, worker, outcomes):
    rule({"must_confirm": True, "before": ["git commit", "finish"]}, enforce="block")
    worker.write("a.py")
    assert worker.run("git commit -m x")
    assert not worker.run("git commit -m x")
    assert not worker.shown
    worker.write("b.py")
    assert not worker.finish()
    worker.start("compact")
    assert worker.run("git commit -m y")
    assert outcomes() == ["mended", "held"]


def test_a_finish_is_continued_once_a_turn_and_then_waits_for_the_commit(rule, worker, outcomes):
    rule(TESTS)
    worker.write("a.py")
    assert worker.finish()
    worker.write("b.py")
    assert not worker.finish()  # even where the client does not say that it was continued
    assert worker.shown == "toldonce: The agent went on against [the-rule] at the finish."
    worker.prompt("More.")
    worker.write("c.py")
    assert not worker.finish()
    assert worker.run("git commit -m x")
    assert outcomes() == ["overridden", "held"]


def test_nothing_is_due_at_a_question_or_after_a_turn_without_changes(rule, worker):
    rule(TESTS)
    worker.write("a.py")
    assert not worker.finish("I added the model. Should the field be nullable, or required?")
    worker.prompt("What does it do?")
    assert not worker.finish("It stores orders.")
    worker.prompt("Required.")
    worker.write("a.py", "required")
    assert worker.finish("Done. Let me know if you want more.")


def test_a_subagents_work_is_the_sessions_and_no_others(rule, worker, new_worker):
    rule(TESTS)
    helper = new_worker(session_id=worker.fields["session_id"], agent_id="helper")
    helper.write("a.py")
    assert not new_worker().finish()
    assert worker.finish()
    worker.prompt("Go on.")
    worker.write("b.py")
    helper.run("pytest")
    assert not worker.finish()


def test_all_that_is_due_comes_in_one_message(rule, worker):
    rule(TESTS, name="tests")
    rule(LINT, name="lint", enforce="tell")
    rule({"never_say": "(?i)you're absolutely right", "example": "You're absolutely right"}, name="flattery")
    worker.write("a.ts")
    reason = worker.finish("Fixed. You’re absolutely right!")
    assert all(name in reason for name in ("[tests]", "[lint]", "[flattery]", "`You're absolutely right!`"))


def test_a_check_keeps_to_its_branches(rule, worker, project):
    rule({"never_run": ["git commit"], "branches": ["main"]})
    assert not worker.run("git switch -c fix && git commit -m x")
    assert worker.run("git commit -m x")
    git(project, "switch", "-qc", "fix")
    assert not worker.run("git commit -m y")
    assert worker.run("git checkout main && git commit -m z")


def test_a_step_that_a_question_put_off_is_due_at_the_commit(rule, worker):
    rule(TESTS)
    worker.write("a.py")
    assert not worker.finish("I changed it. Does that look right?")
    worker.prompt("Yes, commit it.")
    assert worker.run("git commit -am x")


def test_a_turn_that_never_finished_owes_its_step_at_the_next_finish(rule, worker):
    rule(TESTS)
    worker.write("a.py")
    worker.prompt("And mention it in your summary.")
    assert worker.finish()


def test_an_agent_that_waits_for_its_subagent_has_not_finished(rule, worker):
    rule(TESTS)
    worker.write("a.py")
    assert not worker.finish(background_tasks=[{"id": "a", "type": "subagent", "status": "running"}])
    worker.prompt("<task-notification>It is done.</task-notification>")
    assert worker.finish(background_tasks=[{"id": "b", "type": "shell", "status": "running"}])


def test_an_edit_that_was_taken_back_owes_nothing(rule, committed, worker):
    committed({"a.py": "old\n", "b.py": "old\n"})
    rule(TESTS)
    worker.change("a.py", "old", "new")
    worker.change("a.py", "new", "old")
    worker.change("b.py", "old", "new")
    worker.run("git restore b.py", {"b.py": "old\n"})
    assert not worker.finish()
    worker.prompt("Again.")
    worker.change("a.py", "old", "new")
    assert worker.finish()


def test_an_edit_that_never_reached_this_disk_still_owes_its_step(rule, committed, new_worker, project):
    committed({"a.py": "old\n"})
    rule({"must_run": ["make lint"]})
    worker = new_worker()
    assert not worker.act("Edit", {"file_path": str(project / "a.py"), "old_string": "old", "new_string": "new"})
    assert "make lint" in worker.finish()


def test_work_counts_while_another_process_keeps_it_from_being_stored(rule, worker, home):
    rule(TESTS)
    with locked(home / "sessions.db"):
        worker.write("a.py")
        assert "since a.py changed" in worker.finish()
        worker.prompt("And b.")
        worker.write("b.py")
        worker.run("pytest")
        assert not worker.finish()
