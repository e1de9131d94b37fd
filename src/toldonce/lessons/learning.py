"""Recording the corrections and failures of a conversation, and forming lessons from them.

A hook and a transcript may both report one. The same one twice changes nothing.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from toldonce.lessons import incidents
from toldonce.lessons.cache import CachedLesson, LessonCache
from toldonce.lessons.corrections import NO_CORRECTION, CorrectionVerdict, can_teach, judge
from toldonce.lessons.failures import Failure
from toldonce.lessons.giving_way import give_way
from toldonce.lessons.incidents import Incident, IncidentKind
from toldonce.lessons.lesson import Lesson, Quote, is_vetoed, local_date
from toldonce.lessons.prompt_log import log_prompt
from toldonce.lessons.remarks import KEPT_CHARACTERS, Remark, states_a_request
from toldonce.lessons.remedies import failures_in
from toldonce.lessons.rereading import follow_incidents, follow_prompts
from toldonce.lessons.taking_back import end_guesses
from toldonce.lessons.wording.chores import SESSIONS_FOR_A_HABIT, chore_in
from toldonce.lessons.wording.claims import LONG_REMARK, UserClaim
from toldonce.lessons.wording.retractions import split_retractions
from toldonce.lessons.wording.statements import statements
from toldonce.model import times
from toldonce.model.conversation import Conversation, Interruption, ReportedEvent, Step, ToolCall, Turn
from toldonce.model.entry import LESSON_KEY, Content, Entry, is_in_force
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.validate import with_its_flag
from toldonce.text import wordlists
from toldonce.text.complaints import is_complaint
from toldonce.text.display import slug
from toldonce.text.pasted import own_words
from toldonce.text.sentences import sentences
from toldonce.text.similarity import Phrase, phrase_of
from toldonce.text.terms import content_terms

_MOST_CUES = 10
_WELL_KNOWN_SESSIONS = 6


def learn_from(
    runtime: Runtime, project: Project, conversation: Conversation, steps: Sequence[Step], earlier: Sequence[Step] = ()
) -> Counter[str]:
    """Learn from the redacted steps of a transcript, and count what was new. The `earlier` ones are context only."""
    remarks, failures = list(remarks_in(steps, earlier)), failures_in(steps, earlier)
    follow_prompts(runtime.store, project.id, conversation.id, remarks, list(remarks_in(earlier)))
    after = earlier[-1].at if earlier else ""
    return learn(runtime, project.id, conversation.id, remarks, failures, timed_after=after)


def learn(
    runtime: Runtime,
    project: str,
    conversation: str,
    remarks: Iterable[Remark],
    failures: Iterable[Failure],
    *,
    timed_after: str | None = None,
) -> Counter[str]:
    """Record the corrections among the remarks and the failures, form lessons, and count what was new.

    For a transcript, `timed_after` is the time of the step before these.
    """
    remarks, failures = list(remarks), list(failures)
    store, writer = runtime.store, _LessonWriter(runtime, project, conversation)
    follow_incidents(store, project, conversation, "correction", remarks, timed_after=timed_after)
    follow_incidents(store, project, conversation, "failure", failures, timed_after=timed_after)
    new_remarks = []
    for remark in remarks:
        if incident := incidents.find(store, project, conversation, remark.fingerprint):
            writer.correct_turn(incident, remark)
        elif remark.text:
            new_remarks.append(remark if remark.at else replace(remark, at=times.now()))
    verdicts = [
        (remark, judge(remark, runtime.index.embedder) if can_teach(remark) else NO_CORRECTION)
        for remark in new_remarks
    ]
    for remark, verdict in verdicts:
        writer.hear(remark, verdict)
    writer.save_failures(_distinct(failures))
    if typed := [(remark, verdict) for remark, verdict in verdicts if not remark.reported]:
        with store.transaction():
            for remark, verdict in typed:
                log_prompt(store, project, conversation, remark, is_correction=verdict.likely)
    return writer.counts


def lesson_name(text: str) -> str:
    """Return a name from a text's first telling words. Its prefix keeps plain names free for written entries."""
    text = re.sub(r"(?i)^\W*(?:no|nope)[,.!]+\s*", "", text[:200])  # unlike that of "No Redis", it negates nothing
    telling: list[str] = []
    for sentence in sentences(text):
        words = slug(re.sub("['’]", "", sentence)).split("-")
        telling += [word for word in words if word in wordlists.NEGATIONS.split() or content_terms(word)]
        if len(telling) >= 3:
            break
    return with_its_flag("-".join(["lesson", *telling[:5]])[:48].rstrip("-"), text)


class _LessonWriter:
    """Writes the entries that one conversation leads to. `counts` says how many of each kind are new."""

    def __init__(self, runtime: Runtime, project: str, conversation: str) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._project = project
        self._conversation = conversation
        self.counts: Counter[str] = Counter()

    def correct_turn(self, incident: Incident, remark: Remark) -> None:
        """Give a correction its turn from the transcript, where a hook could only guess it."""
        entry = self._store.entries.find(incident.entry) if incident.entry and not remark.is_heard else None
        if entry and (details := dict(entry.details.get(LESSON_KEY, {}))).pop("heard", False):
            changes = {"source": self._source(remark.turn), "details": entry.details | {LESSON_KEY: details}}
            self._store.write.revise(entry.id, changes, author="toldonce")

    def hear(self, remark: Remark, verdict: CorrectionVerdict) -> None:
        """End what a remark takes back, and learn from it if it is a correction or a plain statement."""
        if is_complaint(remark.own_words) and not remark.reported:
            return
        taken_back, standing = split_retractions(remark.own_words)
        teaches = _teaches(remark, verdict, standing) and not self._is_template(remark)
        changes = not (teaches or remark.among_people) and UserClaim(standing).stance.marks_a_change
        if not (teaches or taken_back or changes):
            return
        # Embedding and the first reading of lessons are slow, so they stay outside the transaction.
        claim = UserClaim.of(phrase_of(remark.own_words, self._runtime.index.embedder)) if teaches else UserClaim("")
        said = UserClaim.of(Phrase(remark.own_words)) if changes else claim
        self._lessons()
        with self._store.transaction():
            if incidents.find(self._store, self._project, self._conversation, remark.fingerprint):
                return
            has_ended = end_guesses(self._store, self._project, self._lessons(), remark, said)
            # A retraction is kept for the older words that may yet be read.
            is_kept = teaches or has_ended or any(each.about for each in taken_back)
            entry = self._save_correction(remark, verdict.chance, claim) if is_kept else None
        if not entry:
            return
        self._runtime.shared(LessonCache).embed(entry)
        self._apply_later_words(entry, remark.at)
        if is_in_force(entry := self._store.entries.get(entry.id)):
            give_way(self._runtime, [entry])

    def save_failures(self, failures: Sequence[Failure]) -> None:
        if not failures:
            return
        self._lessons()
        with self._store.transaction():
            for failure in failures:
                if self._save_failure(failure) and failure.can_teach:
                    self._form_failure_lesson(failure)

    def _is_template(self, remark: Remark) -> bool:
        """Return whether a long prompt was sent before, word for word. Nobody types that twice."""
        is_long = len(remark.text) > LONG_REMARK and not remark.reported
        return is_long and bool(incidents.with_fingerprint(self._store, self._project, remark.fingerprint))

    def _apply_later_words(self, lesson: Entry, at: str) -> None:
        """End a lesson that the user took back afterwards, in a conversation that was read first."""
        later = [each for each in incidents.corrections_after(self._store, self._project, at) if each.entry]
        own = [cached for cached in self._lessons() if cached.entry.id == lesson.id] if later else []
        for source in self._store.entries.many(each.entry or "" for each in later) if own else ():
            if own[0].terms & (said := Phrase(source.text)).terms:
                remark = Remark(text=source.text, at=source.created)
                if end_guesses(self._store, self._project, own, remark, UserClaim.of(said)):
                    return

    def _lessons(self) -> list[CachedLesson]:
        """Return the project's own. A global one is never added to, as that would take a quote out of the project."""
        return self._runtime.shared(LessonCache).all([self._project])

    def _save_correction(self, remark: Remark, chance: float, claim: UserClaim) -> Entry | None:
        """Record a correction and return its lesson. One that claims nothing has none."""
        quote = Quote.of(remark)
        details: dict[str, Any] = {"agent": quote.agent, "request": quote.request}
        if remark.is_heard:
            details["heard"] = True
        source = self._record("correction", remark, remark.own_words, details)
        if not claim.terms:
            return None
        existing = _same_lesson(claim, remark.at, self._lessons())
        lesson = (existing.lesson if existing else Lesson()).with_quote(quote)
        is_only_a_chore = claim.chore and (lesson.needs or not existing)
        lesson = replace(
            lesson, chance=max(lesson.chance, chance), needs=SESSIONS_FOR_A_HABIT if is_only_a_chore else 0
        )
        if existing:
            return self._extend_lesson(existing, lesson, [source])
        return self._add_lesson(lesson, [source], quote.user)

    def _save_failure(self, failure: Failure) -> bool:
        """Record a failure, or add its fix to its record. Returns whether anything changed."""
        details = {name: value for name, value in vars(failure).items() if value and name not in ("at", "turn")}
        incident = incidents.find(self._store, self._project, self._conversation, failure.fingerprint)
        if not incident:
            self._record("failure", failure, failure.text, details)
            return True
        entry = self._store.entries.find(incident.entry) if incident.entry and failure.worked else None
        if not entry or Failure.read(entry).worked:
            return False
        changes = {"text": failure.text, "details": entry.details | {LESSON_KEY: details}}
        self._store.write.revise(entry.id, changes, author="toldonce")
        return True

    def _form_failure_lesson(self, met: Failure) -> None:
        """Add a failure to its lesson, or form one if a second session has now met it."""
        fingerprint = met.fingerprint
        sources = self._store.entries.many(
            incident.entry
            for incident in incidents.with_fingerprint(self._store, self._project, fingerprint)
            if incident.entry and (not incident.lesson or incident.conversation == self._conversation)
        )
        existing = next((cached for cached in self._lessons() if cached.is_about(met)), None)
        if len(sources) < (1 if existing else 2):
            return
        failures = [Failure.read(source) for source in sources]
        best = max(reversed(failures), key=lambda failure: bool(failure.worked))  # the latest with a remedy
        lesson = existing.lesson if existing else Lesson(of="failure", signature=fingerprint)
        if best.worked or not lesson.worked:
            lesson = replace(lesson, command=best.command, error=best.error, worked=best.worked)
        cues = [*(existing.entry.commands if existing else []), *(cue for failure in failures if (cue := failure.cue))]
        cues = list(dict.fromkeys(cues))[-_MOST_CUES:]
        if existing:
            self._extend_lesson(existing, lesson, sources, commands=cues)
        else:
            self._add_lesson(lesson, sources, f"{best.cue} fails" if best.cue else best.error, commands=cues)

    def _add_lesson(self, lesson: Lesson, sources: list[Entry], title: str, **fields: Any) -> Entry:
        met_at = [source.created for source in sources]
        lesson = replace(lesson, sessions=len(sources), first=min(met_at), last=max(met_at))
        fields |= lesson.entry_fields()
        content = Content(kind="lesson", name=lesson_name(title), source=sources[0].source, **fields)
        entry = self._store.write.add(self._project, content, author="toldonce", vary_name=True)
        self._link(entry, sources)
        self.counts["lesson"] += 1
        return entry

    def _extend_lesson(self, existing: CachedLesson, lesson: Lesson, sources: list[Entry], **fields: Any) -> Entry:
        """Add the sources to a lesson, which revives it if it had faded or was a candidate."""
        entry, met_at = existing.entry, [source.created for source in sources]
        sessions_before = incidents.count_conversations(self._store, entry.id)
        self._link(entry, sources)
        sessions = incidents.count_conversations(self._store, entry.id)
        if is_vetoed(entry, lesson) or _only_raises_count(existing, lesson, max(met_at)):
            return entry
        lesson = replace(
            lesson,
            # One that came by import or from another person counts sessions of which there is no row here.
            sessions=max(sessions, lesson.sessions + sessions - sessions_before),
            first=min(lesson.first, *met_at),
            last=max(lesson.last, *met_at),
            faded=False,
            came_true=lesson.came_true or (times.now() if entry.origin else ""),
        )
        fields["status"] = "replaced" if entry.status == "replaced" else "active"
        return self._store.write.revise(entry.id, lesson.entry_fields(entry.details) | fields, author="toldonce")

    def _link(self, lesson: Entry, sources: list[Entry]) -> None:
        for source in sources:
            if incidents.attach(self._store, source.id, lesson.id):
                self._store.links.add(lesson.id, "grew_from", source.id, 1.0, author="toldonce")

    def _record(self, kind: IncidentKind, event: Remark | Failure, text: str, details: dict[str, Any]) -> Entry:
        """Write the entry and the incident for a correction or a failure."""
        content = Content(
            kind=kind,
            name=f"{kind}-{event.fingerprint[:6]}",
            text=text,
            happened=local_date(event.at),
            weight=0.3,
            source=self._source(event.turn),
            details={LESSON_KEY: details},
        )
        entry = self._store.write.add(
            self._project,
            content,
            author="toldonce",
            created=event.at,
            layer="warm" if kind == "correction" else "cold",
            vary_name=True,
        )
        incident = Incident(self._conversation, event.fingerprint, kind, self._project, event.at, times.now(), entry.id)
        incidents.add(self._store, incident)
        self.counts[kind] += 1
        return entry

    def _source(self, turn: int | None) -> dict[str, Any]:
        return {"conversation": self._conversation} | ({} if turn is None else {"turn": turn})


def _teaches(remark: Remark, verdict: CorrectionVerdict, standing: str) -> bool:
    """Return whether it is a correction, a plain statement, or a follow-up that asks for a chore."""
    if verdict.likely or any(statements(standing)):
        return True
    if remark.among_people or remark.answers:
        return False
    if chore_in(standing, opening=remark.opening):
        return True
    return verdict.probable and not remark.opening and UserClaim.of(Phrase(remark.own_words)).is_rule


def _distinct(failures: Iterable[Failure]) -> list[Failure]:
    """Return each failure once, with its fix if it came a second time with one."""
    distinct: dict[str, Failure] = {}
    for failure in failures:
        earlier = distinct.get(failure.fingerprint)
        if not (earlier and earlier.worked):
            distinct[failure.fingerprint] = failure if failure.at else replace(failure, at=times.now())
    return list(distinct.values())


def _only_raises_count(existing: CachedLesson, lesson: Lesson, at: str) -> bool:
    """Return whether a well-known lesson was met again within a day, with nothing new. That is worth no version."""
    old = existing.lesson
    has_same_quotes = {quote.user for quote in lesson.quotes} == {quote.user for quote in old.quotes}
    is_recent = existing.entry.status == "active" and times.days_between(old.last, at) < 1
    return has_same_quotes and lesson.worked == old.worked and is_recent and old.sessions >= _WELL_KNOWN_SESSIONS


def _same_lesson(claim: UserClaim, at: str, lessons: list[CachedLesson]) -> CachedLesson | None:
    """Return the lesson that best says the same. One that was replaced is the last choice."""

    def score(cached: CachedLesson) -> float:
        is_over = "" < cached.lesson.ended < at
        best = 0.0 if is_over else max(map(claim.sameness, cached.claims), default=0.0)
        return 0.0 if best and any(map(claim.reverses, cached.claims)) else best

    return max(
        filter(score, lessons), key=lambda cached: (cached.entry.status != "replaced", score(cached)), default=None
    )


def remarks_in(steps: Sequence[Step], earlier: Sequence[Step] = ()) -> Iterator[Remark]:
    """Yield what the user typed in the steps, and the corrections that a program reported. `earlier` is context."""
    agent: Turn | None = None
    agent_name: str | None = None
    request, opening, interrupts = "", True, False
    for position, step in enumerate([*earlier, *steps]):
        is_new = position >= len(earlier)
        match step:
            case Turn(role="human"):
                if is_new:
                    yield Remark.typed(
                        step.text,
                        at=step.at,
                        turn=step.index,
                        agent=agent.text.rstrip()[-KEPT_CHARACTERS:] if agent else "",
                        agent_at=agent.at if agent else "",
                        request=request,
                        opening=opening,
                        among_people=bool(step.speaker and agent_name),
                        answers="answer" in step.tags,
                        interrupts=interrupts or "refusal" in step.tags or "mid-turn" in step.tags,
                    )
                if states_a_request(step.text):
                    request = own_words(step.text)[:KEPT_CHARACTERS]
                agent, interrupts = None, False
            case Turn():
                agent, agent_name = step, step.speaker
                opening, interrupts = False, False
            case Interruption() | ToolCall(outcome="refused"):
                opening, interrupts = False, True
            case ToolCall():
                opening = False
            case ReportedEvent(kind="correction") if is_new:
                text = " ".join(filter(None, [step.text.strip(), step.fix]))[:KEPT_CHARACTERS]
                yield Remark(text=text, at=step.at, request=(step.expected or "")[:KEPT_CHARACTERS], reported=True)
