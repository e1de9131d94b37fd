"""The start of every exchange with the team: learning the members' roles, and mending a server that was restored."""

from toldonce.model.entry import GLOBAL
from toldonce.share import team_protocol as protocol
from toldonce.share.consent import standing
from toldonce.share.feeds import Feeds
from toldonce.share.identity import own_identity
from toldonce.share.membership import Remembered, remember, remembered
from toldonce.share.pull import pull_again
from toldonce.share.push import push_again
from toldonce.share.team import calls
from toldonce.share.team_client import TeamClient
from toldonce.store.store import Store

PACK_WAITS = "A teammate has left you a pack. To see it, run `toldonce peer open` in the project's clone."


def check_in(store: Store, client: TeamClient) -> protocol.Overview:
    """Return the overview, and keep what a restore of the server would lose. Call it again after pulling or pushing."""
    overview = calls.overview(client, remembered(store, "checkpoint") or "")
    if overview.restored:
        client.call("POST", "/v1/seals", protocol.Reinstated, protocol.Seals(seals=remembered(store, "seals") or []))
        _exchange_anew(store)
        overview = calls.overview(client)
    own = overview.member
    if standing.role_of(store, own.id) == "reader" and own.role != "reader":
        _exchange_anew(store)  # its proposals become records, and it now gets others' proposals
    roles = {signer.id: None if signer.revoked else signer.role for signer in overview.signers} | {own.id: own.role}
    kept: dict[Remembered, object] = {
        "checkpoint": overview.checkpoint,
        "seals": [signer.seal for signer in overview.signers],
        "packs": overview.packs,
        "marks": [mark for listing in overview.projects for mark in listing.marks],
    }
    with store.transaction():
        if overview.packs > (remembered(store, "packs") or 0):
            store.lifecycle.notices.add_line(GLOBAL, PACK_WAITS)
        standing.set_roles(store, roles)
        standing.set_persons(store, {signer.id: signer.person for signer in overview.signers})
        for name, value in kept.items():
            remember(store, name, value)
    if any(signer.id == own.id and not signer.card for signer in overview.signers):
        calls.publish_card(client, own_identity(store))
    return overview


def _exchange_anew(store: Store) -> None:
    with store.transaction():
        for feed in Feeds(store).select("team"):
            pull_again(store, [feed.id])
            push_again(store, feed)
        remember(store, "reported", None)
