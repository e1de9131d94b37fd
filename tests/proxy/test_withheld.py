"""What was said in a pause, or before a purge, stays out when the client resends it."""

import threading

import pytest

from tests.proxy.running import user
from tests.scripted import Call
from tests.support import files_holding, make_repository
from toldonce.history.turns import Turns

PRIVATE = "No, that is wrong. Never mention the zebrafish merger."
TOOL_RESULT = {"role": "tool", "content": "done"}


@pytest.fixture(params=["pause", "purge of the project", "purge of the conversation"])
def keep_out(request, proxy, memory, runtime):
    """Calls `say` so that what it says must stay out of memory, and returns the history."""

    def around(say):
        if request.param == "pause":
            memory.call("pause")
        history = say()
        proxy.restart()
        if request.param == "pause":
            memory.call("resume")
        elif request.param == "purge of the project":
            memory.call("purge", project="shop", yes=True)
        else:
            memory.call("purge", conversation=Turns(runtime.store.db).conversations(None)[0].id, yes=True)
        return history

    return around


def without_the_opening(history, runtime):
    return history[2:4]


def with_an_edited_answer(history, runtime):
    return [
        *history[:1],
        {"role": "assistant", "content": "Edited."},
        *history[2:-1],
        history[-1] | {"content": "Too."},
    ]


def after_the_marks_are_lost(history, runtime):
    runtime.store.sessions.db.run("DELETE FROM proxy_marks")
    return history


def without_any_answer(history, runtime):
    return history[2::2]


@pytest.mark.parametrize(
    "resent",
    [
        lambda history, _: history,
        without_the_opening,
        with_an_edited_answer,
        after_the_marks_are_lost,
        without_any_answer,
    ],
)
def test_however_the_history_is_resent(proxy, keep_out, runtime, home, resent, recorded):
    history = keep_out(lambda: proxy.chat([*proxy.chat([*proxy.chat([user("hi")]), user(PRIVATE)]), user("go on")]))
    proxy.chat([*proxy.chat([*resent(history, runtime), user("Back to work")]), user("And then?")])
    proxy.chat([user("A new chat")])
    assert recorded()[-1][0] == "A new chat"
    assert files_holding(home, "zebrafish") == []


def test_when_it_is_resent_to_another_project(proxy, keep_out, home, tmp_path, recorded):
    history = keep_out(lambda: proxy.chat([user(PRIVATE)]))
    proxy.chat([*history, user("Back to work")], **{"X-Toldonce-Project": str(make_repository(tmp_path / "blog"))})
    assert recorded() == [["Back to work", "Answer number 2."]]
    assert files_holding(home, "zebrafish") == []


def test_when_another_answer_is_asked_for(proxy, keep_out, home):
    history = keep_out(lambda: proxy.chat([*proxy.chat([user("hi")]), user(PRIVATE)]))
    for _ in range(2):
        proxy.chat(history[:-1])
    proxy.restart()
    assert files_holding(home, "zebrafish") == []


@pytest.mark.parametrize("loses_marks", [False, True])
def test_when_its_tool_calls_go_on(proxy, upstream, keep_out, home, runtime, loses_marks):
    upstream.say = lambda body: Call("bash", {"command": "grep zebrafish notes"})
    history = keep_out(lambda: proxy.chat([user(PRIVATE)]))
    if loses_marks:
        after_the_marks_are_lost(history, runtime)
    for _ in range(3):
        history = proxy.chat([*history, TOOL_RESULT | {"tool_call_id": history[-1]["tool_calls"][0]["id"]}])
    proxy.restart()
    assert files_holding(home, "zebrafish") == []


def test_what_went_past_the_proxy_in_a_pause(proxy, memory, recorded):
    history = proxy.chat([user("hi")])
    proxy.restart()
    memory.call("pause")
    history = proxy.chat([*history, user(PRIVATE)], **{"X-Toldonce": "off"})
    memory.call("resume")
    proxy.chat([*history, user("Back to work")])
    assert recorded() == [["hi", "Answer number 1.", "Back to work", "Answer number 3."]]


def test_a_purge_while_the_model_answers(proxy, upstream, memory, home, runtime):
    asked, purged = threading.Event(), threading.Event()
    upstream.say = lambda body: (asked.set(), purged.wait(), "The zebrafish merger is off.")[-1]
    chat = threading.Thread(target=proxy.chat, args=([user(PRIVATE)],))
    chat.start()
    try:
        asked.wait()
        memory.call("purge", project="shop", yes=True)
    finally:
        purged.set()
    chat.join()
    proxy.restart()
    assert files_holding(home, "zebrafish") == []
    assert "shop" not in [project.name for project in runtime.store.projects.all()]


def test_an_earlier_pause_costs_a_later_chat_nothing(proxy, upstream, memory, runtime, recorded):
    memory.call("pause")
    memory.call("resume")
    upstream.say = lambda body: Call("bash", {"command": "ls"}) if len(upstream.received) == 1 else "Done."
    history = proxy.chat([{"role": "system", "content": "Be brief."}, user("List the files")])
    history = proxy.chat([*history, TOOL_RESULT | {"tool_call_id": "call_1"}])
    proxy.chat([*history, user("One"), user("Two")])
    assert recorded() == [["List the files", "Done.", "One", "Two", "Done."]]


@pytest.mark.parametrize("how", ["again", "continued", "unrecognised"])
def test_a_purged_lesson_is_not_learned_again(proxy, memory, how):
    correction = "No, that's wrong. Never use American dates on invoices, always use ISO 8601."
    history = proxy.chat([*proxy.chat([user("Format the dates on the invoice")]), user(correction)])
    proxy.restart()

    def holding():
        return [entry.name for entry in memory.list(status="any").entries if "8601" in repr(entry)]

    assert holding()
    while names := holding():
        memory.call("purge", name=names[0], yes=True)
    resent = {"again": history[:-1], "continued": [*history, user("Thanks")]}
    for _ in range(2):
        proxy.chat(resent.get(how, [*history[1:3], history[1], user("Go on")]))
    proxy.restart()
    memory.call("sleep")
    assert holding() == []
