"""What happens at a breach: the action is held, told of, put to the person or blocked, and all of it is logged."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from toldonce.calls.exposure import is_clean
from toldonce.calls.hook_context import HookContext, Pick
from toldonce.checks import message
from toldonce.checks.rules import Breach
from toldonce.checks.work import digest
from toldonce.history.breaches import Breaches, LoggedBreach, Outcome
from toldonce.holds.own_commands import is_lifting, lifts_a_block
from toldonce.model import wording
from toldonce.model.checks import Enforce
from toldonce.model.events import PREFIX
from toldonce.store.redact import redact
from toldonce.text.display import encodable, first_few

When = Literal["before", "after", "finish", "second finish"]

OVERRIDES_UNTIL_QUIET = 3
_REASON_CHARACTERS = 6000
_MOST_ENTRIES = 40
_MOST_TICKETS = 400
_SEEN = "and the user will see that."
_WORDING: dict[str, tuple[str, str]] = {
    "hold": ("Held:", f"If this truly does not apply here, send the same call again: it will go through, {_SEEN}"),
    "ask": ("The user must allow this:", ""),
    "block": ("Blocked:", "It will be refused again. Do not work around it: if the task needs it, tell the user."),
    "after": ("That change breaks a rule:", ""),
    "finish": ("Before you finish:", f"If this truly does not apply here, say why and finish again, {_SEEN}"),
    "tell": ("This goes against a rule:", ""),
}
_OUTCOMES: dict[Enforce, Outcome] = {"hold": "held", "tell": "told", "ask": "asked", "block": "blocked"}


class Enforcer:
    def __init__(self, hook: HookContext) -> None:
        self._hook = hook
        self._notes = hook.notes
        self._log = Breaches(hook.store.sessions.db)

    def ticket(self, breach: Breach) -> str:
        """Return what tells this breach from others, in this turn. It is stored, so it is redacted first."""
        subject = digest(redact(f"{breach.root} {breach.subject[:4000]}"))
        notes = self._notes
        in_context = f"{_stem(breach)}{subject}{len(breach.subject) // 4000:x}:{self._hook.session.epoch}."
        if breach.rule.check.verb == "must_confirm":
            return in_context
        # A held action may also be sent again in the next turn, in which the user may have asked for it.
        earlier = f"{in_context}{notes.round - 1}"
        return earlier if earlier in notes.held and earlier not in notes.overridden else f"{in_context}{notes.round}"

    def enforce(self, breaches: Sequence[Breach], when: When) -> dict[str, Breach]:
        """Answer all of a call's breaches in one message. Return those that it names, by ticket."""
        notes = self._notes
        tickets = {self.ticket(breach): breach for breach in breaches}
        found = {ticket: breach for ticket, breach in tickets.items() if not self._is_settled(ticket, breach)}
        modes = {ticket: self._mode(breach, when) for ticket, breach in found.items()}
        new = {ticket for ticket in found if ticket not in notes.held or modes[ticket] in ("ask", "block")}
        notes.held = [*notes.held, *(ticket for ticket in found if ticket not in notes.held)][-_MOST_TICKETS:]
        for ticket in [ticket for ticket in found if self._is_withheld(found[ticket])]:
            breach = found.pop(ticket)
            if ticket in new:
                self._hook.log_delivery("hold", Pick(breach.rule.entry, breach.rule.check.describe()), 0)
        if when == "second finish":
            modes |= dict.fromkeys(new, "tell")
        stopping = {modes[ticket] for ticket in found if ticket in new} - {"tell"}
        sent_again = {ticket: found[ticket] for ticket in found if ticket not in new and modes[ticket] != "tell"}
        if not stopping:
            self._let_through(sent_again, when)
        named = {ticket: found[ticket] for ticket in found if ticket in new or (stopping and ticket in sent_again)}
        for ticket in (ticket for ticket in named if ticket in new):
            self._record(named[ticket], ticket, _OUTCOMES[modes[ticket]])
        if named:
            self._answer(list(named.values()), when, stopping)
        return named

    def note_unchecked(self, breaches: Sequence[Breach]) -> None:
        for breach in breaches:
            if (ticket := self.ticket(breach)) not in self._notes.held:
                self._notes.held = [*self._notes.held, ticket][-_MOST_TICKETS:]
                self._record(breach, ticket, "not checked", f"{breach.path}: {breach.quote}")

    def note_allowed(self, tickets: Sequence[str]) -> None:
        for ticket in tickets:
            self._hook.writes.append(partial(self._log.settle, self._hook.session.key, ticket, "allowed"))

    def note_mended(self, still_broken: Sequence[Breach]) -> None:
        keys = {breach.rule.key for breach in still_broken}
        self._hook.writes.append(partial(self._log.mend_open, self._hook.session.key, keys))

    def _mode(self, breach: Breach, when: When) -> Enforce:
        mode = breach.rule.entry.enforce
        if is_lifting(breach):
            return "block" if lifts_a_block(breach) else "hold"
        if not breach.is_sure or (mode == "hold" and self._hook.runtime.settings.general.hold == "never"):
            return "tell"
        if mode not in ("ask", "block"):
            return "tell" if mode == "tell" else "hold"
        # What is done cannot be refused, a finish is continued only once, and a question is answered by asking it.
        if when != "before" or breach.rule.check.verb == "must_confirm":
            return "hold"
        return "ask" if mode == "ask" and self._hook.call.can_ask else "block"

    def _is_withheld(self, breach: Breach) -> bool:
        entry = breach.rule.entry
        return self._hook.session.withheld and not entry.pinned and entry.enforce not in ("ask", "block")

    def _is_settled(self, ticket: str, breach: Breach) -> bool:
        """Return whether the agent has been through this one already, or its check has fallen quiet."""
        notes = self._notes
        if breach.is_late:  # git shows it again, also after a compaction
            return any(passed.startswith(ticket.rpartition(":")[0]) for passed in notes.overridden)
        is_firm = breach.rule.entry.enforce in ("ask", "block") and not is_lifting(breach)
        # Of a list of commands, only those that the agent has insisted on fall quiet.
        is_quiet = breach.rule.key in notes.quiet and any(t.startswith(_stem(breach)) for t in notes.overridden)
        return ticket in notes.overridden or (is_quiet and not is_firm)

    def _let_through(self, breaches: dict[str, Breach], when: When) -> None:
        notes = self._notes
        places: dict[str, None] = {}
        notes.overridden = [*notes.overridden, *breaches][-_MOST_TICKETS:]
        for key, group in _by_rule(breaches).items():
            last = breaches[group[-1]]
            is_answer = last.rule.check.verb == "must_confirm"
            notes.streaks[key] = notes.streaks.get(key, 0) + 1
            notes.unanswered = [other for other in notes.unanswered if other != key]
            falls_quiet = notes.streaks[key] == OVERRIDES_UNTIL_QUIET and not (is_answer or is_lifting(last))
            notes.quiet += [key] if falls_quiet else []
            for ticket in group:
                settle = partial(self._log.settle, quieted=falls_quiet and ticket == group[-1])
                outcome: Outcome = "mended" if is_answer else "overridden"
                self._hook.writes.append(partial(settle, self._hook.session.key, ticket, outcome))
            if when == "second finish" and last.files:
                notes.put_off.append(key)
            if not is_answer:
                quiet = "; it is now quiet for this session" if falls_quiet else ""
                places[f"[{last.rule.entry.name}] at {self._place(last)}{quiet}"] = None
        if places:
            self._hook.tell_person(f"The agent went on against {first_few(list(places), 3)}.")

    def _answer(self, breaches: list[Breach], when: When, stopping: set[Enforce]) -> None:
        hook, notes = self._hook, self._notes
        # Asking comes before holding, as the person's answer settles the rest too.
        mode = next((mode for mode in ("block", "ask", "hold") if mode in stopping), "tell")
        opening, closing = _WORDING[when if stopping and when != "before" else mode]
        text = "\n".join(filter(None, [f"{PREFIX} {opening}", *self._lines(breaches), closing]))
        if not stopping:
            # Context at a finish would continue the turn, so there it waits for the next call.
            (notes.waiting if "finish" in when else hook.reply.context).append(text)
        elif when == "before":
            hook.reply.hold, hook.reply.asks, hook.reply.is_firm = text, mode == "ask", mode != "hold"
        elif when == "after":
            hook.reply.objection = text
        else:
            hook.reply.continuation = text
        if stopping and mode != "ask":  # whose dialog shows the reason already
            places = dict.fromkeys(f"[{breach.rule.entry.name}] at {self._place(breach)}" for breach in breaches)
            deed = ("Blocked" if mode == "block" else "Held") if when == "before" else "Sent back"
            hook.reply.stop_notice = f"{deed} by {first_few(list(places), 2)}."
        for key in dict.fromkeys(breach.rule.key for breach in breaches) if stopping else ():
            if key in notes.unanswered:
                notes.streaks[key] = 0  # the hold before this one was heeded
            else:
                notes.unanswered.append(key)

    def _lines(self, breaches: list[Breach]) -> list[str]:
        entries = list({breach.rule.entry.id: breach.rule.entry for breach in breaches}.values())[:_MOST_ENTRIES]
        lines = []
        for entry, line in zip(entries, wording.fit(entries, _REASON_CHARACTERS), strict=True):
            own = [breach for breach in breaches if breach.rule.entry.id == entry.id]
            pick = Pick(entry, own[0].rule.check.describe())
            (self._hook.log_delivery if line.is_shown else self._hook.log_naming)("hold", pick, len(line.text))
            self._hook.deliveries[-1] = replace(self._hook.deliveries[-1], withheld=False)
            lifting = ["  That would lift this check. Do it only if the user asked you to."]
            lines += [line.text, *(lifting if is_lifting(own[0]) else message.lines(own))]
        return lines

    def _record(self, breach: Breach, ticket: str, outcome: Outcome, place: str = "") -> None:
        hook, entry = self._hook, breach.rule.entry
        logged = LoggedBreach(
            session=hook.session.key,
            at=hook.session.active,
            folder=encodable(breach.root),
            entry=entry.id,
            name=entry.name,
            verb=breach.rule.check.verb,
            rule=breach.rule.key,
            ticket=ticket,
            place=encodable(place or self._place(breach)) if is_clean(hook) else "",
            outcome=outcome,
        )
        hook.writes.append(partial(self._log.add, logged))

    def _place(self, breach: Breach) -> str:
        # A quote is redacted before it is cut, as half a secret no longer looks like one.
        return message.place(replace(breach, quote=redact(breach.quote[:4000])))


def _stem(breach: Breach) -> str:
    return f"{breach.rule.key}.{digest(breach.cue)[:4]}:"


def _by_rule(breaches: dict[str, Breach]) -> dict[str, list[str]]:
    tickets: dict[str, list[str]] = {}
    for ticket, breach in breaches.items():
        tickets.setdefault(breach.rule.key, []).append(ticket)
    return tickets
