"""What a command wrote unseen is asked of git at the next commit or finish."""

import subprocess
import time

import pytest

from tests.holds.conftest import put_files
from tests.support import git

SCRIPT = "grep -rl old . | xargs sed -i s/old/new/"
NO_PRINT = {"never_write": r"^\s*print\(", "example": "print(1)"}


def later():
    time.sleep(0.03)  # past a tick of the file system's clock


@pytest.fixture(autouse=True)
def files(committed):
    committed({"gen/api.py": "old\n", "app.py": "print('old')\n"})
    later()


@pytest.mark.parametrize("new", ["new\n", None], ids=["changed", "deleted"])
def test_a_hand_edit_is_found_at_the_commit_and_no_revert_is_asked_for(rule, worker, outcomes, new):
    rule({"never_edit": ["gen/"]})
    assert not worker.run(SCRIPT, {"gen/api.py": new})
    assert "gen/api.py was changed by hand. Unless the user asked for that, tell them." in worker.run(
        "git commit -am x"
    )
    assert not worker.run("git commit -am x")
    assert not worker.finish()
    assert outcomes() == ["overridden"]


def test_a_change_that_was_committed_in_the_same_line_is_found_at_the_finish(rule, worker, project):
    rule(NO_PRINT)
    call = {"tool_name": "Bash", "tool_input": {"command": "./codemod && git commit -am x"}}
    worker.send("PreToolUse", **call)
    put_files(project, {"app.py": "print('old')\nprint(2)\n"})
    git(project, "commit", "-qam", "x")
    worker.send("PostToolUse", **call)
    assert "app.py:2 now has `print(2)`" in worker.finish()


def test_generators_and_formatters_break_nothing(rule, worker):
    rule({"never_edit": ["gen/"]}, {"never_create": ["gen/"]}, NO_PRINT)
    worker.run("make generate", {"gen/api.py": "new\n", "gen/more.py": ""})
    worker.run("ruff format", {"app.py": 'print(\n    "old",\n)\n'})
    assert not worker.finish()


def test_others_changes_break_nothing(rule, worker, project):
    rule({"never_edit": ["gen/"]}, NO_PRINT, {"must_run": ["pytest"], "in": ["gen/"]})
    put_files(project, {"gen/api.py": "print('by the user, before')\n", "app.py": "print('the user again')\n"})
    later()
    worker.run("sed -i s/again/too/ README app.py", {"app.py": "print('the user again')\n# more\n"})
    later()
    put_files(project, {"gen/new.py": "print('by the user, after')\n"})
    worker.run("git pull && npm install", {"gen/pulled.py": "print('by a colleague')\n"})
    assert not worker.finish()


def test_what_was_overridden_is_not_held_again(rule, worker):
    rule({"never_edit": ["gen/"]}, NO_PRINT)
    for _ in range(2):
        worker.run("sed -i s/old/new/ gen/api.py", {"gen/api.py": "new\n"})
        worker.write("new.py", "print(1)\n")
    worker.start("compact")
    worker.run(SCRIPT, {"new.py": "print(1)\n# new\n"})
    assert not worker.finish()


def test_an_unseen_change_makes_a_step_due(rule, worker):
    rule({"must_run": ["pytest"]})
    worker.run(SCRIPT, {"app.py": "new\n"})
    assert "since app.py changed" in worker.finish()


def test_beside_another_session_it_is_only_told(rule, worker, new_worker, outcomes):
    rule({"never_edit": ["gen/"]}, {"must_run": ["pytest"]})
    other = new_worker()
    worker.run(SCRIPT, {"gen/api.py": "new\n"})
    other.run("ls")
    assert not worker.finish()
    assert "gen/api.py was changed by hand" in worker.prompt("Go on.")
    assert outcomes() == ["told", "told"]


def test_no_ordinary_hook_runs_git(rule, worker, monkeypatch):
    rule({"never_edit": ["gen/"]}, {"must_run": ["pytest"], "before": ["git push"]})
    runs, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **options: runs.append(command) or run(command, **options))
    worker.run("ls")
    worker.finish()
    worker.run(SCRIPT)
    later()
    worker.write("a.py")
    later()
    worker.run("pytest && git push")
    assert not runs
    worker.finish()
    assert len(runs) == 1
    worker.finish()
    assert len(runs) == 1


def test_a_git_that_is_too_slow_is_logged(rule, worker, memory, monkeypatch):
    monkeypatch.setattr("toldonce.checks.unread.GIT_SECONDS", 0)
    rule({"never_edit": ["gen/"]})
    worker.run(SCRIPT, {"gen/api.py": "new\n"})
    assert not worker.finish()
    assert "git took more than" in memory.call("log").render()


@pytest.mark.parametrize("way", ["tool", "same line"])
def test_a_script_of_the_agents_own_is_no_generator(rule, worker, way):
    rule({"never_edit": ["gen/"]}, enforce="block")
    if way == "tool":
        worker.write("../fix.py")
    line = "python3 ../fix.py" if way == "tool" else "cat > ../fix.py <<P\nedit()\nP\npython3 ../fix.py"
    worker.run(line, {"gen/api.py": "new\n"})
    assert all("Blocked" in worker.run("git commit -am x") for _ in range(2))


def test_the_users_uncommitted_lines_are_not_the_agents(rule, new_worker, project):
    rule(NO_PRINT, {"never_create": ["mine*"]}, {"never_edit": ["mine*"], "matching": "by hand"})
    put_files(project, {"app.py": "print('old')\nprint(9)\n", "mine.py": "print(8)\n"})
    later()
    worker = new_worker()
    worker.run(SCRIPT, {"app.py": "print('old')\nprint(9)\nprint(1)\n", "mine.py": "print(8)\n# new\n"})
    assert [line for line in worker.finish().splitlines() if line.startswith("  ")] == [
        "  app.py:3 now has `print(1)`. Write it another way."
    ]
    assert worker.write("mine.py", "# by hand\n")


def test_a_file_that_was_just_generated_may_be_filled_in(rule, committed, worker):
    committed({".gitignore": "built.py\n"})
    rule({"never_edit": ["gen/"]}, enforce="block")
    worker.run("alembic revision", {"gen/new.py": "pass\n", "gen/api.py": "again\n", "gen/built.py": ""})
    assert not worker.change("gen/new.py", "pass", "upgrade()")
    assert worker.write("gen/api.py")
    assert worker.write("gen/built.py")


def test_a_programs_own_files_owe_nothing(rule, worker):
    rule({"must_run": ["pytest"], "not_in": ["gen/"]}, {"never_edit": ["gen/"]}, NO_PRINT)
    worker.run("python app.py > out.log", {"out.log": "", "__pycache__/app.pyc": ""})
    worker.run("make generate", {"gen/api.py": "print(1)\n"})
    assert not worker.finish()
