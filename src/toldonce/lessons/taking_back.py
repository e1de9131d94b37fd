"""Taking back what was learned: because the user has, or because it should have taught nothing."""

from dataclasses import replace

from toldonce.lessons import incidents
from toldonce.lessons.cache import CachedLesson
from toldonce.lessons.incidents import Incident
from toldonce.lessons.lesson import Lesson
from toldonce.lessons.remarks import Remark
from toldonce.lessons.wording.claims import UserClaim
from toldonce.lessons.wording.retractions import split_retractions
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.store.store import Store


def end_guesses(store: Store, project: str, lessons: list[CachedLesson], remark: Remark, claim: UserClaim) -> bool:
    """End the earlier lessons and candidates that a remark takes back, or its claim reverses. Returns whether any."""
    taken_back, _ = split_retractions(remark.own_words)
    # "Forget that" is about the prompt before it.
    prompt_before = remark.request if any(not each.about for each in taken_back) else ""

    def is_ended(text: str, earlier: UserClaim) -> bool:
        was_just_said = bool(prompt_before) and (text in prompt_before or text.startswith(prompt_before))
        return was_just_said or claim.reverses(earlier) or any(map(earlier.is_taken_back, taken_back))

    ended = []
    for cached in lessons:
        entry, lesson = cached.entry, cached.lesson
        said = zip((phrase.text for phrase in cached.corrections), cached.claims, strict=True)
        is_open = entry.status == "active" or lesson.faded
        if is_open and not entry.pinned and lesson.last <= remark.at and any(is_ended(*each) for each in said):
            changes = replace(lesson, ended=remark.at, faded=False).entry_fields(entry.details)
            store.write.revise(entry.id, changes | {"status": "archived"}, author="toldonce", note="taken back")
            ended += [quote.user for quote in lesson.quotes]
    for entry in store.entries.first_candidates(project):
        text = entry.text.strip('"')
        is_its_wording = any(text in words for words in ended)
        is_open = entry.status == "candidate" and entry.created <= remark.at
        if is_open and (is_its_wording or is_ended(text, UserClaim(text))):
            store.write.drop(entry.id)
    return bool(ended)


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
        store.write.revise(entry.id, lesson.entry_fields(entry.details), author="toldonce")
    elif entry.status == "active" or lesson.faded:
        for other in others:
            incidents.remove(store, other)
            incidents.add(store, other._replace(lesson=None))
        store.write.drop(entry.id)
