"""Recording corrections and failures, and forming lessons from them. The same one twice changes nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from toldonce.lessons.cache import CachedLesson, LessonCache
from toldonce.lessons.failures import Failure
from toldonce.lessons.lesson import Lesson, Quote, day, is_vetoed
from toldonce.lessons.remarks import Remark
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content, Entry, Kind
from toldonce.model.lesson import LESSON_KEY
from toldonce.runtime import Runtime
from toldonce.store.validate import with_its_flag
from toldonce.text.display import clip, slug
from toldonce.text.similarity import Phrase, agreement, phrase_of
from toldonce.text.terms import content_terms

_MOST_CUES = 10
_WELL_KNOWN = 6  # sessions
_SAME_SITUATION = 0.8
_SAME_IN_ONE_CONVERSATION = 0.68


class LessonWriter:
    """Learns from one conversation. `counts` says what was new."""

    def __init__(self, runtime: Runtime, project: str, conversation: str) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._project = project
        self._conversation = conversation
        self.counts: Counter[str] = Counter()

    def has(self, remark: Remark) -> bool:
        """Whether it is recorded. A hook can only guess which turn it was, and the transcript now says."""
        rows = self._recorded(remark.fingerprint)
        entry = self._store.entries.find(rows[0][0]) if rows and not remark.is_heard else None
        if entry and (details := dict(entry.details.get(LESSON_KEY, {}))).pop("heard", False):
            changes = {"source": self._source(remark.turn), "details": {LESSON_KEY: details}}
            self._store.write.revise(entry.id, changes, author="toldonce")
        return bool(rows)

    def save(self, corrections: Sequence[tuple[Remark, float]], failures: Sequence[Failure]) -> None:
        """A correction comes with the chance that it is one. All embedding happens outside the one transaction."""
        if not (corrections or failures):
            return
        embedder = self._runtime.index.embedder if corrections else None
        said = [phrase_of(remark.text, embedder) for remark, _ in corrections]
        self._lessons()  # the first reading is slow
        with self._store.transaction():
            taught = [self._correction(*each, phrase) for each, phrase in zip(corrections, said, strict=True)]
            for failure in failures:
                self._failure(failure)
        for entry in filter(None, taught):
            self._runtime.shared(LessonCache).embed(entry)

    def _lessons(self) -> list[CachedLesson]:
        return self._runtime.shared(LessonCache).all([self._project, GLOBAL])

    def _correction(self, remark: Remark, chance: float, said: Phrase) -> Entry | None:
        if self._recorded(remark.fingerprint):
            return None
        quote = Quote.of(remark)
        here = self._store.db.column("SELECT lesson FROM surprises WHERE conversation = ?", self._conversation)
        theme = _theme_for(said, Phrase(quote.request), self._lessons(), set(here))
        details: dict[str, Any] = {"agent": quote.agent, "request": quote.request}
        details |= {"heard": True} if remark.is_heard else {}
        source = self._record("correction", remark.fingerprint, remark.at, remark.text, details, remark.turn)
        lesson = (theme.lesson if theme else Lesson()).quoting(quote)
        return self._teach(theme, replace(lesson, chance=max(lesson.chance, chance)), [source], quote.user)

    def _failure(self, failure: Failure) -> None:
        details = {name: value for name, value in vars(failure).items() if value and name not in ("at", "turn")}
        what = f"`{clip(failure.command, 200)}`" if failure.command else failure.tool or "Something"
        text = f"{what} failed" + (f": {failure.error}" if failure.error else ".")
        text += f"\nThen this worked: {failure.worked}" if failure.worked else ""
        rows = self._recorded(failure.fingerprint)
        entry = self._store.entries.find(rows[0][0]) if rows and failure.worked else None
        if not rows:
            self._record("failure", failure.fingerprint, failure.at, text, details, failure.turn)
        elif entry and "worked" not in entry.details.get(LESSON_KEY, {}):
            self._store.write.revise(entry.id, {"text": text, "details": {LESSON_KEY: details}}, author="toldonce")
        else:
            return
        if failure.can_teach:
            self._teach_failure(failure.fingerprint)

    def _teach_failure(self, signature: str) -> None:
        sources = self._store.entries.where(
            """e.id IN (SELECT entry FROM surprises WHERE fingerprint = ? AND project = ?
                        AND (lesson IS NULL OR conversation = ?)) ORDER BY e.created""",
            *(signature, self._project, self._conversation),
        )
        known = next((each for each in self._lessons() if each.lesson.signature == signature), None)
        if len(sources) < (1 if known else 2):
            return
        seen = [Failure(**source.details[LESSON_KEY]) for source in sources]
        best = max(reversed(seen), key=lambda each: (bool(each.worked), not each.unchanged))
        lesson = known.lesson if known else Lesson(of="failure", signature=signature)
        if not lesson.worked or (best.worked and (lesson.unchanged or not best.unchanged)):
            lesson = replace(
                lesson, command=best.command, error=best.error, worked=best.worked, unchanged=best.unchanged
            )
        title = f"{best.cue} fails" if best.cue else best.error
        cues = list(
            dict.fromkeys([*(known.entry.commands if known else []), *filter(None, (each.cue for each in seen))])
        )
        self._teach(known, lesson, sources, title, commands=cues[-_MOST_CUES:])

    def _teach(
        self, known: CachedLesson | None, lesson: Lesson, sources: list[Entry], title: str, **fields: Any
    ) -> Entry:
        """Make a lesson of the sources, or add them to the one that is `known`."""
        store, moments = self._store, [source.created for source in sources]
        if known is None:
            lesson = replace(lesson, sessions=len(sources), first=min(moments), last=max(moments))
            content = Content(kind="lesson", name=_name(title), source=sources[0].source, **lesson.fields(), **fields)
            self.counts["lesson"] += 1
            return self._link(store.write.add(self._project, content, author="toldonce", vary_name=True), sources)
        entry, counting = known.entry, "SELECT count(DISTINCT conversation) FROM surprises WHERE lesson = ?"
        before = store.db.value(counting, entry.id)
        after = store.db.value(counting, self._link(entry, sources).id)
        if is_vetoed(entry, lesson) or _is_old_news(known, lesson, max(moments)):
            return entry
        lesson = replace(
            lesson,
            # One that came by import or from another person counts sessions of which there is no row here.
            sessions=max(after, lesson.sessions + after - before),
            first=min(lesson.first, *moments),
            last=max(lesson.last, *moments),
            faded=False,
            came_true=lesson.came_true or (times.now() if entry.origin else ""),
        )
        status = {"status": "replaced" if entry.status == "replaced" else "active"}
        return store.write.revise(entry.id, lesson.fields(entry.details) | fields | status, author="toldonce")

    def _link(self, lesson: Entry, sources: list[Entry]) -> Entry:
        for source in sources:
            sql = "UPDATE surprises SET lesson = ?1 WHERE entry = ?2 AND lesson IS NOT ?1"
            if self._store.db.run(sql, lesson.id, source.id):
                self._store.links.add(lesson.id, "grew_from", source.id, 1.0, author="toldonce")
        return lesson

    def _record(
        self, kind: Kind, fingerprint: str, at: str, text: str, details: dict[str, Any], turn: int | None
    ) -> Entry:
        content = Content(
            kind=kind,
            name=f"{kind}-{fingerprint[:6]}",
            text=text,
            happened=day(at),
            weight=0.3,
            source=self._source(turn),
            details={LESSON_KEY: details},
        )
        entry = self._store.write.add(
            self._project,
            content,
            author="toldonce",
            created=at,
            layer="warm" if kind == "correction" else "cold",
            vary_name=True,
        )
        self._store.db.run(
            "INSERT INTO surprises VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
            *(self._conversation, fingerprint, kind, self._project, at, times.now(), entry.id),
        )
        self.counts[kind] += 1
        return entry

    def _recorded(self, fingerprint: str) -> list[tuple[Any, ...]]:
        sql = "SELECT entry FROM surprises WHERE conversation = ? AND fingerprint = ? AND project = ?"
        return self._store.db.rows(sql, self._conversation, fingerprint, self._project)

    def _source(self, turn: int | None) -> dict[str, Any]:
        return {"conversation": self._conversation} | ({} if turn is None else {"turn": turn})


def _is_old_news(known: CachedLesson, lesson: Lesson, at: str) -> bool:
    """A well-known lesson that learns nothing but a higher count gets one version a day."""
    old = known.lesson
    is_same = lesson.worked == old.worked and {each.user for each in lesson.quotes} == {
        each.user for each in old.quotes
    }
    is_current = known.entry.status == "active" and times.days_between(old.last, at) < 1
    return is_same and is_current and old.sessions >= _WELL_KNOWN


def _theme_for(
    said: Phrase, request: Phrase, lessons: list[CachedLesson], taught_here: set[str]
) -> CachedLesson | None:
    """The lesson that says the same. A correction about nothing ("no, revert that") needs the same request too."""

    def fit(known: CachedLesson) -> float:
        if said.terms:
            score = max((agreement(said, each) for each in known.said), default=0.0)
            # Within a conversation, any two remarks are about much the same.
            return 0.0 if known.entry.id in taught_here and score < _SAME_IN_ONE_CONVERSATION else score
        same_words = any(slug(each.text) == slug(said.text) for each in known.said)
        return float(same_words and known.similarity(request, "situation") >= _SAME_SITUATION)

    agreeing = [(known.entry.status != "replaced", score, known) for known in lessons if (score := fit(known))]
    return max(agreeing, key=lambda each: each[:2])[2] if agreeing else None


def _name(text: str) -> str:
    """The prefix keeps the plain names free for what an agent writes."""
    text = re.sub(r"(?i)^\W*(?:no|nope)[,.!]+\s*", "", text[:200])  # unlike that of "No Redis", it negates nothing
    telling: list[str] = []
    for sentence in re.split(r"[.!?]\s", text):
        words = slug(re.sub("['’]", "", sentence)).split("-")
        telling += [word for word in words if word in ("no", "not", "never", "dont") or content_terms(word)]
        if len(telling) >= 3:
            break
    return with_its_flag("-".join(["lesson", *telling[:5]])[:48].rstrip("-"), text)
