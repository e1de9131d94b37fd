"""How an entry reads in a model's context."""

from toldonce.model import times
from toldonce.model.entry import FIELDS, Entry
from toldonce.text.display import clip, for_model


def label(entry: Entry) -> str:
    """Return `[name] (kind, state, age)`."""
    facts: list[str | None] = [
        entry.kind,
        entry.progress,
        entry.verdict,
        entry.status if entry.status != "active" else None,
    ]
    if entry.due and entry.is_open_task:
        facts.append(f"{'OVERDUE since' if entry.due < times.today() else 'due'} {entry.due}")
    if entry.progress == "doing" and entry.taken_by:
        facts.append(f"taken by {clip(entry.taken_by, 40)}")
    if entry.origin:
        facts.append(f"from {clip(entry.origin, 60)}" + ("" if entry.accepted else ", not accepted here"))
    facts.append(times.age(entry.happened or entry.updated))
    return f"[{entry.name}] ({', '.join(filter(None, facts))})"


def line(entry: Entry, characters: int, *, doubt: str | None = None) -> str:
    """Return one line within `characters`. The reason gives way before the text does, and a flag never."""
    head = f"- {label(entry)} "
    flag = entry.stale or doubt
    tail = f" MAY BE STALE: {clip(flag, 200)}" if flag else ""
    room = max(characters - len(head) - len(tail), 40)
    body = clip(entry.text, room)
    for name, note in entry.notes.items():
        title = FIELDS[name].label
        if room - len(body) > len(title) + 24:
            body += f" {title}: {clip(note, room - len(body) - len(title) - 3)}"
    return for_model(head + body + tail)


def lines(entries: list[Entry], characters: int, doubts: dict[str, str] | None = None) -> list[str]:
    """Return a line for each entry, together within `characters`. Short ones leave their spare room to long ones."""
    doubts = doubts or {}
    whole = [line(entry, characters, doubt=doubts.get(entry.id)) for entry in entries]
    left = characters
    for done, position in enumerate(sorted(range(len(entries)), key=lambda index: len(whole[index]))):
        share = left // (len(entries) - done) - 1
        if len(whole[position]) > share:
            whole[position] = line(entries[position], share, doubt=doubts.get(entries[position].id))
        left -= len(whole[position]) + 1
    return whole
