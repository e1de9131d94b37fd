"""Telling the server which version of each of the team's rules is in force here, and which waits."""

from toldonce.model.entry import Entry
from toldonce.model.graph import derived_id
from toldonce.share.consent.waiting import waiting_versions
from toldonce.share.disclosures import entries_known_to
from toldonce.share.feeds import Feed
from toldonce.share.membership import remember, remembered
from toldonce.share.team import calls
from toldonce.share.team_client import TeamClient
from toldonce.share.team_protocol import Holding
from toldonce.store.store import Store


def team_rules(store: Store, feed: Feed) -> list[Entry]:
    """Return the rules, and other pinned or checking entries, that came from the feed or went to it; of any status."""
    entries = store.entries.many(sorted(entries_known_to(store, feed.audience)))
    return [entry for entry in entries if entry.kind == "rule" or _needs_accepting(entry)]


def report_holdings(store: Store, client: TeamClient, feed: Feed) -> None:
    """Send this machine's versions, if they have changed since it last did. It sends ids and numbers, and no words."""
    holdings, waiting = [], waiting_versions(store, feed.id)
    for entry in team_rules(store, feed):
        if entry.status != "active":
            continue
        if entry.accepted or not _needs_accepting(entry):
            holdings.append(Holding(entry=entry.id, in_force=entry.version, waiting=waiting.get(entry.id)))
        else:
            holdings.append(Holding(entry=entry.id, waiting=waiting.get(entry.id, entry.version)))
    digest, reported = derived_id(feed.place, repr(holdings)), remembered(store, "reported") or {}
    if reported.get(str(feed.id)) != digest:
        calls.report_holdings(client, feed.place, holdings)
        remember(store, "reported", reported | {str(feed.id): digest})


def _needs_accepting(entry: Entry) -> bool:
    return bool(entry.pinned or entry.forbids or entry.checks)
