from contextlib import closing

import pytest

from tests.proxy.running import Running, teach
from tests.scripted import Scripted
from toldonce.history.turns import Turns
from toldonce.proxy import memory_worker


@pytest.fixture
def upstream():
    with closing(Scripted()) as server:
        yield server


@pytest.fixture
def start(runtime, project, monkeypatch):
    """Starts a proxy in front of the candidates. It starts no daemon, and waits for memory that is slow."""
    monkeypatch.setattr(memory_worker.control, "spawn", lambda home: None)
    monkeypatch.setattr(memory_worker, "LOOKUP_SECONDS", 25)
    started = []

    def begin(*candidates, **options):
        started.append(Running(runtime, project, candidates, **options))
        return started[-1]

    yield begin
    for proxy in started:
        proxy.stop()


@pytest.fixture
def proxy(start, upstream, memory):
    teach(memory)
    return start(upstream.url)


@pytest.fixture
def recorded(proxy, runtime):
    """Returns the texts of each recorded conversation, oldest first."""

    def texts():
        proxy.restart()
        turns = Turns(runtime.store.db)
        conversations = reversed(turns.conversations(None))
        return [[step.text for step in turns.steps(chat.id) if hasattr(step, "text")] for chat in conversations]

    return texts
