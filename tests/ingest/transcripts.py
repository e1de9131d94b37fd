"""Small transcripts in each client's shape."""

import json

from toldonce.clients.registry import reader_for
from toldonce.model import times
from toldonce.model.conversation import ToolCall, Turn

REFUSAL = "The user doesn't want to proceed with this tool use."


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read(path):
    """Return a transcript's items. A skipped record would otherwise pass for one that was rightly left out."""
    reader = reader_for(path)
    items = list(reader.read())
    assert not reader.skipped
    return items


def words(items, role="human"):
    return [item.text for item in items if isinstance(item, Turn) and item.role == role]


def calls(items):
    return [(item.outcome, item.command or item.tool) for item in items if isinstance(item, ToolCall)]


def chat(*texts, **fields):
    """Return a chat in which the user and the assistant take turns."""
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)], **fields}


def ingest_chats(memory, folder, *chats, **options):
    return memory.call("ingest", chat=[write_lines(folder / "chats.jsonl", chats)], **options)


def turns_of(memory, **options):
    return [hit.text for hit in reversed(memory.recall(kind="turn", k=1000, **options).hits)]


class Claude:
    def __init__(self, folder, session="s1"):
        self.common = {"parentUuid": None, "isSidechain": False, "cwd": str(folder), "sessionId": session}
        self.records = []

    def add(self, kind, **fields):
        self.records.append(self.common | {"type": kind, "timestamp": times.now()} | fields)
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def agent(self, text):
        return self.add("assistant", message={"role": "assistant", "content": [{"type": "text", "text": text}]})

    def runs(self, command, error=None, tool="Bash", **fields):
        call = f"call-{len(self.records)}"
        use = {"type": "tool_use", "id": call, "name": tool, "input": {"command": command}}
        self.add("assistant", message={"role": "assistant", "content": [use]})
        result = {"type": "tool_result", "tool_use_id": call, "content": error or "fine", "is_error": bool(error)}
        return self.user([result], **fields)

    def save(self, user_home):
        return write_lines(user_home / f".claude/projects/slug/{self.common['sessionId']}.jsonl", self.records)


def codex_meta(folder, **fields):
    return {"type": "session_meta", "payload": {"id": "codex-1", "cwd": str(folder), **fields}}


def codex_event(kind, **fields):
    return {"timestamp": "2026-03-01T10:00:00.000Z", "type": "event_msg", "payload": {"type": kind, **fields}}


def codex_item(kind, **fields):
    return codex_event("item_completed", item={"type": kind, **fields})


def codex_response(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def gemini_header(**fields):
    return {"sessionId": "gemini-1", "projectHash": "0", "startTime": "2026-03-01T10:00:00Z", "kind": "main", **fields}


def gemini_message(number, kind, text, **fields):
    return {"id": str(number), "type": kind, "content": [{"text": text}], **fields}


class LinkedClaude(Claude):
    """Each record has a uuid and names its parent, as real ones do."""

    parent = None

    def add(self, kind, **fields):
        parent = self.parent if self.parent is not None else self.records[-1]["uuid"] if self.records else None
        self.parent = None
        return super().add(
            kind, **{"uuid": f"{self.common['sessionId']}-{len(self.records)}", "parentUuid": parent or None} | fields
        )

    def rewind_to(self, position):
        """Have the next record follow the one before that position."""
        self.parent = self.records[position - 1]["uuid"] if position else ""
        return self


def opencode_message(minute, role, text):
    at = 1_770_000_000_000 + minute * 60_000
    info = {"id": f"m{minute}", "role": role, "time": {"created": at, "completed": at}}
    return {"info": info, "parts": [{"type": "text", "text": text}]}


def opencode_export(folder, messages, **info):
    header = {"id": "ses_1", "directory": str(folder), "time": {"created": 1_770_000_000_000}}
    return {"info": header | info, "messages": messages}


def opencode_2_export(folder, messages):
    time = {"created": 1_770_000_000_000, "completed": 1_770_000_000_001}
    info = {"id": "ses_1", "time": time, "location": {"directory": str(folder)}}
    return {"info": info, "messages": [{"time": time} | message for message in messages]}


def opencode_2_tool(name, given, output="", error=None, **metadata):
    done = {"status": "completed", "content": [{"type": "text", "text": output}], "metadata": metadata}
    state = {"status": "error", "error": {"message": error}} if error else done
    return {"type": "tool", "name": name, "state": state | {"input": given}}


class Qwen:
    def __init__(self, folder):
        self.folder, self.records = str(folder), []

    def add(self, kind, parts, **fields):
        place = {"uuid": f"u{len(self.records)}", "parentUuid": self.records[-1]["uuid"] if self.records else None}
        common = {"sessionId": "s1", "timestamp": "2026-01-01T10:00:00.000Z", "type": kind, "cwd": self.folder}
        self.records.append(place | common | {"message": {"role": "user", "parts": parts}} | fields)
        return self

    def user(self, *texts, **fields):
        return self.add("user", [{"text": text} for text in texts], **fields)

    def calls(self, name, arguments, response, **result):
        call = {"id": f"c{len(self.records)}", "name": name}
        self.add("assistant", [{"functionCall": call | {"args": arguments}}])
        return self.add("tool_result", [{"functionResponse": call | {"response": response}}], toolCallResult=result)

    def runs(self, command, output, code):
        ending = f"Error: (none)\nExit Code: {code}\nSignal: 0\nProcess Group PGID: 7"
        report = f"Command: {command}\nDirectory: (root)\nOutput: {output}\n{ending}"
        return self.calls("run_shell_command", {"command": command}, {"output": report})
