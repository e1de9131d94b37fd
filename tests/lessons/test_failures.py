import pytest

from tests.lessons.history import NO_MODULE, entries, fail
from tests.support import UV_RULE, Agent, names_in
from toldonce.lessons.failures import FixWatcher, cues_of, failure_of
from toldonce.lessons.pending import learn_pending


def test_a_failure_is_a_lesson_only_once_another_session_meets_it(runtime, project):
    agent = fail(runtime, project)
    agent.ran("python check.py", error=NO_MODULE)
    learn_pending(runtime)
    assert (len(entries(runtime, "failure")), entries(runtime, "lesson")) == (1, [])

    fail(runtime, project, error=NO_MODULE.replace("line 1", "line 7"), then=())
    learn_pending(runtime)

    (lesson,) = entries(runtime, "lesson")
    assert "In 2 sessions" in lesson.text and "No module named 'cart'" in lesson.text
    assert "What then worked: `PYTHONPATH=src python check.py`" in lesson.text


def test_it_arrives_before_a_like_command_or_when_the_error_comes(runtime, project):
    fail(runtime, project)
    fail(runtime, project)
    before, after = Agent(runtime, project), Agent(runtime, project)

    for quiet in ("python other.py", "echo 'python check.py'", "PYTHONPATH=src python check.py"):
        assert before.propose(quiet) == ""
    assert "PYTHONPATH=src" in before.propose("cd tools && python check.py --all")
    assert names_in(after.ran("make lint", error="make: *** No rule to make target 'lint'")) == []
    assert "PYTHONPATH=src" in after.ran("make check", error=NO_MODULE)


def test_a_hold_or_a_search_without_a_match_teaches_nothing(runtime, project, memory):
    memory.remember(**UV_RULE)
    for _ in range(2):
        assert Agent(runtime, project).is_held("pip install httpx")
        fail(runtime, project, "grep -r discount src", " ", ())
    learn_pending(runtime)

    assert all("grep" in entry.text for entry in entries(runtime, "failure"))
    assert entries(runtime, "lesson") == []


@pytest.mark.parametrize(
    ("failed", "then", "worked"),
    [
        ("npm test", ["ls", "pnpm test"], "pnpm test"),
        ("pytest -q", ["cat setup.cfg", "uv run pytest -q"], "uv run pytest -q"),
        ("git push", ["git status", "git pull --rebase", "git push"], "git pull --rebase && git push"),
        ("npm install", ["npm install --legacy-peer-deps"], "npm install --legacy-peer-deps"),
        ("git commit -m 'one'", ["git commit --no-verify -m 'one'"], None),
        ("cargo build", ["git commit -m x", "ls"], None),
    ],
)
def test_what_then_worked(failed, then, worked):
    watch = FixWatcher([])
    watch.failed(failure_of(failed, "error: it broke", ""))

    assert [failure.worked for line in then for failure in watch.passed(line)] == ([worked] if worked else [])


def test_what_varies_between_runs_does_not_tell_failures_apart():
    def fingerprint(output):
        return failure_of("npm run build", output, "").fingerprint

    usual = fingerprint("Exit code 1\n> build\nError: listen EADDRINUSE at /home/a/app/server.js:12 (pid 4411)")
    assert fingerprint("\x1b[31mError: listen EADDRINUSE at /srv/b/server.js:90 (pid 7)\x1b[0m\r\n") == usual
    assert fingerprint("Error: listen EACCES at /home/a/app/server.js:12 (pid 4411)") != usual


def test_a_line_is_known_by_what_it_does():
    assert cues_of("cd web && npm run build -- --fast 2>&1 | tail -5") == ["npm run build"]
    assert cues_of("sudo python3 -m pytest tests/test_cart.py") == ["pytest"]
    assert cues_of("git status; python -c 'print(1)'") == []
