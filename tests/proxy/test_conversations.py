"""What is added to a request, and what is recorded of it."""

import pytest

from tests.proxy.running import ABOUT_COMMITS, ABOUT_UV, user
from tests.support import Agent, files_holding, make_repository, names_in
from toldonce import Memory
from toldonce.history.turns import Turns
from toldonce.proxy import conversations
from toldonce.proxy.formats import ChatRequest, format_of


def delivered(upstream):
    return [names_in(str(message["content"])) for message in upstream.last.body["messages"]]


def test_earlier_turns_keep_their_bytes_across_changes_and_a_restart(proxy, upstream, memory):
    history = proxy.chat([user(ABOUT_UV)])
    before = upstream.last.raw
    memory.revise(name="uv-not-pip", text="Use poetry.")
    memory.remember(kind="rule", name="no-emoji", text="No emoji.", pinned=True)
    proxy.restart()
    proxy.chat([*history, user(ABOUT_COMMITS)])
    assert upstream.last.raw.startswith(before.removesuffix(b"]}"))
    assert delivered(upstream) == [
        ["british-spelling"],
        ["uv-not-pip"],
        [],
        ["uv-not-pip", "no-emoji", "short-subjects"],
    ]


def test_an_entry_is_delivered_once_and_small_talk_gets_nothing(proxy, upstream):
    history = proxy.chat([*proxy.chat([user(ABOUT_UV)]), user("thanks")])
    proxy.chat([*history, user(ABOUT_UV)])
    assert upstream.last.body["messages"][2:] == [*history[1:], user(ABOUT_UV)]


def test_a_new_chat_with_the_same_opening_gets_todays_memory_and_leaves_the_old_one_alone(proxy, upstream, memory):
    old = proxy.chat([user("hello")])
    memory.remember(kind="rule", name="no-emoji", text="No emoji.", pinned=True)
    proxy.chat([user("hello")])
    assert "no-emoji" in delivered(upstream)[0]
    proxy.chat([*old, user("and then?")])
    assert delivered(upstream)[0] == ["british-spelling"]


def test_all_chats_share_one_system_prompt_while_memory_is_unchanged(proxy, upstream):
    for prompt in ("hello", ABOUT_UV, "hello"):
        proxy.chat([user(prompt)])
    assert len({request.body["messages"][0]["content"] for request in upstream.received}) == 1


def test_a_model_without_our_tools_is_not_asked_to_call_them(proxy, upstream, memory):
    memory.remember(kind="gotcha", name="slow-disk", text="The staging disk fills up during backups.")
    proxy.chat([*proxy.chat([user("Why does the staging disk fill up during backups?")]), user("No, that is wrong!")])
    sent = upstream.last.raw.decode()
    assert "[slow-disk]" in sent
    assert [word for word in ("recall", "revise", "remember") if word in sent] == []


def test_a_regenerated_answer_is_asked_for_with_the_same_bytes(proxy, upstream, recorded):
    history = [*proxy.chat([user(ABOUT_UV)]), user(ABOUT_COMMITS)]
    proxy.chat(history)
    proxy.chat(history)
    assert upstream.received[1].raw == upstream.received[2].raw
    assert recorded() == [[ABOUT_UV, "Answer number 1.", ABOUT_COMMITS, "Answer number 2.", "Answer number 3."]]


def test_an_edited_message_gets_what_only_the_abandoned_one_got(proxy, upstream):
    start = proxy.chat([user(ABOUT_UV)])
    proxy.chat([*start, user(ABOUT_COMMITS)])
    edited = proxy.chat([*start, user(f"{ABOUT_COMMITS}, please")])
    proxy.chat([*edited, user(ABOUT_UV)])
    assert delivered(upstream) == [["british-spelling"], ["uv-not-pip"], [], ["short-subjects"], [], []]


def test_examples_that_open_every_request_do_not_freeze_the_briefing(proxy, upstream, memory):
    examples = [user("2 + 2"), {"role": "assistant", "content": "4"}]
    proxy.chat([*examples, user("3 + 3")])
    memory.remember(kind="rule", name="no-emoji", text="No emoji.", pinned=True)
    proxy.chat([*examples, user("4 + 4")])
    assert "no-emoji" in delivered(upstream)[0]


def test_an_app_that_brings_the_briefing_itself_gets_no_second(proxy, upstream, memory):
    proxy.chat([{"role": "system", "content": memory.context().text}, user(ABOUT_UV)])
    assert delivered(upstream) == [["british-spelling"], ["uv-not-pip"]]


def as_it_is(history):
    return history


def with_a_clock(history):
    return [{"role": "system", "content": f"The time is 10:{len(history)}."}, *history]


def latest_only(history):
    return history[-3:]


def first_and_latest(history):
    return [*history[:2], *history[2:][-3:]]


def without_thoughts(history):
    return [
        message | {"content": [{"type": "text", "text": message["content"].split("</think>")[-1]}]}
        for message in history
    ]


@pytest.mark.parametrize("resent", [as_it_is, with_a_clock, latest_only, first_and_latest, without_thoughts])
def test_resent_history_is_recorded_once(proxy, upstream, recorded, runtime, resent):
    thought = "<think>Hmm.</think>" if resent is without_thoughts else ""
    upstream.say = lambda body: f"{thought}Answer {len(upstream.received)}"
    history = []
    for prompt in ("Plan a trip", "go on", "go on", "Shorter", "go on"):
        history += [user(prompt), proxy.chat(resent([*history, user(prompt)]))[-1]]
    assert recorded() == [[message["content"] for message in history]]
    places = sorted(turn.source["turn"] - (resent is with_a_clock) for turn in Turns(runtime.store.db).entries(None))
    assert places == list(range(10))


def test_a_retry_is_recorded_once_and_a_later_chat_that_opens_alike_apart(proxy, upstream, recorded, monkeypatch):
    upstream.say = lambda body: "Hello."
    proxy.chat([user("Good morning")])
    proxy.chat([user("Good morning")])
    monkeypatch.setattr(conversations, "RETRY_MINUTES", 0)
    proxy.chat([user("Good morning")])
    assert recorded() == [["Good morning", "Hello."]] * 2


def test_nothing_new_is_added_in_a_pause_and_what_was_said_never_returns(proxy, upstream, memory, recorded):
    history = proxy.chat([user(ABOUT_UV)])
    proxy.restart()
    memory.call("pause")
    history = proxy.chat([*history, user(ABOUT_COMMITS)])
    assert delivered(upstream) == [["british-spelling"], ["uv-not-pip"], [], []]
    memory.call("resume")
    proxy.chat([*history, user("Back to work")])
    assert recorded() == [[ABOUT_UV, "Answer number 1.", "Back to work", "Answer number 3."]]


def test_a_chat_begun_in_a_pause_keeps_its_start(proxy, upstream, memory):
    proxy.chat([user(ABOUT_UV)])
    memory.call("pause")
    history = proxy.chat([user(ABOUT_UV)])
    assert b"toldonce" not in upstream.last.raw
    memory.call("resume")
    proxy.chat([*history, user("thanks")])
    assert delivered(upstream) == [[], [], ["british-spelling"]]


def test_a_secret_reaches_the_model_and_no_file(proxy, upstream, recorded, home):
    proxy.chat([user("Why does DB_PASSWORD=hunter9x psql fail?")])
    assert b"hunter9x" in upstream.last.raw
    assert "psql fail" in recorded()[0][0]
    assert files_holding(home, "hunter9x") == []


def test_a_header_names_the_project(proxy, upstream, home, tmp_path, capsys):
    folder = make_repository(tmp_path / "café")
    with Memory(home=home, project=folder) as other:
        other.remember(kind="rule", name="tabs", text="Indent with tabs.", pinned=True)
    for named, expected in (("café", ["tabs"]), (str(folder), ["tabs"]), ("", ["british-spelling"]), ("typo", [])):
        proxy.chat([user("hello")], **{"X-Toldonce-Project": named.encode()})
        assert delivered(upstream)[0] == expected
        assert "x-toldonce-project" not in upstream.last.headers
    assert "No project is named 'typo'" in capsys.readouterr().err


def test_a_header_turns_memory_off(proxy, upstream, recorded):
    proxy.chat([user(ABOUT_UV)], **{"X-Toldonce": "off"})
    assert (upstream.last.body["messages"], recorded()) == ([user(ABOUT_UV)], [])


def test_a_correction_in_two_chats_reaches_claude_code(proxy, upstream, runtime, project):
    upstream.say = lambda body: "I formatted the invoice dates as MM/DD/YYYY."
    for request in ("Format the dates on the invoice", "Put the due date on the invoice"):
        history = proxy.chat([user(request)])
        proxy.chat([*history, user("No, that's wrong. Never use American dates on invoices, always use ISO 8601.")])
    proxy.restart()
    claude = Agent(runtime, project)
    assert "ISO 8601" in claude.start() + claude.prompt("Format the dates on the new invoice")


def test_stored_hashes_keep_their_meaning(runtime):
    """Conversations that an earlier release stored are found by this value."""
    answer = {"role": "assistant", "content": "Hi.", "tool_calls": [{"id": "c1", "function": {}}]}
    request = ChatRequest(format_of("/v1/chat/completions"), {}, [{"role": "system"}, user("héllo"), answer])
    location = conversations.ProjectLocation(None, "", "shop", False)
    exchange = conversations.Exchange(conversations.SeenMessages(runtime.store.sessions.db), location, request)
    assert exchange.hashes[-1].hex() == "5997e196f82ad9940a2c0fae41d98c38"


def test_a_purged_entry_is_not_added_again(proxy, upstream, memory, home):
    history = proxy.chat([user(ABOUT_UV)])
    proxy.restart()
    memory.call("purge", name="uv-not-pip", yes=True)
    proxy.chat([*history, user("thanks")])
    assert b"never pip" not in upstream.last.raw
    assert files_holding(home, "never pip") == []
