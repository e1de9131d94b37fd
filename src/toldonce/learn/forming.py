"""Recording corrections and failures, and forming lessons from them. The same one twice changes nothing."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any

from toldonce.learn.failures import Failure
from toldonce.learn.lessons import KEY, Lesson, Quote, day, is_vetoed
from toldonce.learn.likeness import Phrase, phrase_of, say_one_thing
from toldonce.learn.remarks import Remark
from toldonce.learn.shelf import Known, Shelf
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content, Entry, Kind
from toldonce.model.text import clip, slug
from toldonce.runtime import Runtime
from toldonce.search.analyser import content_terms

_SAME_SITUATION = 0.8
_SAME_IN_ONE_CONVERSATION = 0.68


class Former:
    """Learns from one conversation. `counts` says what was new."""

    def __init__(self, runtime: Runtime, project: str, conversation: str) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._project = project
        self._conversation = conversation
        self.counts: Counter[str] = Counter()

    def has(self, remark: Remark) -> bool:
        """Whether it is recorded. If a hook did that, the transcript now adds which turn it was."""
        rows = self._recorded(remark.fingerprint)
        entry = self._store.entries.find(rows[0][0]) if rows and remark.turn is not None else None
        if entry and "turn" not in (entry.source or {}):
            self._store.write.revise(entry.id, {"source": self._source(remark.turn)}, author="toldonce")
        return bool(rows)

    def correction(self, remark: Remark, chance: float) -> None:
        quote = Quote.of(remark)
        embedder = self._runtime.index.embedder
        said = phrase_of(quote.user, embedder)
        request = phrase_of(quote.request, embedder if not said.terms else None)
        shelf = self._runtime.shared(Shelf)
        shelf.all([self._project, GLOBAL])  # the first reading is slow, and the transaction should not be
        with self._store.transaction():
            if self._recorded(remark.fingerprint):
                return
            details = {"agent": quote.agent, "request": quote.request}
            source = self._record("correction", remark.fingerprint, remark.at, remark.text, details, remark.turn)
            here = self._store.db.column("SELECT lesson FROM surprises WHERE conversation = ?", self._conversation)
            theme = _theme_for(said, request, shelf.all([self._project, GLOBAL]), set(here))
            lesson = (theme.lesson if theme else Lesson()).quoting(quote)
            lesson = replace(lesson, chance=max(lesson.chance, chance))
            entry = self._teach(theme.entry if theme else None, lesson, [source], _name(quote.user))
        shelf.embed(entry)

    def failure(self, failure: Failure) -> None:
        fingerprint = failure.fingerprint
        details = {name: value for name, value in vars(failure).items() if value and name != "at"}
        what = f"`{clip(failure.command, 200)}`" if failure.command else failure.tool or "Something"
        text = f"{what} failed" + (f": {failure.error}" if failure.error else ".")
        text += f"\nThen this worked: {failure.worked}" if failure.worked else ""
        rows = self._recorded(fingerprint)
        if rows and not failure.worked:
            return
        with self._store.transaction():
            if not (rows := self._recorded(fingerprint)):
                self._record("failure", fingerprint, failure.at, text, details, None)
            elif (entry := self._store.entries.find(rows[0][0])) and "worked" not in entry.details.get(KEY, {}):
                self._store.write.revise(entry.id, {"text": text, "details": {KEY: details}}, author="toldonce")
            else:
                return
            if failure.can_teach:
                self._teach_failure(failure)

    def _teach_failure(self, failure: Failure) -> None:
        sources = self._store.entries.where(
            "e.id IN (SELECT entry FROM surprises WHERE fingerprint = ? AND project = ?) ORDER BY e.created",
            *(failure.fingerprint, self._project),
        )
        shelved = self._runtime.shared(Shelf).all([self._project, GLOBAL])
        known = next((each for each in shelved if each.lesson.signature == failure.fingerprint), None)
        if not known and len(sources) < 2:
            return
        seen = [Failure(**source.details[KEY]) for source in sources]
        best = max(reversed(seen), key=lambda each: (bool(each.worked), not each.unchanged))
        lesson = known.lesson if known else Lesson(of="failure", signature=failure.fingerprint)
        if best.worked or not lesson.worked:
            lesson = replace(
                lesson, command=best.command, error=best.error, worked=best.worked, unchanged=best.unchanged
            )
        name = _name(f"{best.cue} fails" if best.cue else best.error)
        cues = list(dict.fromkeys(filter(None, (each.cue for each in seen[-10:]))))
        self._teach(known.entry if known else None, lesson, sources, name, commands=cues)

    def _teach(self, entry: Entry | None, lesson: Lesson, sources: list[Entry], name: str, **fields: Any) -> Entry:
        store = self._store
        ids = [source.id for source in sources]
        own = "SELECT conversation, at FROM surprises WHERE lesson = ? OR entry IN (SELECT value FROM json_each(?))"
        rows = store.db.rows(own, entry and entry.id, json.dumps(ids))
        moments = [*(at for _, at in rows), *filter(None, (lesson.first, lesson.last))]
        sessions = len({conversation for conversation, _ in rows})
        # A lesson that came by import or from another person counts sessions of which there is no row here.
        is_new_session = bool(entry) and not store.db.value(
            "SELECT 1 FROM surprises WHERE lesson = ? AND conversation = ?", entry and entry.id, self._conversation
        )
        lesson = replace(
            lesson, sessions=max(sessions, lesson.sessions + is_new_session), first=min(moments), last=max(moments)
        )
        if entry is None:
            content = Content(kind="lesson", name=name, source=sources[0].source, **lesson.fields(), **fields)
            entry = store.write.add(self._project, content, author="toldonce", vary_name=True)
            self.counts["lesson"] += 1
        elif not is_vetoed(entry, lesson):
            came_true = lesson.came_true or (times.now() if entry.origin else "")
            changes = replace(lesson, faded=False, came_true=came_true).fields(entry.details) | fields
            status = "replaced" if entry.status == "replaced" else "active"
            entry = store.write.revise(entry.id, changes | {"status": status}, author="toldonce")
        for source in sources:
            if store.db.run(
                "UPDATE surprises SET lesson = ?1 WHERE entry = ?2 AND lesson IS NOT ?1", entry.id, source.id
            ):
                store.links.add(entry.id, "grew_from", source.id, 1.0, author="toldonce")
        return entry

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
            details={KEY: details},
        )
        entry = self._store.write.add(
            self._project, content, author="toldonce", created=at, layer="warm", vary_name=True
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


def _theme_for(said: Phrase, request: Phrase, lessons: list[Known], taught_here: set[str]) -> Known | None:
    """The lesson that says the same. A correction about nothing ("no, revert that") needs the same request too."""

    def agreement(known: Known) -> float:
        if said.terms:
            score = max((say_one_thing(said, each) for each in known.said), default=0.0)
            # Within a conversation, any two remarks are about much the same.
            return 0.0 if known.entry.id in taught_here and score < _SAME_IN_ONE_CONVERSATION else score
        same_words = any(slug(each.text) == slug(said.text) for each in known.said)
        return float(same_words and known.likeness(request, "situation") >= _SAME_SITUATION)

    agreeing = [(known.entry.status != "replaced", score, known) for known in lessons if (score := agreement(known))]
    return max(agreeing, key=lambda each: each[:2])[2] if agreeing else None


def _name(text: str) -> str:
    """The prefix keeps the plain names free for what an agent writes."""
    words = slug(text[:200].replace("'", "").replace("’", "")).split("-")
    telling = [word for word in words if word in ("not", "never", "dont") or content_terms(word)]
    return "-".join(["lesson", *telling[:5]])[:48].rstrip("-")
