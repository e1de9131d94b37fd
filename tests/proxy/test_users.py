"""End users and their plain facts, through the proxy."""

import json

import anthropic
import openai
import pytest

from tests.proxy.running import ABOUT_UV, user
from tests.support import files_holding
from toldonce import Memory
from toldonce.proxy.users import user_in

TOLD, ASKED = "Remember that my dog is called Biscuit", "What is my dog called?"
SESSION = "57a121ec-f78c-48c3-a745-e3036a3ecc33"


def test_every_way_to_name_a_user_leads_to_their_memory_alone(proxy, upstream, home):
    gpt = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="key")
    claude = anthropic.Anthropic(base_url=proxy.url, api_key="key")
    ways = [
        lambda who, text: gpt.chat.completions.create(model="m", messages=[user(text)], user=who),
        lambda who, text: gpt.responses.create(model="m", input=text, safety_identifier=who),
        lambda who, text: claude.messages.create(
            model="m", max_tokens=9, messages=[user(text)], metadata={"user_id": who}
        ),
        lambda who, text: proxy.chat([user(text)], **{"X-Toldonce-User": who.encode()}),
    ]
    ways[0]("zoë", TOLD)
    for ask in ways:
        ask("zoë", ASKED)
        assert b"Biscuit" in upstream.last.raw
        for who, text in (("Zoë", ASKED), ("zoë", ABOUT_UV), ("", ABOUT_UV)):
            ask(who, text)
            assert b"toldonce" not in upstream.last.raw
    assert "x-toldonce-user" not in upstream.last.headers
    proxy.chat([user(ASKED)])
    assert b"Biscuit" not in upstream.last.raw
    with Memory(home, user="zoë") as memory:
        assert TOLD in [hit.text for hit in memory.recall(query="dog Biscuit").hits]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (f"user_{'a1' * 32}_account__session_{SESSION}", None),
        (json.dumps({"device_id": "a1", "account_uuid": "", "session_id": SESSION}), None),
        (json.dumps({"session_id": SESSION, "customer": 7}), '{"customer": 7}'),
        ("user_7", "user_7"),
        (0, "0"),
    ],
)
def test_a_session_does_not_split_a_memory(given, expected):
    assert user_in({"metadata": {"user_id": given}}) == expected


def test_a_pause_of_everything_holds_for_users(proxy, memory, home):
    memory.pause(all=True)
    proxy.chat([user(TOLD)], **{"X-Toldonce-User": "ann"})
    proxy.restart()
    assert files_holding(home, "Biscuit") == []


def test_a_fact_comes_back_once_with_the_newer_first_until_it_is_purged(proxy, upstream, memory):
    for text in ("My dog is called Biscuit.", "We renamed the dog, my dog is called Waffle now."):
        proxy.chat([user(text)])
    history = proxy.chat([user(ASKED)])
    assert 0 < upstream.last.raw.find(b"Waffle") < upstream.last.raw.find(b"Biscuit")
    proxy.chat([*history, user("And what is my dog's name again?")])
    assert upstream.last.raw.count(b"Waffle") == 1
    proxy.chat([user("How far can a dog run?")])
    assert b"Waffle" not in upstream.last.raw

    proxy.restart()
    memory.purge(name=next(hit.name for hit in memory.recall(query="Waffle").hits if "Waffle" in hit.text), yes=True)
    proxy.chat([*history, user(ASKED)])
    assert b"Waffle" not in upstream.last.raw


def test_asking_what_is_known_brings_the_users_own_facts(proxy, upstream):
    for text in (TOLD, "I live in Porto.", "The sky is green."):
        proxy.chat([user(text)], **{"X-Toldonce-User": "ann"})
    for who, asked, expected in [
        ("ann", "What do you know about me?", [b"Biscuit", b"Porto"]),
        ("ann", "Who am I?", [b"Biscuit", b"Porto"]),
        ("bob", "What do you know about me?", []),
    ]:
        proxy.chat([user(asked)], **{"X-Toldonce-User": who})
        assert [word for word in (b"Biscuit", b"Porto", b"green") if word in upstream.last.raw] == expected
