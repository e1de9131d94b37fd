"""Small histories to learn from, played through hooks or ingested from a chat log."""

import json
import uuid

from tests.support import Agent
from toldonce.clients.registry import memory_folders
from toldonce.daemon.jobs import run_due_jobs
from toldonce.model import times

REQUEST = "add the httpx dependency to the project"
CLAIM = "I installed httpx with pip install httpx."
CORRECTION = "No, don't use pip here. We use uv for dependencies."
SIMILAR_REQUEST = "add the requests dependency"
# A request, a claim and a correction that does not sound lasting.
BANNER = ("style the banner", "It is red.", "No, that's wrong, the banner should be green.")
NO_MODULE = "Traceback (most recent call last):\n  File 'check.py', line 1\nModuleNotFoundError: No module named 'cart'"


def correct(runtime, project, request=REQUEST, claim=CLAIM, correction=CORRECTION):
    """Play a session in which the user corrects the agent. It is never closed."""
    agent = Agent(runtime, project)
    agent.start()
    agent.prompt(request)
    agent.stop(claim)
    agent.prompt(correction)
    run_due_jobs(runtime)
    return agent


def teach(runtime, project, *exchange, **parts):
    """Play the same correction in two sessions, so that its lesson reaches agents. Returns the later one's agent."""
    correct(runtime, project, *exchange, **parts)
    return correct(runtime, project, *exchange, **parts)


def fail(runtime, project, command="python check.py", error=NO_MODULE, then=("PYTHONPATH=src python check.py",)):
    agent = Agent(runtime, project)
    agent.ran(command, error=error)
    for passing in then:
        agent.ran(passing)
    return agent


def chat(memory, folder, *texts, id=None, started=None):
    """Ingest a conversation whose texts are the user's and the agent's by turns."""
    messages = [{"role": "assistant" if place % 2 else "user", "content": text} for place, text in enumerate(texts)]
    path = folder.parent / "chat.json"
    given = {"id": id or str(uuid.uuid4()), "messages": messages} | ({"started": started} if started else {})
    path.write_text(json.dumps(given))
    return memory.call("ingest", chat=[str(path)])


def claude_memory_folder(user_home, project):
    """Make it look as if Claude Code were installed, and return its memory folder for the project."""
    (user_home / ".claude").mkdir()
    return memory_folders(project)["claude-code"]


def entries(runtime, kind, status="active"):
    return runtime.store.entries.select(None, kinds=[kind], statuses=[status])


def versions(runtime):
    return runtime.store.db.value("SELECT count(*) FROM versions")


def let_pass(monkeypatch, days):
    now = times.now
    monkeypatch.setattr(times, "now", lambda: times.shifted(now(), days=days))


def work_for(runtime, project, monkeypatch, *, days, request="list the open invoices by customer"):
    """Play a session on each of so many days."""
    for _ in range(days):
        let_pass(monkeypatch, 1)
        Agent(runtime, project).prompt(request)
