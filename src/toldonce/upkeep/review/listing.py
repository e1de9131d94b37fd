"""The order and the headings under which the person meets the proposals, and what their checks would have stopped."""

from collections.abc import Sequence
from dataclasses import replace

from toldonce.history.replay import replay
from toldonce.history.replay_wording import example
from toldonce.model import times
from toldonce.model.project import Project
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.upkeep.review.proposals import Proposal

_REPLAY_SECONDS = 2
_MOST_EXAMPLES = 2


def in_order(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Return what was said most often first, then the rest of `learn`, then the others, and last the decided."""
    return sorted(proposals, key=lambda p: (p.status != "open", -len(p.quotes), not p.learned, p.number))


def sections(proposals: Sequence[Proposal]) -> list[tuple[str, list[Proposal]]]:
    """Return the proposals in order, under their headings. A list that has nothing from `learn` has no heading."""
    ordered = in_order(proposals)
    waiting = [each for each in ordered if each.status == "open"]
    repeated = [each for each in waiting if each.quotes[1:]]
    these = f"these {len(repeated)} things" if repeated[1:] else "this"
    groups = {
        f"You said {these} more than once.": repeated,
        "Said once, and meant to last.": [each for each in waiting if len(each.quotes) == 1],
        "For the entries that you have.": [each for each in waiting if not each.quotes],
        "Decided.": ordered[len(waiting) :],
    }
    if not any(each.learned for each in waiting):
        groups = {"": ordered}
    return [(title, group) for title, group in groups.items() if group]


def with_examples(store: Store, project: Project | None, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Add the latest places where their checks would have fired. Those are not stored, so they go with a purge."""
    fired = [each for each in proposals if each.status == "open" and any(tried.firings for tried in each.armed)]
    found: dict[tuple[str, str], list[str]] = {}
    entries, starts = (
        [each.proposed for each in fired],
        {k: at for each in fired for k, at in each.replay_start.items()},
    )
    for result in replay(store, project, entries, _REPLAY_SECONDS, starts=starts).checks if fired else ():
        latest = sorted(result.firings, key=lambda firing: firing.at, reverse=True)
        days = {place: times.local_day(firing.at) for firing in latest[:50][::-1] if (place := example(firing))}
        newest = sorted(days, key=days.__getitem__, reverse=True)[:_MOST_EXAMPLES]
        found[result.name, redact(result.check)] = [f"{days[place]}  {place}" for place in newest]

    def examples(proposal: Proposal) -> dict[str, list[str]]:
        return {each.check: found.get((proposal.entry.name, each.check), []) for each in proposal.armed}

    return [replace(each, examples=examples(each)) if each in fired else each for each in proposals]
