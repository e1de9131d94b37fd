"""Typed calls to the team server. Each that a 0.1.0 server lacks raises `OldServer`, which asks for an upgrade."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from toldonce.errors import TooLarge
from toldonce.share import team_protocol as protocol
from toldonce.share.identity import Identity
from toldonce.share.peers import card_of
from toldonce.share.team_client import TeamClient


class FetchedBlob(NamedTuple):
    sequence: int  # the cursor for the next fetch
    sender: str  # a machine's id, by the server's word
    slot: str
    at: str
    data: bytes


def overview(client: TeamClient, since: str = "") -> protocol.Overview:
    """Return the member, their projects and `signers`, which maps keys to people and roles. 0.1.0 gives no signers."""
    return client.call("GET", "/v1/me", protocol.Overview, since=since)


def pulse(client: TeamClient) -> protocol.Pulse:
    return client.call("GET", "/v1/pulse", protocol.Pulse)


def publish_card(client: TeamClient, identity: Identity) -> None:
    """Have this machine's age key listed among the signers, so that packs can be encrypted to it."""
    client.call("PUT", "/v1/card", protocol.EmptyReply, card_of(identity))


def report_holdings(client: TeamClient, project: str, entries: Sequence[protocol.Holding]) -> None:
    """Replace what the server knows of this machine's versions in a project."""
    body = protocol.Holdings(entries=list(entries[: protocol.MOST_HOLDINGS]))
    client.call("PUT", f"/v1/projects/{project}/holdings", protocol.EmptyReply, body)


def invite_machine(client: TeamClient) -> protocol.Invite:
    """Return a code with which a further machine joins as this member, once and within a day."""
    return client.call("POST", "/v1/machines", protocol.Invite)


def revoke_machine(client: TeamClient, machine_id: str) -> protocol.Member:
    return client.call("DELETE", f"/v1/machines/{machine_id}", protocol.Member)


def add_private(client: TeamClient, blobs: Iterable[tuple[str, bytes]]) -> None:
    """Add pairs of a slot (32 hex digits) and encrypted bytes to the private feed.

    A blob replaces this machine's earlier one in its slot, so sending again is safe.
    """
    batch: list[protocol.NewBlob] = []
    size = 0
    for slot, data in blobs:
        if len(batch) == protocol.BLOBS_AT_ONCE or (batch and size + len(data) > protocol.BLOB_BYTES):
            client.call("POST", "/v1/private", protocol.Acknowledged, protocol.NewBlobs(blobs=batch))
            batch, size = [], 0
        batch.append(_encoded(slot, data))
        size += len(data)
    if batch:
        client.call("POST", "/v1/private", protocol.Acknowledged, protocol.NewBlobs(blobs=batch))


def leave_pack(client: TeamClient, member_id: str, pack: bytes) -> None:
    """Leave an encrypted pack for the person who has that machine. Their cards are in the overview's `signers`."""
    blob = _encoded(hashlib.sha256(pack).hexdigest()[:32], pack)
    client.call("POST", f"/v1/members/{member_id}/packs", protocol.Acknowledged, blob)


def fetch_blobs(client: TeamClient, box: Literal["private", "packs"], after: int = 0) -> Iterator[FetchedBlob]:
    """Yield the blobs of the private feed, this machine's too, or the packs that wait; oldest first."""
    more = True
    while more:
        page = client.call("GET", f"/v1/boxes/{box}", protocol.BlobPage, after=after)
        for blob in page.blobs:
            yield FetchedBlob(blob.sequence, blob.sender, blob.slot, blob.at, base64.b64decode(blob.data))
        more, after = page.more and page.cursor > after, page.cursor


def delete_blobs(client: TeamClient, box: Literal["private", "packs"], sequences: Sequence[int]) -> None:
    for start in range(0, len(sequences), protocol.PAGE_RECORDS):
        which = protocol.BlobNumbers(sequences=list(sequences[start : start + protocol.PAGE_RECORDS]))
        client.call("POST", f"/v1/boxes/{box}/delete", protocol.EmptyReply, which)


def _encoded(slot: str, data: bytes) -> protocol.NewBlob:
    if len(data) > protocol.BLOB_BYTES:
        raise TooLarge(f"That is {len(data):,} bytes, and the team server takes {protocol.BLOB_BYTES:,} in one piece.")
    return protocol.NewBlob(slot=slot, data=base64.b64encode(data).decode())
