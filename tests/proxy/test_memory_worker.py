"""Lookups run side by side, a conversation stays in order, and old additions expire."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.proxy.running import ABOUT_COMMITS, ABOUT_UV, teach, user
from toldonce.proxy import memory_worker
from toldonce.proxy.memory_worker import MemoryWorker


class Gate:
    """Stops the first call of a function until it is opened."""

    def __init__(self, function):
        self.reached, self.opened = threading.Event(), threading.Event()
        self._function = function

    def __call__(self, *arguments):
        if not self.reached.is_set():
            self.reached.set()
            self.opened.wait()
        return self._function(*arguments)


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool


@pytest.fixture
def gate(proxy, background, monkeypatch):
    """Puts a gate before one of the worker's functions. It opens when the test ends, at the latest."""
    gates = []

    def install(name):
        gates.append(Gate(getattr(memory_worker, name)))
        monkeypatch.setattr(memory_worker, name, gates[-1])
        return gates[-1]

    yield install
    for installed in gates:
        installed.opened.set()


def signal_after(monkeypatch, owner, name):
    """Return an event that is set whenever the function has returned."""
    returned, function = threading.Event(), getattr(owner, name)

    def signalling(*arguments):
        result = function(*arguments)
        returned.set()
        return result

    monkeypatch.setattr(owner, name, signalling)
    return returned


def test_a_slow_lookup_does_not_delay_another_conversation(proxy, upstream, gate, background):
    lookup = gate("add_memory")
    slow = background.submit(proxy.chat, [user(ABOUT_UV)])
    assert lookup.reached.wait(20)

    proxy.chat([user(ABOUT_COMMITS)])
    assert [b"[short-subjects]" in request.raw for request in upstream.received] == [True]

    lookup.opened.set()
    slow.result()
    assert b"[uv-not-pip]" in upstream.last.raw


def test_a_retry_during_a_slow_lookup_is_recorded_once(proxy, upstream, gate, background, recorded, monkeypatch):
    upstream.say = lambda body: "Done."
    lookup = gate("add_memory")
    first = background.submit(proxy.chat, [user(ABOUT_UV)])
    assert lookup.reached.wait(20)
    is_waiting = signal_after(monkeypatch, MemoryWorker, "_lock_for")
    retry = background.submit(proxy.chat, [user(ABOUT_UV)])
    assert is_waiting.wait(20)

    lookup.opened.set()
    assert first.result() == retry.result()
    assert [b"[uv-not-pip]" in request.raw for request in upstream.received] == [True, True]
    assert recorded() == [[ABOUT_UV, "Done."]]


def test_an_answer_is_saved_before_the_request_that_resends_it(proxy, gate, background, recorded, monkeypatch):
    saving = gate("read_answer")
    history = proxy.chat([user(ABOUT_UV)])
    assert saving.reached.wait(20)
    has_begun = signal_after(monkeypatch, memory_worker, "_locate")
    # With the opening dropped, only the saved answer can place this request.
    following = background.submit(proxy.chat, [user("(summary)"), *history, user("go on")])
    assert has_begun.wait(20)
    proxy.chat([user("A side chat")], **{"X-Toldonce": "off"})

    saving.opened.set()
    following.result()
    assert recorded() == [[ABOUT_UV, "Answer number 1.", "go on", "Answer number 3."]]


def test_additions_expire_while_the_proxy_runs(start, upstream, memory, runtime, monkeypatch):
    teach(memory)
    monkeypatch.setattr(memory_worker, "EXPIRY_INTERVAL_SECONDS", 0.05)
    expired = signal_after(monkeypatch, memory_worker, "expire_insertions")
    proxy = start(upstream.url)

    def continued(history):
        for _ in range(2):  # the first expiry may have begun earlier
            expired.clear()
            assert expired.wait(20)
        return proxy.chat([*history, user("thanks")])

    history = continued(proxy.chat([user(ABOUT_UV)]))
    assert b"[uv-not-pip]" in upstream.last.raw
    runtime.store.sessions.db.run("UPDATE proxy_insertions SET at = '2001-01-01T00:00:00Z'")
    continued(history)
    assert (b"[british-spelling]" in upstream.last.raw, b"[uv-not-pip]" in upstream.last.raw) == (True, False)
    assert len(runtime.store.sessions.db.column("SELECT DISTINCT conversation FROM proxy_marks")) == 1
