"""The exports of ChatGPT and Claude.ai."""

import json
import zipfile

import pytest

from tests.ingest.transcripts import chat, turns_of, words, write_lines
from tests.support import files_holding
from toldonce.clients.transcripts import export_files
from toldonce.clients.transcripts.chat import read_chats
from toldonce.errors import BadInput, TooLarge


def node(parent, role, *parts, at=0, kind="text", **fields):
    content = {"content_type": kind, "parts": list(parts)}
    message = {"author": {"role": role}, "create_time": 1_770_000_000 + at, "content": content} | fields
    return {"parent": parent, "message": message}


def chatgpt(name="g1", current=None, **nodes):
    mapping = {"root": {"parent": None, "message": None}} | nodes
    return {"title": None, "create_time": 1_770_000_000.5, "mapping": mapping, "current_node": current, "id": name}


def message(name, sender, text, minute, **fields):
    content = [{"type": "text", "text": text}]
    return {"uuid": name, "sender": sender, "content": content, "created_at": f"2026-02-02T10:0{minute}:00Z"} | fields


def claude_ai(*messages, **fields):
    return {"uuid": "c1", "created_at": "2026-02-02T10:00:00Z", "chat_messages": list(messages)} | fields


def saved(path, *chats):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(chats))
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in files.items():
            archive.writestr(name, json.dumps(value))
    return path


QUEUE = chatgpt(a=node("root", "user", "Which queue?", at=1), b=node("a", "assistant", "Nats.", at=2))
FONTS = claude_ai(message("a", "human", "Which font?", 1), message("b", "assistant", "Bitter.", 2))


def test_only_what_chatgpt_showed_is_read(tmp_path):
    spoken = {"content_type": "audio_transcription", "text": "And in winter?"}
    export = chatgpt(
        current="h",
        a=node("root", "user", "I am a nurse.", metadata={"is_visually_hidden_from_conversation": True}),
        b=node("a", "user", {"asset_pointer": "file-1"}, "What is this plant?", kind="multimodal_text"),
        c=node("b", "assistant", "Hm.", kind="thoughts"),
        d=node("c", "assistant", "plant with red berries", recipient="web"),
        e=node("d", "tool", "Ten results."),
        f=node("e", "assistant", "A rowan. \ue200cite\ue202turn0search1\ue201"),
        g=node("f", "user", spoken, kind="multimodal_text"),
        h=node("g", "assistant", "It is bare【4†source】."),
    )
    items = list(read_chats(saved(tmp_path / "conversations.json", export)))
    assert (items[0].id, items[0].client, items[0].started) == ("g1", "chatgpt", "2026-02-02T02:40:00.500000Z")
    assert words(items) == ["What is this plant?", "And in winter?"]
    assert words(items, "agent") == ["A rowan.", "It is bare."]


def test_only_what_claude_said_is_read(tmp_path):
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "tool_use"}, {"type": "text", "text": "A lease."}]
    export = claude_ai(
        message("a", "human", "What is this?", 1, attachments=[{"extracted_content": "Never keep pets."}]),
        message("b", "assistant", "", 2, content=blocks) | {"text": "Hm. A lease."},
        message("c", "human", "", 3, content=[]) | {"text": "Thanks."},
    )
    items = list(read_chats(saved(tmp_path / "conversations.json", export)))
    assert [(item.role, item.text) for item in items[1:]] == [
        ("human", "What is this?"),
        ("agent", "A lease."),
        ("human", "Thanks."),
    ]


def test_an_edit_in_a_later_export_takes_the_old_branch_back(memory, tmp_path):
    first = {"a": node("root", "user", "Always use Redis.", at=1), "b": node("a", "assistant", "Redis it is.", at=2)}
    edit = {"c": node("root", "user", "Use files.", at=3), "d": node("c", "assistant", "Files it is.", at=4)}
    again = {"e": node("c", "assistant", "As you wish.", at=5)}
    memory.call("ingest", paths=[saved(tmp_path / "1.json", chatgpt(current="b", **first))])
    assert turns_of(memory) == ["Always use Redis.", "Redis it is."]
    memory.call("ingest", paths=[saved(tmp_path / "2.json", chatgpt(current="d", **first, **edit, **again))])
    assert turns_of(memory) == ["Use files.", "Files it is."]
    assert memory.recall(query="Redis").hits == []


@pytest.mark.parametrize(("leaf", "prompt"), [(None, "Use files."), ("b", "Use Redis.")])
def test_claude_shows_the_branch_that_it_names_or_else_the_newest(tmp_path, leaf, prompt):
    export = claude_ai(
        message("a", "human", "Use Redis.", 1, parent_message_uuid="0000"),
        message("b", "assistant", "Done.", 2, parent_message_uuid="a"),
        message("c", "human", "Use files.", 3, parent_message_uuid="0000"),
        current_leaf_message_uuid=leaf,
    )
    assert words(read_chats(saved(tmp_path / "conversations.json", export))) == [prompt]


def test_messages_before_a_missing_one_stay(tmp_path):
    export = chatgpt(current="c", a=node("root", "user", "One."), c=node("lost", "user", "Two."))
    assert words(read_chats(saved(tmp_path / "conversations.json", export))) == ["One.", "Two."]


def test_the_download_and_its_folder_give_the_same_turns_once(memory, tmp_path):
    other = chatgpt("g2", a=node("root", "user", "Which cache?", at=9))
    files = {"conversations-000.json": [QUEUE], "conversations-001.json": [other], "user.json": {"email": "a@b.c"}}
    download = zipped(tmp_path / "export.zip", files | {"shared_conversations.json": [{"id": "g1"}]})
    assert memory.call("ingest", paths=[download]).render() == "Read 2 conversations, 2 human turns, 1 agent turn."
    with zipfile.ZipFile(download) as archive:
        archive.extractall(tmp_path / "unpacked")
    for given in ({"paths": [tmp_path / "unpacked"]}, {"chat": [tmp_path / "unpacked"]}, {"chat": [download]}):
        assert memory.call("ingest", **given).render() == "Nothing new."
    assert "in chatgpt" in memory.recall(query="Which queue?").render()


def test_a_private_span_and_its_answer_stay_out(memory, home, tmp_path):
    export = claude_ai(message("a", "human", "Hi <private>zanzibar</private>", 1), message("b", "assistant", "Ah.", 2))
    memory.call("ingest", chat=[zipped(tmp_path / "data.dms", {"data/conversations.json": [export]})])
    assert (turns_of(memory), files_holding(home, "zanzibar")) == (["Hi"], [])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + json.dumps([QUEUE, FONTS], indent=2).replace("\n", "\r\n"),
        json.dumps({"conversations": [QUEUE, FONTS]}),
        f"{json.dumps(QUEUE)}\n\n{json.dumps(FONTS)}\n",
    ],
)
def test_every_layout_reads_the_same_in_pieces(tmp_path, monkeypatch, text):
    monkeypatch.setattr(export_files, "_CHUNK_CHARACTERS", 40)
    (tmp_path / "export.json").write_bytes(text.encode())
    assert words(read_chats(tmp_path / "export.json")) == ["Which queue?", "Which font?"]


def test_a_broken_conversation_is_counted_and_the_rest_are_read(memory, tmp_path):
    circle = chatgpt("g3", a=node("b", "user", "One."), b=node("a", "user", "Two."))
    done = memory.call("ingest", chat=[saved(tmp_path / "conversations.json", QUEUE, {"id": "g2"}, circle, FONTS)])
    assert "Could not read 2 records" in done.render()
    assert len(turns_of(memory)) == 4


def test_a_file_that_cannot_be_read_whole_is_refused(memory, tmp_path, monkeypatch):
    path, download = tmp_path / "conversations.json", tmp_path / "export.zip"
    for cut in (1, 50):
        path.write_text(json.dumps([QUEUE, FONTS])[:-cut])
        with pytest.raises(BadInput, match="is cut off"):
            memory.call("ingest", chat=[path])
    with pytest.raises(BadInput, match=r"holds no conversations\.json"):
        memory.call("ingest", paths=[zipped(download, {"notes.json": []})])
    download.write_bytes(zipped(download, {"conversations.json": [QUEUE]}).read_bytes()[:-40])
    with pytest.raises(BadInput, match="Download the export again"):
        memory.call("ingest", paths=[download])
    monkeypatch.setattr(export_files, "_CHUNK_CHARACTERS", 40)
    monkeypatch.setattr(export_files, "CHAT_CHARACTERS", 100)
    with pytest.raises(TooLarge, match="conversation 1 is not JSON, or over the limit"):
        memory.call("ingest", paths=[saved(path, QUEUE)])
    monkeypatch.setattr(export_files, "EXPORT_BYTES", 100)
    with pytest.raises(TooLarge, match="bytes of conversations"):
        memory.call("ingest", paths=[zipped(download, {"conversations.json": [QUEUE]})])
    assert turns_of(memory) == []


def test_a_log_with_parts_in_its_content_is_read_and_one_without_text_is_reported(memory, tmp_path):
    log = write_lines(tmp_path / "log.json", [chat({"content_type": "text", "parts": ["Third floor."]})])
    memory.call("ingest", chat=[log])
    assert turns_of(memory) == ["Third floor."]
    assert "gave no turns" in memory.call("ingest", chat=[write_lines(log, [chat([{"type": "image"}])])]).render()
