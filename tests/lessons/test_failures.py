import pytest

from tests.lessons.history import NO_MODULE, entries, fail
from tests.support import UV_RULE, Agent, names_in
from toldonce.lessons.failures import cues_of, failure_of
from toldonce.lessons.pending import learn_pending
from toldonce.lessons.remedies import FixWatcher, failures_in
from toldonce.model.conversation import Action, ToolCall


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
        ("npm test", ["ls", "pnpm test"], ["pnpm test"]),
        ("pytest -q", ["cat setup.cfg", "uv run pytest -q"], ["uv run pytest -q"]),
        ("python check.py", ["black --check check.py", "python3 check.py"], ["python3 check.py"]),
        ("npm test", ["cd web && npm test"], ["cd web && npm test"]),
        ("git push", ["git status", "git pull --rebase", "git push"], ["git pull --rebase"]),
        ("npm install", ["npm install --legacy-peer-deps"], ["npm install --legacy-peer-deps"]),
        ("pytest", ["python3 fix.py", "git add -A", "git commit -m 'Fix it'", "pytest"], ["python3 fix.py"]),
        ("pytest", ["python3 fix.py", "git add -A && git commit -m 'Fix it' && pytest"], ["python3 fix.py"]),
        (
            "make test",
            ["cp .env.example .env", "make lint", "make db", "make test"],
            ["cp .env.example .env", "make db"],
        ),
        ("git commit -m 'one'", ["git commit --no-verify -m 'one'"], None),
        ("cargo build", ["git commit -m x", "ls"], None),
        ("pytest", ["git diff", "pytest -x"], None),
        ("pytest", ["pytest tests/test_other.py"], None),
        ("make lint", ["make lint 2>&1 | tail -5"], None),
        ("make test && make lint", ["make lint"], None),
        ("pytest", ["make db", "sed -i s/a/b/ cart.py", "pytest"], None),
        ("pytest", ["make db", "make seed", "make assets", "pytest"], None),
        ("pytest", [f"make db TABLES={'orders,' * 60}", "pytest"], None),
    ],
)
def test_a_remedy_is_the_commands_that_can_have_mended_it_as_they_were_run(failed, then, worked):
    watch = FixWatcher([])
    watch.failed(failure_of(failed, "error: it broke", ""))

    assert [failure.worked.splitlines() for line in then for failure in watch.passed(line)] == [worked] * bool(worked)


def test_two_commands_do_not_read_as_one(runtime, project):
    for _ in range(2):
        fail(runtime, project, then=("uv sync", "make schema", "python check.py"))

    assert "What then worked: `uv sync`, then `make schema`" in Agent(runtime, project).propose("python check.py")


def test_a_failure_that_passed_after_an_edit_has_no_remedy_and_reaches_no_agent(runtime, project):
    for _ in range(2):
        agent = fail(runtime, project, then=["make schema"])
        edit = {"file_path": str(project / "cart.py"), "old_string": "a", "new_string": "b"}
        agent.send("PostToolUse", tool_name="Edit", tool_input=edit, tool_response={})
        agent.ran("python check.py")
    learn_pending(runtime)
    later = Agent(runtime, project)
    assert "No fix was seen" in entries(runtime, "lesson")[0].text
    assert later.propose("python check.py") == later.ran("python check.py", error=NO_MODULE) == ""

    failed = ToolCall(tool="Bash", outcome="failed", command="pytest", output=NO_MODULE)
    passed = [ToolCall(tool="Bash", outcome="ok", command=line) for line in ("make schema", "pytest")]
    assert [failure.worked for failure in failures_in([failed, *passed])] == ["", "make schema"]
    assert [failure.worked for failure in failures_in([failed, Action(tool="Edit", how="change"), *passed])] == [""]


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


@pytest.mark.parametrize(
    "error",
    ["bash: cd: web: No such file or directory", "<tool_use_error>Cancelled</tool_use_error>", "Hook denied it"],
)
def test_a_slip_or_a_guard_teaches_no_way_round_it(error):
    assert not failure_of("cd web && npm test", error, "").can_teach
