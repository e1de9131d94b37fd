"""How an entry reads in a model's context."""

import json
import re
from collections.abc import Container
from dataclasses import replace
from typing import Any, NamedTuple

from toldonce.model import evidence, times
from toldonce.model.checks import Check
from toldonce.model.entry import FIELDS, Content, Entry, has_expired
from toldonce.text.display import clip, for_model, printable

_ONLY_NAMED = "Too long to show here; saved whole by this name."
_SHORTEST_LINE = 250
_AT_A_BREACH = {
    "hold": "the action is held once",
    "tell": "the agent is only told",
    "ask": "the user is asked",
    "block": "the action is refused every time",
}


class Line(NamedTuple):
    text: str
    is_shown: bool  # False if the entry is only named, and so still due


def label(entry: Entry) -> str:
    """Return `[name] (kind, state, age)`."""
    facts: list[str | None] = [
        entry.kind,
        entry.progress,
        entry.verdict,
        "EVIDENCE CONFLICTS" if evidence.is_in_conflict(entry) else None,
        entry.status if entry.status != "active" else None,
    ]
    if entry.due and entry.is_open_task:
        facts.append(f"{'OVERDUE since' if entry.due < times.today() else 'due'} {entry.due}")
    if entry.progress == "doing" and entry.taken_by:
        facts.append(f"taken by {taker(entry.taken_by)}")
    if entry.branches:
        facts.append(f"only on the branch {clip(' or '.join(entry.branches), 60)}")
    if entry.until:
        facts.append(f"{'ended' if has_expired(entry) else 'until'} {entry.until}")
    if entry.origin:
        facts.append(f"from {clip(entry.origin, 60)}" + ("" if entry.accepted else ", not accepted here"))
    elif not entry.accepted:
        facts.append("not accepted here")
    facts.append(times.age(entry.happened or entry.updated))
    return f"[{entry.name}] ({', '.join(filter(None, facts))})"


def taker(taken_by: str) -> str:
    """Return who has a task. Of a session's key, only the client means anything to a reader."""
    client, _, session = taken_by.partition(":")
    return f"a session of {clip(client, 40)}" if session else clip(taken_by, 40)


def cause(entry: Entry, visible: Container[str]) -> str:
    """Return how to name the cause of a doubt. Another project's names stay there."""
    return entry.name if entry.project in visible else "an entry of another project"


def in_turn(commands: str) -> str:
    """Return commands that were run one after another, a line each, so that they do not read as one."""
    return ", then ".join(map(as_code, commands.splitlines()))


def quoted(text: str) -> str:
    """Return it in quotation marks that nothing in it can close, so that it stays the word of whoever said it."""
    return '"' + re.sub(r'(\\*)(["“”„‟＂″]|$)', lambda found: _escaped(found[1], found[2]), text) + '"'


def as_code(text: str) -> str:
    """Return it as a code span that nothing in it can close."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def is_binding(entry: Entry) -> bool:
    """Return whether it says what to do or to leave. Such a text is never cut: its end may reverse its start."""
    return entry.kind in ("rule", "rejection") or entry.pinned or bool(entry.forbids or entry.checks)


def evidence_line(hypothesis: Content) -> str:
    """Return its findings on one line, newest first."""
    return " | ".join(filter(None, map(str.strip, (hypothesis.evidence or "").split("\n"))))


def as_sentence(text: str) -> str:
    return text if re.search(r"[.!?…。！？]\W*$", text) else f"{text}."


def followed_by(text: str, more: str | None) -> str:
    return f"{as_sentence(text)} {more}" if more else text


def because(reason: str) -> str:
    return as_sentence("because " + re.sub(r"(?i)^\s*because\b\W*", "", reason))


def as_reversed(decision: Entry, reason: str | None, successor: str | None) -> Entry:
    """Return a replaced decision as it is to be shown: what it said, and why that was given up."""
    text = f"{quoted(clip(decision.text, 200))} was tried, and reversed"
    text += f" {because(clip(reason, 400))}" if reason else "."
    text += f" In its place: {successor}." if successor else ""
    as_said: dict[str, Any] = dict.fromkeys(decision.notes) | {"pinned": False, "forbids": [], "checks": []}
    return replace(decision, text=text, stale=None, **as_said)


def check_lines(content: Content) -> list[str]:
    """Return in words what each check does, and what happens at a breach."""
    said = []
    for stored in content.checks:
        check = Check.from_stored(stored)
        unread = f"Not checked, as this version cannot read it: {json.dumps(stored, ensure_ascii=False)}"
        said.append(f"Check: {check.describe()}." if check else unread)
    if content.checks or content.enforce != "hold":
        said.append(f"At a breach, {_AT_A_BREACH[content.enforce]} (enforce: {content.enforce}).")
    return [" ".join(printable(text).splitlines()) for text in said]


def line(entry: Entry, characters: int, *, doubt: str | None = None) -> str:
    """Return one line within `characters`. The reason gives way before the text does, and a flag never."""
    return _line(entry, characters, doubt).text


def lines(entries: list[Entry], characters: int, doubts: dict[str, str] | None = None) -> list[str]:
    return [fitted.text for fitted in fit(entries, characters, doubts)]


def fit(
    entries: list[Entry], characters: int, doubts: dict[str, str] | None = None, *, with_reasons: int | None = None
) -> list[Line]:
    """Return a line for each entry, together within `characters`.

    Binding texts take their room first, in order. What is left of `with_reasons` goes to reasons and to other texts,
    where short ones leave their spare room to long ones.
    """
    if not entries:
        return []
    flags = [(doubts or {}).get(entry.id) for entry in entries]
    shortest = min(_SHORTEST_LINE, characters // len(entries) - 1)
    fitted = [
        _line(entry, 0 if is_binding(entry) else shortest, flag) for entry, flag in zip(entries, flags, strict=True)
    ]
    left = characters - sum(len(found.text) + 1 for found in fitted)
    for position, entry in enumerate(entries):
        if not fitted[position].is_shown:
            bare = _line(entry, left + len(fitted[position].text), flags[position], notes=False)
            left -= len(bare.text) - len(fitted[position].text)
            fitted[position] = bare
    left -= characters - (with_reasons or characters)
    wants = {
        position: len(_line(entry, characters, flags[position]).text) - len(fitted[position].text)
        for position, entry in enumerate(entries)
        if fitted[position].is_shown
    }
    for done, position in enumerate(sorted(wants, key=wants.__getitem__) if left > 0 else ()):
        length = len(fitted[position].text)
        fitted[position] = _line(entries[position], length + left // (len(wants) - done), flags[position])
        left -= len(fitted[position].text) - length
    return fitted


def _line(entry: Entry, characters: int, doubt: str | None, *, notes: bool = True) -> Line:
    head = f"- {label(entry)} "
    flag = entry.stale or doubt
    tail = f" MAY BE STALE: {clip(flag, 200)}" if flag else ""
    room = max(characters - len(head) - len(tail), len(_ONLY_NAMED))
    body = _on_one_line(entry.text) if is_binding(entry) else clip(entry.text, room)
    if len(body) > room:
        return Line(for_model(head + _ONLY_NAMED + tail), False)
    for name, note in entry.notes.items() if notes else ():
        title = f"{'' if as_sentence(body) == body else ' —'} {FIELDS[name].label}: "
        note = evidence_line(entry) if name == "evidence" else note
        spare = room - len(body) - len(title)
        if (shown := clip(note, max(spare, 1))) and (spare > 21 or not shown.endswith("…")) and spare > 0:
            body += title + shown
    return Line(for_model(head + body + tail), True)


def _on_one_line(text: str) -> str:
    """Return all of the text on one line, so that it forges no other. In a block of code, each line's end is marked."""
    parts = printable(text).split("```")
    joints = (" ⏎ " if position % 2 else " " for position in range(len(parts)))
    return "```".join(_joined(part, joint) for part, joint in zip(parts, joints, strict=True)).strip()


def _joined(text: str, joint: str) -> str:
    first, *rest = f"{text}.".splitlines()  # the dot keeps a last, empty line
    return joint.join([first.rstrip(), *filter(None, map(str.strip, rest))])[:-1] if rest else text


def _escaped(backslashes: str, mark: str) -> str:
    return backslashes * 2 + (mark and f"\\{mark}")
