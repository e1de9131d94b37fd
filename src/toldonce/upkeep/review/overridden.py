"""Checks that an agent overrode until they fell quiet. They are proposed from the log of breaches, at any hour."""

from dataclasses import replace

from toldonce.checks.rules import Rule
from toldonce.history.breaches import LoggedBreach, breaches_of
from toldonce.model.entry import checks_of
from toldonce.store.store import Store
from toldonce.text.display import counted, first_few
from toldonce.upkeep.review.proposals import Proposal, Proposals

_MOST_SESSIONS = 3
_MOST_PLACES = 5


def propose_overridden(store: Store) -> None:
    latest = {breach.rule: breach for breach in _quieted(store)}
    for breach in latest.values():
        entry = store.entries.find(breach.entry)
        for check in checks_of(entry) if entry else ():
            if entry and Rule(entry, check).key == breach.rule:
                Proposals(store).add_overridden(entry, check, breach.at)


def with_places(store: Store, proposal: Proposal) -> Proposal:
    """Add where the check was overridden. That is never stored with it, so that it goes when its session is purged."""
    if proposal.kind != "overridden":
        return proposal
    quieted = [breach for breach in _quieted(store, proposal.entry.id) if breach.rule.endswith(proposal.cue or "")]
    lines = []
    for last in quieted[::-1][:_MOST_SESSIONS]:
        logged = breaches_of(store).select(sessions=[last.session], entry=last.entry, outcomes=["overridden"])
        own = [breach for breach in logged if breach.rule == last.rule]
        places = first_few(list(dict.fromkeys(breach.place for breach in own if breach.place)), _MOST_PLACES)
        where = f", at {places}" if places else ""
        client = last.session.partition(":")[0]
        lines.append(f"On {last.at[:10]} {client} went on against it {counted(len(own), 'time')}{where}.")
    return replace(proposal, evidence=[*proposal.evidence, *lines])


def _quieted(store: Store, entry: str | None = None) -> list[LoggedBreach]:
    return breaches_of(store).select(entry=entry, only_quieted=True)
