"""One hook call in progress: its session, its project, and the reply taking shape."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from toldonce.delivery.situation import Judgement, Moment, Situation
from toldonce.model import times, wording
from toldonce.model.entry import Entry, is_in_force
from toldonce.model.events import MARK, HookCall, Reply
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.jobs import JobName
from toldonce.store.sessions import Delivery, SessionState
from toldonce.text.display import encodable

ENTRIES_AT = {"prompt": 3, "file": 2, "command": 2, "failure": 2, "hand_back": 3}
CHARACTERS_AT_A_MOMENT = 1500
Pick = tuple[Entry, str]  # an entry, and why it is shown

_HEADINGS = {
    "prompt": "Saved notes that bear on this request:",
    "file": "Saved notes that bear on this file:",
    "command": "Saved notes that bear on this command:",
    "failure": "Known about this failure:",
}


class HookContext:
    """Listeners speak through this. Nothing is stored until `commit`, so a trial run leaves no trace."""

    def __init__(self, runtime: Runtime, call: HookCall, *, dry: bool = False, project: Project | None = None) -> None:
        self.runtime = runtime
        self.store = runtime.store
        self.call = call
        self.dry = dry  # a person is trying a moment by hand: listeners must store nothing
        self.project = project or (self.store.projects.find(call.session.folder) if call.session.folder else None)
        self.reply = Reply()
        self.session = self._load_session()
        self.deliveries: list[Delivery] = []
        self.activity: list[tuple[str, dict[str, object]]] = []
        self.situations: list[Situation] = []  # what was ranked
        self.jobs: list[tuple[JobName, dict[str, object], float]] = []
        self._spent: dict[str, int] = {}

    @property
    def visible(self) -> list[str]:
        return visible_from(self.project)

    @cached_property
    def seen(self) -> set[str]:
        """The ids of the entries that the session's context already holds."""
        return self.store.sessions.seen(self.session)

    @property
    def prompts(self) -> list[str]:
        """The human's latest prompts, redacted and cut, newest last."""
        return list(self.session.notes.get("prompts", []))

    def situation(self, moment: Moment, text: str = "", command: str | None = None) -> Situation:
        trail = self.session.notes.setdefault("trail", {})
        return Situation(
            moment=moment, projects=self.visible, prompts=self.prompts, text=text, command=command, trail=trail
        )

    def room(self, moment: str) -> int:
        """How many more entries this call may show at the moment."""
        return ENTRIES_AT[moment] - sum(delivery.moment == moment for delivery in self.deliveries)

    def picks(self, judgements: Sequence[Judgement], moment: str) -> list[Pick]:
        """The best that speak, are in force and unseen, and have room."""
        why = {each.entry: each.why for each in judgements if each.speaks and each.entry not in self.seen}
        entries = self.store.entries.many(list(why)[:12]) if why else []
        return [(entry, why[entry.id]) for entry in entries if is_in_force(entry)][: self.room(moment)]

    def tell(self, moment: str, picks: Sequence[Pick], heading: str | None = None) -> None:
        """Show entries as context."""
        if text := self.compose(moment, picks, heading or _HEADINGS[moment]):
            self.reply.context.append(text)

    def compose(self, moment: str, picks: Sequence[Pick], heading: str) -> str | None:
        """Word the entries within the moment's budget and count them as shown. A trial may withhold the text."""
        head = f"{MARK} {heading}"
        room = CHARACTERS_AT_A_MOMENT - self._spent.get(moment, 0) - len(head) - 2
        picks = [pick for pick in picks if pick[0].id not in self.seen][: max(0, min(self.room(moment), room // 250))]
        if not picks:
            return None
        entries = [entry for entry, _ in picks]
        doubts = {entry.id: doubt for entry in entries if (doubt := self.doubt(entry))}
        debt = self._debt(entries, doubts)
        lines = wording.lines(entries, room - len(debt), doubts)
        for (entry, why), line in zip(picks, lines, strict=True):
            self.record(moment, entry, why, len(line))
        text = "\n".join([head, *lines]) + debt
        self._spent[moment] = self._spent.get(moment, 0) + len(text) + 2
        return None if self.session.withheld else text

    def nudge(self, kind: str, text: str, *, most: int) -> bool:
        """Add a one-line debt, unless the session has had `most` of this kind."""
        if not self._count_nudge(kind, text, most):
            return False
        if not self.session.withheld:
            self.reply.context.append(f"{MARK} {text}")
        return True

    def record(self, moment: str, entry: Entry, why: str, characters: int) -> None:
        self.seen.add(entry.id)
        withheld = self.session.withheld and not entry.pinned
        self._log(moment, entry.id, entry.name, why, characters, withheld)

    def later(self, operation: JobName, arguments: dict[str, object], *, delay: float = 0) -> None:
        """Have the daemon run an operation in the background, in this session's folder."""
        self.jobs.append((operation, arguments, delay))

    def doubt(self, entry: Entry) -> str | None:
        causes = self.store.lifecycle.causes_of_doubt(entry.id)
        return f"it rested on {causes[0].name}, which no longer stands" if causes else None

    def new_context(self) -> None:
        """The model has lost what it was shown."""
        self.session.epoch += 1
        self.seen = set()
        for note in ("briefed", "actions", "waiting"):
            self.session.notes.pop(note, None)

    def commit(self) -> None:
        if self.dry:
            return
        sessions = self.store.sessions
        with sessions.db.transaction():
            sessions.save(self.session)
            # A subagent's edits are part of its parent's work.
            worker = (
                self._parent_key if self.call.session.agent and sessions.find(self._parent_key) else self.session.key
            )
            for delivery in self.deliveries:
                sessions.record(delivery)
            for kind, detail in self.activity:
                sessions.add_activity(worker, kind, detail)
            for operation, arguments, delay in self.jobs:
                self.store.jobs.add(operation, arguments, folder=self.session.folder, delay=delay)

    @property
    def _parent_key(self) -> str:
        return encodable(replace(self.call.session, agent=None).key)

    def _debt(self, entries: list[Entry], doubts: dict[str, str]) -> str:
        if flagged := next((entry for entry in entries if entry.stale or entry.id in doubts), None):
            text = f'Check {flagged.name}, then settle it: resolve(name, outcome="still_true"), revise or replace.'
            return f"\n{text}" if self._count_nudge("stale", text, 3) else ""
        return ""

    def _count_nudge(self, kind: str, text: str, most: int) -> bool:
        counts = self.session.notes.setdefault("nudges", {})
        if counts.get(kind, 0) >= most or not self.call.session.tools:
            return False
        counts[kind] = counts.get(kind, 0) + 1
        self._log("nudge", None, kind, "", len(text), self.session.withheld)
        return True

    def _log(self, moment: str, entry: str | None, name: str, why: str, characters: int, withheld: bool) -> None:
        self.deliveries.append(
            Delivery(
                session=self.session.key,
                epoch=self.session.epoch,
                at=self.session.active,
                moment=moment,
                entry=entry,
                name=name,
                why=why,
                characters=characters,
                withheld=withheld,
            )
        )

    def _load_session(self) -> SessionState:
        given, now = self.call.session, times.now()
        key = encodable(given.key)
        known = self.store.sessions.find(key)
        if known is None:
            parent = self.store.sessions.find(self._parent_key) if given.agent else None
            in_trial = not self.dry and bool(self.store.flags.get("trial"))
            known = SessionState(
                key=key,
                client=given.client,
                project=None,
                folder="",
                transcript=None,
                started=now,
                active=now,
                withheld=parent.withheld if parent else in_trial and os.urandom(1)[0] < 128,
                notes={"prompts": parent.notes.get("prompts", [])} if parent else {},
            )
        known.active = now
        known.folder = encodable(given.folder)
        known.project = self.project.id if self.project else known.project
        known.transcript = encodable(given.transcript) if given.transcript else known.transcript
        return known
