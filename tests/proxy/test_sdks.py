"""The official SDKs, through the proxy."""

import json

import anthropic
import openai
import pytest

from tests.proxy.running import ABOUT_COMMITS, ABOUT_UV, user
from tests.scripted import Call
from tests.support import files_holding, names_in

KEY = "the-users-own-key-4711"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
streaming = pytest.mark.parametrize("streams", [False, True])


@pytest.fixture(autouse=True)
def calls_then_answers(upstream):
    upstream.say = lambda body: Call("weather", {"city": "Oslo"}) if len(upstream.received) == 1 else "It rains."


@streaming
def test_chat_completions(proxy, upstream, recorded, home, streams):
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=KEY)
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]

    def ask(messages):
        if not streams:
            return client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
        with client.chat.completions.stream(model="m", messages=messages, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message

    history = [{"role": "system", "content": "Be brief."}, user(ABOUT_UV)]
    called = ask(history)
    assert json.loads(called.tool_calls[0].function.arguments) == {"city": "Oslo"}
    result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "content": "rain"}
    assert ask([*history, called, result]).content == "It rains."

    first, second = (request.body for request in upstream.received)
    assert [names_in(message["content"]) for message in first["messages"]] == [["british-spelling"], ["uv-not-pip"]]
    assert first["messages"][0]["content"].startswith("Be brief.\n\n[toldonce]")
    assert (second["messages"][:2], second["messages"][3], second["tools"]) == (first["messages"], result, tools)
    assert upstream.last.headers["authorization"] == f"Bearer {KEY}"
    assert recorded() == [[ABOUT_UV, "It rains."]]
    assert files_holding(home, KEY) == []


@streaming
def test_anthropic_messages(proxy, upstream, recorded, home, streams):
    client = anthropic.Anthropic(base_url=proxy.url, api_key=KEY)
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    given = {"model": "m", "max_tokens": 50, "system": system, "tools": [{"name": "weather", "input_schema": SCHEMA}]}

    def ask(messages):
        if not streams:
            return client.messages.create(messages=messages, **given).content
        with client.messages.stream(messages=messages, **given) as stream:
            return stream.get_final_message().content

    called = ask([user(ABOUT_UV)])
    assert called[0].input == {"city": "Oslo"}
    result = user([{"type": "tool_result", "tool_use_id": called[0].id, "content": ABOUT_COMMITS}])
    assert ask([user(ABOUT_UV), {"role": "assistant", "content": called}, result])[0].text == "It rains."

    first, second = (request.body for request in upstream.received)
    assert (first["system"][:1], names_in(first["system"][1]["text"])) == (system, ["british-spelling"])
    assert names_in(first["messages"][0]["content"][1]["text"]) == ["uv-not-pip"]
    assert (second["system"], second["messages"][::2]) == (first["system"], [*first["messages"], result])
    assert KEY in str(upstream.last.headers)
    assert recorded() == [[ABOUT_UV, "It rains."]]
    assert files_holding(home, KEY) == []


def responder(proxy, streams):
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=KEY)

    def ask(**given):
        answer = client.responses.create(model="m", stream=streams, **given)
        return list(answer)[-1].response if streams else answer

    return ask


@streaming
def test_responses_with_the_history_resent(proxy, upstream, recorded, streams):
    ask = responder(proxy, streams)
    called = ask(input=ABOUT_UV, tools=[{"type": "function", "name": "weather", "parameters": SCHEMA}]).output
    result = {"type": "function_call_output", "call_id": called[0].call_id, "output": "rain"}
    assert ask(input=[user(ABOUT_UV), *called, result]).output_text == "It rains."

    first, second = (request.body for request in upstream.received)
    assert (names_in(first["instructions"]), names_in(first["input"])) == (["british-spelling"], ["uv-not-pip"])
    assert (second["instructions"], second["input"][::2]) == (first["instructions"], [user(first["input"]), result])
    assert recorded() == [[ABOUT_UV, "It rains."]]


@streaming
@pytest.mark.parametrize("link", ["previous_response_id", "conversation"])
def test_responses_whose_history_the_server_keeps(proxy, upstream, recorded, streams, link):
    upstream.say = lambda body: "Done."
    ask, prompts = responder(proxy, streams), [ABOUT_UV, ABOUT_COMMITS, ABOUT_UV, ABOUT_UV]
    linked = {link: "conv_1"} if link == "conversation" else {}
    for prompt in prompts:
        answer = ask(input=prompt, **linked)
        linked = linked if link == "conversation" else {link: answer.id}

    sent = [request.body for request in upstream.received]
    assert [names_in(body["input"]) for body in sent] == [["uv-not-pip"], ["short-subjects"], [], []]
    assert [names_in(text) for text in {body["instructions"] for body in sent}] == [["british-spelling"]]
    assert recorded() == [[text for prompt in prompts for text in (prompt, "Done.")]]
