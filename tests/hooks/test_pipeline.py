"""The order of the handlers, and what one's fault does to the rest."""

import pytest

from tests.support import UV_RULE
from toldonce.delivery import ranking
from toldonce.hooks.pipeline import handlers
from toldonce.runtime import Runtime


@pytest.mark.faults("a handler of CommandProposed: ZeroDivisionError")
def test_a_fault_in_one_handler_costs_no_hold(memory, agent, home, monkeypatch):
    memory.remember(**UV_RULE)
    monkeypatch.setattr(ranking, "rank", lambda *_, **__: 1 / 0)
    assert agent.is_held("pip install x")
    assert "ZeroDivisionError" in (home / "daemon.log").read_text()


def test_a_hook_with_no_daemon_runs_its_handlers_in_the_same_order(runtime, home):
    def functions(opened):
        return [getattr(handler, "func", handler) for handler in handlers(opened)]

    few = functions(Runtime(home, mode="fallback"))
    assert [handler for handler in functions(runtime) if handler in few] == few


@pytest.mark.parametrize(
    ("text", "cue", "line", "is_held"),
    [
        ("Change the schema by migration only.", "prisma db push", "npx prisma db push", True),
        ("Change the schema by migration only.", "prisma db push", "cd api && pnpm exec prisma db push", True),
        ("Change the schema by migration only.", "prisma db push", "npx -y prisma@latest db push", True),
        ("Format with ruff.", "black", "pnpm exec --filter black ls", False),
        ("Format with ruff.", "black", "uv run -n black .", True),
        ("Use bun.", "node", "conda run -n node ls", False),
        ("Use bun.", "node", "conda run -n web node app.js", True),
        ("Only CI applies.", "terraform apply", "mise exec -- terraform apply", True),
        ("Run tests with `make test`.", "pytest", "uv run pytest -q", True),
        ("Run tests with `uv run pytest`, never bare.", "pytest", "uv run pytest -q", False),
        ("Run tests with `uv run pytest`, never bare.", "pytest", "poetry run pytest -q", True),
        ("Run tests with `uv run pytest`, never bare.", "pytest", "uv run ruff check && pytest", True),
        ("Install with the lock file.", "pip install", "uv pip install x", False),
        ("The environment is already active.", "uv run pytest", "pytest", False),
        ("Spell out the version.", "python", "python3 check.py", False),
    ],
)
def test_a_hold_sees_through_a_runner_that_its_entry_does_not_name(memory, agent, text, cue, line, is_held):
    memory.remember(kind="rule", text=text, forbids=[cue])
    assert agent.is_held(line) == is_held
