import json

import pytest

from tests.ingest.transcripts import calls, chat, ingest_chats, turns_of, words, write_lines
from toldonce import Memory
from toldonce.clients.transcripts.chat import read_chats, steps_of
from toldonce.errors import BadInput
from toldonce.ingest.events import read_events
from toldonce.model import times

CHAT = chat("Café?", "Oui.")
ONE_LINE = json.dumps(CHAT, ensure_ascii=False)


@pytest.mark.parametrize(
    "text",
    [
        ONE_LINE,
        json.dumps(CHAT, indent=2),
        json.dumps(CHAT["messages"]),
        json.dumps([CHAT], indent=1),
        "\n".join(map(json.dumps, CHAT["messages"])),
        "\ufeff\r\n" + ONE_LINE + "\r\n\r\n",
        ONE_LINE.replace("role", "Role").replace("user", "USER").replace("messages", "Messages"),
    ],
)
def test_every_layout_of_one_chat_reads_the_same(tmp_path, text):
    (tmp_path / "chat.json").write_bytes(text.encode())
    assert list(read_chats(tmp_path / "chat.json")) == list(read_chats(write_lines(tmp_path / "clean.json", [CHAT])))
    assert words(read_chats(tmp_path / "chat.json")) == ["Café?"]


OPENAI = [
    {"role": "user", "content": "Build."},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "sh", "arguments": '{"command": "make"}'}}]},
    {"role": "tool", "tool_call_id": "1", "content": "Exit code 2"},
    {"role": "assistant", "content": "It broke."},
]
RESPONSES = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Build."}]},
    {"type": "function_call", "id": "x", "call_id": "1", "name": "sh", "arguments": '{"cmd": "make"}'},
    {"type": "function_call_output", "call_id": "1", "output": "Exit code: 2"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It broke."}]},
]
ANTHROPIC = [
    {"role": "user", "content": [{"type": "image", "source": {}}, {"type": "text", "text": "Build."}]},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "sh", "input": {"command": "make"}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "no", "is_error": True}]},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "It broke."}]},
]
GEMINI = [
    {"parts": [{"text": "Build."}]},
    {"role": "model", "parts": [{"functionCall": {"name": "sh", "args": {"command": "make"}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "sh", "response": {"error": "no"}}}]},
    {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "It broke."}]},
]


@pytest.mark.parametrize("messages", [OPENAI, RESPONSES, ANTHROPIC, GEMINI])
def test_each_vendors_messages(messages):
    steps = list(steps_of([{"role": "system", "content": "Always be brief."}, *messages]))
    assert (words(steps), words(steps, "agent"), calls(steps)) == (["Build."], ["It broke."], [("failed", "make")])
    assert (steps[0].index, steps[-1].index) == (1, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("hello", "is not JSON"),
        (f"{ONE_LINE}\n{{oops", "line 2 is not JSON"),
        (f'{ONE_LINE}\n{{"id": "x"}}', "line 2 has no list of `messages`"),
        ('{"messages": ["hello"]}', "message 0 is not an object"),
        ('[{"role": "Ann", "content": "Hi"}]', "has the role 'Ann'"),
        ('[{"role": "user", "content": 5}]', "must be text"),
        ('[{"role": "user", "text": "Hi"}]', "has no `content`"),
        (json.dumps(CHAT | {"started": "01/02/2024"}), "ambiguous"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_chat_names_its_cause_and_stores_nothing(memory, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(BadInput, match=cause):
        memory.call("ingest", chat=[write_lines(tmp_path / "good.json", [CHAT]), tmp_path / "bad.json"])
    assert turns_of(memory) == []


@pytest.mark.parametrize("started", ["2023-05-08T13:56:00Z", "8 May 2023 1:56 pm UTC", 1683554160, 1683554160000])
def test_a_chats_start_dates_its_turns(memory, tmp_path, started):
    ingest_chats(memory, tmp_path, chat("Hello.", started=started))
    assert memory.recall(kind="turn").hits[0].created == "2023-05-08T13:56:00.000000Z"


@pytest.mark.parametrize("started", ["0001-01-01T00:00:00Z", "9999-12-31T00:00:00Z", 0, None, ""])
def test_a_dummy_start_counts_as_none(memory, tmp_path, started):
    ingest_chats(memory, tmp_path, chat("Hello.", started=started))
    assert times.age(memory.recall(query="hello").hits[0].created) == "today"


def test_a_chat_without_an_id_is_known_again_when_it_has_grown(memory, tmp_path):
    ingest_chats(memory, tmp_path, chat("Hi.", "Hello."), chat("Hi.", "Yes?"))
    assert ingest_chats(memory, tmp_path, chat("Hi.", "Hello.", "Bye.")).new == {"conversation": 1, "human turn": 1}


def test_a_message_that_cannot_be_read_is_counted_once(memory, tmp_path):
    log = chat("Hi.")
    log["messages"].append({"role": "assistant", "tool_calls": [{"function": {}}]})
    (warning,) = ingest_chats(memory, tmp_path, log).warnings
    assert warning.startswith("Could not read 1 record in 1 file (chat: 1 KeyError)")
    assert turns_of(memory) == ["Hi."]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(("option", "value"), [("chat", CHAT), ("events", {"text": "Café closed."})])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_log_in_another_encoding_is_refused_and_not_garbled(memory, tmp_path, encoding, option, value, indent):
    (tmp_path / "log.json").write_text(json.dumps(value, ensure_ascii=False, indent=indent), encoding=encoding)
    with pytest.raises(BadInput, match="is not UTF-8"):
        memory.call("ingest", **{option: [tmp_path / "log.json"]})


def test_two_projects_may_use_one_id(memory, home, tmp_path):
    ingest_chats(memory, tmp_path, chat("Ours.", id="1"))
    (tmp_path / "other").mkdir()
    with Memory(home=home, project=tmp_path / "other") as other:
        ingest_chats(other, tmp_path, chat("Theirs.", id="1"))
        assert (turns_of(memory), turns_of(other)) == (["Ours."], ["Theirs."])


def test_events_are_taken_once_and_a_repeat_is_an_event_too(memory, tmp_path):
    event = {"text": "The deploy timed out.", "command": "make deploy", "fix": "make deploy REGION=eu"}
    path = write_lines(tmp_path / "events.jsonl", [event, event])
    assert list(read_events(path))[1].fix == "make deploy REGION=eu"
    assert memory.call("ingest", events=[path]).new["event"] == 2
    assert memory.call("ingest", events=[path]).new == {}


@pytest.mark.parametrize("folder", ["~/shop", " {home}/shop\n"])
def test_an_events_folder_and_session_are_read_as_meant(tmp_path, user_home, folder):
    event = {"text": "It broke.", "folder": folder.format(home=user_home), "session": 0}
    conversation, _ = read_events(write_lines(tmp_path / "events.jsonl", [event]))
    assert (conversation.id, conversation.folder) == ("0", str(user_home / "shop"))


@pytest.mark.parametrize(
    ("event", "cause"),
    [({}, "no `text`"), ({"text": 1}, "must be text"), ({"text": "x", "kind": "joy"}, "kind"), (3, "not an object")],
)
def test_a_bad_event_names_its_cause(memory, tmp_path, event, cause):
    with pytest.raises(BadInput, match=cause):
        memory.call("ingest", events=[write_lines(tmp_path / "events.jsonl", [event])])
