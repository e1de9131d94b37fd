"""Which records of a Claude Code transcript no longer stand, or never were its own.

Each record names its parent. After a rewind or an edit, the next prompt takes the place of an earlier one, whose
branch stays in the file. A forked or resumed session may open with the old one's records, under their old uuids.
"""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from toldonce.clients.transcripts.reader import SHAPE_ERRORS, PromptClaims, Record, json_or_none, numbered_lines
from toldonce.model.conversation import Standing


class _Node(NamedTuple):
    position: int
    after: str | None  # the uuid of the nearest message above it; the client's bookkeeping in between is passed over
    is_message: bool
    prompt: str | None  # of the prompt whose exchange it belongs to


class MessageTree:
    def __init__(self) -> None:
        self.first_own_records: dict[str, Record] = {}  # by session; only `cwd` and `timestamp`
        self._nodes: dict[str, _Node] = {}  # by uuid, in the file's order
        self._timed_prompts: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by session, and by an id of each
        self._is_linked = False

    @classmethod
    def read(cls, path: Path) -> Self:
        tree = cls()
        for position, line in numbered_lines(path):
            with suppress(*SHAPE_ERRORS):
                if not (record := json_or_none(line)).get("isSidechain"):
                    tree._add(position, record)
        return tree

    def standings(self, claim: PromptClaims) -> dict[str, Standing]:
        """Return, by uuid, the standing of each record that is withdrawn or copied."""
        copied = {
            prompts[prompt] for session, prompts in self._timed_prompts.items() for prompt in claim(session, [*prompts])
        }
        found: dict[str, Standing] = dict.fromkeys(self._withdrawn(), "withdrawn")
        return found | {uuid: "copied" for uuid, node in self._nodes.items() if node.prompt in copied}

    def _add(self, position: int, record: Record) -> None:
        kind, uuid, session = record.get("type"), record.get("uuid"), record.get("sessionId")
        if session and kind in ("user", "assistant", "attachment") and not record.get("forkedFrom"):
            self.first_own_records.setdefault(session, {name: record.get(name) for name in ("cwd", "timestamp")})
        if not uuid or uuid in self._nodes:
            return
        above = record.get("parentUuid") or record.get("logicalParentUuid")
        parent = self._nodes.get(above or "")
        self._is_linked |= bool(parent)
        is_prompt = kind == "user" and _is_prompt(record)
        is_message = kind in ("user", "assistant") and not record.get("isMeta")
        after = parent.after if parent and not parent.is_message else above
        if record.get("subtype") == "compact_boundary":
            is_message = True  # what follows it does not take the place of the session's first prompt
        self._nodes[uuid] = _Node(position, after, is_message, uuid if is_prompt else parent and parent.prompt)
        if is_prompt and session and record.get("timestamp") and not record.get("forkedFrom"):
            self._timed_prompts[session][f"{uuid} {record['timestamp']}"] = uuid

    def _withdrawn(self) -> list[str]:
        if not self._is_linked:
            return []
        # A branch that got a prompt after its rival began is alive too, as with one session open in two terminals.
        last_prompt_below: defaultdict[str | None, int] = defaultdict(int)
        latest_rival: dict[str | None, int] = {}
        replaced = set()
        for uuid, node in reversed(self._nodes.items()):
            if node.prompt == uuid:
                last_prompt_below[uuid] = max(last_prompt_below[uuid], node.position)
                if latest_rival.setdefault(node.after, node.position) > last_prompt_below[uuid]:
                    replaced.add(uuid)
            last_prompt_below[node.after] = max(last_prompt_below[node.after], last_prompt_below[uuid])
        for uuid, node in self._nodes.items():
            if node.after in replaced:
                replaced.add(uuid)
        return list(replaced)


def _is_prompt(record: Record) -> bool:
    """Return whether a record in the user's role is something that they entered."""
    content = record["message"]["content"]
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return not (
        any(map(record.get, ("isMeta", "isCompactSummary")))
        or (record.get("origin") or {}).get("kind", "human") != "human"
        or any(block["type"] == "tool_result" for block in blocks)
        or any(block.get("text", "").startswith(("[Request interrupted", "<task-notification")) for block in blocks)
    )
