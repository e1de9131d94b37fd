"""Responses that the upstream makes in the background, and the client polls for."""

import json

import openai
import pytest


@pytest.fixture
def client(proxy, upstream):
    """The upstream queues each response, and has finished it at the second poll."""
    polls = {}

    def handle(http, received):
        if received.method == "POST":
            queued = {"id": f"resp_{len(polls) + 1}", "status": "queued", "background": True, "output": []}
            polls[queued["id"]] = 0
            if not received.body.get("stream"):
                return http.whole(queued)
            http.open_stream()
            http.chunk(f"data: {json.dumps({'type': 'response.created', 'response': queued})}\n\n".encode())
            return http.chunk(b"")
        response_id = received.path.rpartition("/")[2]
        polls[response_id] += 1
        status, text = ("completed", f"Answer {response_id}.") if polls[response_id] > 1 else ("in_progress", "Ans")
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return http.whole({"id": response_id, "status": status, "output": [item]})

    upstream.handle = handle
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none") as opened:
        yield opened


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("resends", [False, True])
def test_polled_answers_are_recorded_once_in_one_conversation(client, recorded, stream, resends):
    history, previous = [], openai.omit
    for number in (1, 2, 3):
        history = [*(history if resends else []), {"role": "user", "content": f"Question {number}?"}]
        made = client.responses.create(
            model="m", input=history, background=True, previous_response_id=previous, stream=stream
        )
        response_id = list(made).pop().response.id if stream else made.id
        for _ in range(3):
            response = client.responses.retrieve(response_id)
        history.append({"role": "assistant", "content": response.output_text})
        previous = openai.omit if resends else response_id
    assert recorded() == [[text for n in (1, 2, 3) for text in (f"Question {n}?", f"Answer resp_{n}.")]]


def test_an_answer_that_is_never_fetched_here_still_chains_the_conversation(client, recorded):
    first = client.responses.create(model="m", input="One?", background=True)
    client.responses.create(model="m", input="Two?", background=True, previous_response_id=first.id)
    assert recorded() == [["One?", "Two?"]]
