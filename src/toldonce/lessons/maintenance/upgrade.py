"""Mending what release 0.1.0 learned, in a store or an archive: it let one project's words into global entries.

It merged the lessons of two projects into a global one, and copied requests into the cues of global rules. It also
rendered lessons that had not recurred, and gave remedies that were never run.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from toldonce.lessons import client_files, incidents
from toldonce.lessons.cache import drop_other_vectors
from toldonce.lessons.failures import Failure
from toldonce.lessons.learning import lesson_name
from toldonce.lessons.lesson import Lesson, Quote
from toldonce.lessons.remarks import Remark
from toldonce.model.entry import GLOBAL, LESSON_KEY, Content, Entry, Status
from toldonce.runtime import Runtime
from toldonce.store.flags import LESSONS_TO_UPGRADE
from toldonce.store.graph.rewrite import delete_link, entries_with_note, rewrite
from toldonce.store.store import Store

_MERGE_NOTE = "said in two projects"
_CUE_NOTE = "learned a cue from a miss"


def upgrade_lessons(runtime: Runtime, *, in_a_hook: bool = False) -> None:
    """Mend the store and the clients' files. A hook leaves the slow erasing of traces to the next sleep."""
    store = runtime.store
    is_first = store.flags.get(LESSONS_TO_UPGRADE) is True
    has_traces = _mend(store)
    if is_first or has_traces:
        client_files.refresh(runtime)
    if has_traces and not in_a_hook:
        runtime.index.erase_traces()
        store.db.erase_traces()
        store.flags.set(LESSONS_TO_UPGRADE, False)


def upgrade_store(store: Store) -> bool:
    """Mend a store alone, such as a backup, if it was just migrated. Returns whether anything changed."""
    return store.flags.get(LESSONS_TO_UPGRADE) is True and _mend(store)


def _mend(store: Store) -> bool:
    """Returns whether words that were taken out may still be on the disk. A second run changes nothing."""
    with store.transaction():
        changed = [_forget_learned_cues(store, entry) for entry in entries_with_note(store, _CUE_NOTE)]
        for entry in store.entries.select(None, kinds=["lesson"], statuses=None):
            changed.append((_return_to_projects if entry.project == GLOBAL else _close_quotations)(store, entry))
        state = store.flags.get(LESSONS_TO_UPGRADE)
        if state is True:
            for entry in store.entries.select(None, kinds=["lesson", "failure"]):
                _drop_false_remedy(store, entry)
        has_traces = any(changed) or state == "traces"
        if state or has_traces:
            store.flags.set(LESSONS_TO_UPGRADE, has_traces and "traces")
    return has_traces


def _drop_false_remedy(store: Store, entry: Entry) -> None:
    """Take out a remedy that was joined from several commands, or that only ran the same again."""
    details = entry.details.get(LESSON_KEY)
    if not (isinstance(details, dict) and isinstance(worked := details.get("worked"), str) and not entry.origin):
        return
    is_joined = worked.count(" && ") > str(details.get("command")).count(" && ")
    if not (is_joined or details.get("unchanged")):
        return
    kept = {key: value for key, value in details.items() if key not in ("worked", "unchanged")}
    mended = replace(entry, details=entry.details | {LESSON_KEY: kept})
    if about := Lesson.read(mended) if entry.kind == "lesson" else Failure.read(mended):
        store.write.revise(entry.id, {"text": about.text, "details": mended.details}, author="toldonce")


def _forget_learned_cues(store: Store, entry: Entry) -> bool:
    """Take the learned cues out of a rule that is or was global, and out of the rules that it was merged into."""
    contents = [version.content for version in store.entries.history(entry.id)]
    learned = {cue for content in contents for cue in _learned_cues(content)}
    heirs = _with_heirs(store, entry) if learned else []
    if not any(content.scope == "global" for content in [*contents, *heirs]):
        return False
    for heir in heirs:
        # A cue that it was first written with is its writer's own.
        own = min(store.entries.history(heir.id), key=lambda version: version.version).content.when
        rewrite(store, heir, partial(_without_cues, learned - set(own)))
    return True


def _without_cues(cues: set[str], content: Content) -> Content:
    details = {key: value for key, value in content.details.items() if key != LESSON_KEY}
    return replace(content, when=[cue for cue in content.when if cue not in cues], details=details)


def _learned_cues(content: Content) -> list[str]:
    details = content.details.get(LESSON_KEY)
    cues = details.get("cues") if isinstance(details, dict) else None
    return [cue for cue in cues if isinstance(cue, str)] if isinstance(cues, list) else []


def _with_heirs(store: Store, entry: Entry) -> list[Entry]:
    found = [entry]
    for known in found:
        successors = store.entries.many(link.source for link in store.links.select(target=known.id, type="replaces"))
        found += [successor for successor in successors if successor not in found and successor.kind != "lesson"]
    return found


def _return_to_projects(store: Store, entry: Entry) -> bool:
    """Part a global lesson into one for each project that it quotes. One that a person moved there stays."""
    links = store.links.select(source=entry.id, type="grew_from")
    sources: defaultdict[str, list[Entry]] = defaultdict(list)
    for source in store.entries.many(link.target for link in sorted(links, key=lambda link: link.created)):
        if source.kind == "correction" and source.project != GLOBAL:
            sources[source.project].append(source)
    history = store.entries.history(entry.id)
    was_merged = any(version.note == _MERGE_NOTE and version.content.scope == "global" for version in history)
    if not (merged := Lesson.read(entry)) or len(sources) < (1 if was_merged else 2):
        return False
    home, *others = sources
    replaced = store.links.select(source=entry.id, type="replaces")
    twins = {
        twin.project: twin for twin in store.entries.many(link.target for link in replaced) if twin.kind == "lesson"
    }
    for project in others:
        _give_back(store, entry, _lesson_of(sources[project], merged), sources[project], twins.get(project))
    for link in store.links.around(entry.id):
        ends = store.entries.heads_of([link.source, link.target]).values()
        if any(end.project not in (home, GLOBAL) for end in ends):
            delete_link(store, link.id)
    lesson = _lesson_of(sources[home], merged)
    drop_other_vectors(store, entry.id, lesson)

    def at_home(content: Content) -> Content:
        if content.scope != "global":
            return content
        return replace(content, scope="project", **lesson.entry_fields(content.details))

    return rewrite(store, entry, at_home, home)


def _lesson_of(corrections: list[Entry], merged: Lesson) -> Lesson:
    """Return the lesson that these corrections alone would have taught."""
    met_at = [correction.created for correction in corrections]
    sessions = len({(correction.source or {}).get("conversation") for correction in corrections})
    lesson = Lesson(sessions=sessions, first=min(met_at), last=max(met_at), chance=merged.chance, faded=merged.faded)
    for correction in corrections:
        details = correction.details.get(LESSON_KEY, {})
        agent, request = details.get("agent", ""), details.get("request", "")
        remark = Remark(text=correction.text, at=correction.created, agent=agent, request=request)
        lesson = lesson.with_quote(Quote.of(remark))
    return lesson


def _give_back(store: Store, merged: Entry, lesson: Lesson, corrections: list[Entry], twin: Entry | None) -> None:
    """Revive a project's own lesson, or give it one. A veto of the merged lesson holds for it too."""
    status: Status = "active" if merged.status == "active" else "archived"
    if twin:
        changes = lesson.entry_fields(twin.details) | {"status": status}
        entry = store.write.revise(twin.id, changes, author="toldonce", note="back in its project")
    else:
        first = corrections[0]
        name = lesson_name(first.text)
        content = Content(kind="lesson", name=name, status=status, source=first.source, **lesson.entry_fields())
        entry = store.write.add(first.project, content, author="toldonce", vary_name=True)
    for correction in corrections:
        incidents.attach(store, correction.id, entry.id)
        store.links.add(entry.id, "grew_from", correction.id, 1.0, author="toldonce")


def _close_quotations(store: Store, entry: Entry) -> bool:
    """Word a lesson anew if a quoted text could close its quotation, unless someone has worded it by hand."""
    lesson = Lesson.read(entry)
    if not lesson or entry.origin or entry.text == lesson.text or not ("\\" in lesson.text or "``" in lesson.text):
        return False
    ordered = sorted(store.entries.history(entry.id), key=lambda version: version.version)
    if next(version for version in ordered if version.content.text == entry.text).author != "toldonce":
        return False
    store.write.revise(entry.id, {"text": lesson.text}, author="toldonce")
    return True
