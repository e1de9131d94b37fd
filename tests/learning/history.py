"""Small histories to learn from, told through hooks or through a chat log."""

import json
import uuid

from tests.support import Agent
from toldonce.daemon.jobs import run_due_jobs

REQUEST = "add the httpx dependency to the project"
CLAIM = "I installed httpx with pip install httpx."
CORRECTION = "No, don't use pip here. We use uv for dependencies."
SIMILAR_REQUEST = "add the requests dependency"
NO_MODULE = "Traceback (most recent call last):\n  File 'check.py', line 1\nModuleNotFoundError: No module named 'cart'"


def correct(runtime, project, request=REQUEST, claim=CLAIM, correction=CORRECTION):
    """A session in which the user corrects the agent, and which then dies without a word."""
    agent = Agent(runtime, project)
    agent.start()
    agent.prompt(request)
    agent.stop(claim)
    agent.heard = agent.prompt(correction)
    run_due_jobs(runtime)
    return agent


def fail(runtime, project, command="python check.py", error=NO_MODULE, then=("PYTHONPATH=src python check.py",)):
    agent = Agent(runtime, project)
    agent.ran(command, error=error)
    for each in then:
        agent.ran(each)
    return agent


def chat(memory, folder, *texts, id=None, started=None):
    """Ingest a conversation whose texts are the user's and the agent's by turns."""
    messages = [{"role": "assistant" if place % 2 else "user", "content": text} for place, text in enumerate(texts)]
    path = folder.parent / "chat.json"
    given = {"id": id or str(uuid.uuid4()), "messages": messages} | ({"started": started} if started else {})
    path.write_text(json.dumps(given))
    return memory.call("ingest", chat=[str(path)])


def entries(runtime, kind, status="active"):
    return runtime.store.entries.select(None, kinds=[kind], statuses=[status])


def versions(runtime):
    return runtime.store.db.value("SELECT count(*) FROM versions")


def let_pass(monkeypatch, days):
    from toldonce.model import times

    now = times.now
    monkeypatch.setattr(times, "now", lambda: times.shifted(now(), days=days))
