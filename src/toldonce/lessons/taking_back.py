"""Taking back what was learned from a remark or a failure that should have taught nothing."""

from dataclasses import replace

from toldonce.lessons import incidents
from toldonce.lessons.incidents import Incident
from toldonce.lessons.lesson import Lesson
from toldonce.lessons.remarks import Remark
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.store.store import Store


def disown(store: Store, project: str, conversation: str, prompt: str) -> bool:
    """Make a prompt teach nothing, now or when its transcript is read. Returns whether a lesson changed."""
    fingerprint, now = Remark.typed(prompt).fingerprint, times.now()
    with store.transaction():
        for entry in store.entries.recorded_from(conversation):
            if entry.status == "candidate" and entry.kind != "lesson" and entry.text.strip('"') in prompt:
                store.write.drop(entry.id)
        met = incidents.find(store, project, conversation, fingerprint)
        if met:
            if not (source := store.entries.find(met.entry) if met.entry else None):
                return False
            take_back(store, met, source)
        incidents.add(
            store, Incident(conversation, fingerprint, "correction", project, met.at if met else now, "", None)
        )
    return bool(met and met.lesson)


def is_disowned(store: Store, project: str, conversation: str, prompt: str) -> bool:
    met = incidents.find(store, project, conversation, Remark.typed(prompt).fingerprint)
    return met is not None and met.entry is None


def take_back(store: Store, incident: Incident, source: Entry) -> None:
    """Delete a correction or a failure, and take it out of its lesson, which ends if too little is left."""
    incidents.remove(store, incident)
    store.write.drop(source.id)
    store.flags.next_sequence()
    entry = store.entries.find(incident.lesson) if incident.lesson else None
    if not (entry and entry.author == "toldonce" and (lesson := Lesson.read(entry))):
        return
    others = incidents.of_lesson(store, entry.id)
    said = {other.text for other in store.entries.many(each.entry for each in others if each.entry)}
    quotes = [quote for quote in lesson.quotes if quote.user != source.text or quote.user in said]
    sessions = incidents.count_conversations(store, entry.id)
    if others and (quotes if lesson.of == "correction" else sessions > 1):
        met_at = [other.at for other in others]
        lesson = replace(lesson, quotes=quotes, sessions=sessions, first=min(met_at), last=max(met_at))
        if len(quotes) != len(set(said)):
            lesson = replace(lesson, gist="", cues=[], worded="")
        store.write.revise(entry.id, lesson.entry_fields(entry.details), author="toldonce")
    elif entry.status == "active" or lesson.faded:
        for other in others:
            incidents.remove(store, other)
            incidents.add(store, other._replace(lesson=None))
        store.write.drop(entry.id)
