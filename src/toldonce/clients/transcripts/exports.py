"""The conversations in an export of ChatGPT or Claude.ai.

Each is a tree: an edited prompt or a regenerated answer starts a branch. The branch that the app shows stands, and the
others are withdrawn, as after a rewind.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from toldonce.clients.transcripts.export_files import exported_chats
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Item,
    Record,
    Skipped,
    parse_timestamp,
    text_parts,
    turn_of,
)
from toldonce.clients.transcripts.withheld import Withheld
from toldonce.model.conversation import Aside, Conversation, Role, Turn

# In place of a client's name.
CHATGPT, CLAUDE_AI = "chatgpt", "claude.ai"

# Another role raises, so that the conversation is counted as unread.
_ROLES: dict[str, Role | None] = {"user": "human", "human": "human", "assistant": "agent", "system": None, "tool": None}
_CITATION = re.compile(r" ?(?:\ue200[^\ue200\ue201]*\ue201|【\d[^【】†]*†[^【】]*】)|[\ue200-\ue206]")
_THOUGHTS = re.compile(r"<antThinking>[^<]*</antThinking>\s*")


class _Node(NamedTuple):
    parent: str | None
    role: Role | None = None  # None for what is no turn: the root, a tool's call or output, hidden context
    texts: tuple[str, ...] = ()
    at: str = ""


def read_export(path: Path, skipped: Skipped) -> Iterator[Item]:
    """Yield each conversation and then its turns, and count in `skipped` those that cannot be read."""
    for chat in exported_chats(path):
        try:
            yield from list(_claude_ai(chat) if "chat_messages" in chat else _chatgpt(chat))
        except SHAPE_ERRORS as error:
            skipped[type(error).__name__] += 1


def _chatgpt(chat: Record) -> Iterator[Item]:
    name = chat.get("conversation_id") or chat["id"]
    yield Conversation(id=str(name), client=CHATGPT, started=parse_timestamp(chat.get("create_time")))
    yield from _turns({key: _chatgpt_node(node) for key, node in chat["mapping"].items()}, chat.get("current_node"))


def _chatgpt_node(node: Record) -> _Node:
    message = node.get("message") or {}
    content, metadata = message.get("content") or {}, message.get("metadata") or {}
    is_shown = (
        content.get("content_type") in ("text", "multimodal_text")
        and message.get("recipient") in ("all", None)
        and message.get("channel") != "analysis"
        and not (metadata.get("is_visually_hidden_from_conversation") or metadata.get("is_user_system_message"))
    )
    role = _ROLES[message["author"]["role"].strip().lower()] if is_shown else None
    texts = tuple(_CITATION.sub("", text) for text in text_parts(content.get("parts"))) if role else ()
    return _Node(node.get("parent"), role, texts, parse_timestamp(message.get("create_time")))


def _claude_ai(chat: Record) -> Iterator[Item]:
    yield Conversation(id=str(chat["uuid"]), client=CLAUDE_AI, started=parse_timestamp(chat.get("created_at")))
    nodes: dict[str, _Node] = {}
    previous = None  # older exports name no parents
    for message in chat["chat_messages"]:
        # `text` runs the thoughts and the answer together, so it counts only where there are no blocks.
        blocks = message.get("content") or [{"type": "text", "text": message.get("text")}]
        texts = text_parts([block for block in blocks if block.get("type") in ("text", "voice_note")])
        nodes[message["uuid"]] = _Node(
            message.get("parent_message_uuid") or previous,
            _ROLES[message["sender"].strip().lower()],
            tuple(_THOUGHTS.sub("", text) for text in texts),
            parse_timestamp(message.get("created_at")),
        )
        previous = message["uuid"]
    yield from _turns(nodes, chat.get("current_leaf_message_uuid"))


def _turns(nodes: dict[str, _Node], leaf: str | None) -> Iterator[Item]:
    standing, withdrawn = _branches(nodes, leaf)
    withheld, index = Withheld(), 0
    for node in standing:
        for said in turn_of(node.role, list(node.texts), node.at) if node.role else ():
            if not isinstance(said, Turn):
                withheld.add_private(said.text)
                continue
            if withheld.admits(said):
                yield replace(said, index=index)
            index += 1
    for node in withdrawn:
        for said in turn_of(node.role, list(node.texts), node.at) if node.role else ():
            if isinstance(said, Turn):
                yield Aside(said, standing="withdrawn")


def _branches(nodes: dict[str, _Node], leaf: str | None) -> tuple[list[_Node], list[_Node]]:
    """Return the messages that stand, in order, and those on a branch that forks from the way to the last one."""
    key = leaf if leaf in nodes else max(reversed(nodes), key=lambda each: nodes[each].at, default=None)
    shown: set[str] = set()
    while key in nodes and key not in shown:
        shown.add(key)
        key = nodes[key].parent
    forks = {nodes[each].parent for each in shown}
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for each, node in nodes.items():
        children[node.parent if node.parent in nodes else None].append(each)
    standing: list[_Node] = []
    withdrawn: list[_Node] = []
    stack = [(each, standing) for each in reversed(children[None])]
    while stack:
        each, branch = stack.pop()
        branch = withdrawn if each not in shown and nodes[each].parent in forks else branch
        branch.append(nodes[each])
        stack += [(child, branch) for child in reversed(children[each])]
    if len(standing) + len(withdrawn) < len(nodes):
        raise ValueError("Its messages follow each other in a circle.")
    return standing, withdrawn
