"""A pack's cover: the sender's note, and where the code stands. The receiver keeps it as an episode."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from toldonce.delivery.working_state import WorkingState
from toldonce.errors import BadInput, Refused, TooLarge, Unavailable
from toldonce.handoff import patches
from toldonce.handoff.packs import NOTE_CHARACTERS, Cover, Pack
from toldonce.model import wording
from toldonce.model.entry import Content
from toldonce.model.graph import Graph, History, derived_id, first_version
from toldonce.model.project import Project
from toldonce.share.peers import Peer
from toldonce.store.checkout import Checkout, find_checkout
from toldonce.store.graph.contents import indented
from toldonce.store.graph.merge import merge
from toldonce.store.redact import redact, secrets_in
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, encodable, first_few, slug

_FILES_NAMED = 6
APPLIED = "Its patch was applied to the working tree."


def cover_of(
    checkout: Checkout | None, note: str, *, with_code: bool, patch: bool, without: Sequence[str], pack: Path | None
) -> Cover:
    """Return the cover for this checkout. `without` has absolute paths."""
    if len(note) > NOTE_CHARACTERS:
        raise TooLarge(f"A note can have {NOTE_CHARACTERS:,} characters. Save the rest as an entry.")
    if kinds := secrets_in(note):
        raise Refused(f"Nothing was written. The note holds a secret ({', '.join(kinds)}).")
    if patch and not checkout:
        raise BadInput("--patch needs a git repository, and this folder is in none.")
    cover = Cover(note=redact(note.strip()))
    if not (checkout and (with_code or patch)):
        return cover
    try:
        changed, unpushed = patches.uncommitted_files(checkout), patches.unpushed_commits(checkout)
    except Unavailable:
        if patch:
            raise
        return cover
    # Cards and packs are often written into the checkout, and are no work.
    own = pack and os.path.realpath(pack).removeprefix(os.path.join(checkout.root, "")).replace(os.sep, "/")
    changed = [file for file in changed if file != own and not file.endswith((".card", ".pack"))]
    kept_back = [file for path in without for file in _files_at(checkout, path, changed)]
    diff = patches.diff_of(checkout, [f for f in changed if f not in kept_back]) if patch else patches.Diff("", [], {})
    if patch and not diff.text:
        causes = [f"{file} is {reason}" for file, reason in diff.left_out.items()]
        raise BadInput(f"There is no patch to send: {first_few(causes, _FILES_NAMED) or 'nothing is uncommitted'}.")
    behind = [f"{file} ({diff.left_out[file]})" if file in diff.left_out else file for file in changed]
    behind = [named for file, named in zip(changed, behind, strict=True) if file not in diff.files]
    return Cover(
        note=cover.note,
        branch=checkout.branch and _shown(checkout.branch),
        commit=checkout.commit,
        unpushed=unpushed,
        uncommitted=len(behind),
        examples=list(map(_shown, behind[:_FILES_NAMED])),
        patch=diff.text,
    )


def _files_at(checkout: Checkout, path: str, changed: Sequence[str]) -> list[str]:
    place = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    if found := [file for file in changed if Path(checkout.root, file).is_relative_to(place)]:
        return found
    raise BadInput(f"{path} is not among the uncommitted files.")


def _shown(name: str) -> str:
    return clip(redact(encodable(name)), 200)


def missing_code(cover: Cover, here: Checkout | None = None) -> list[str]:
    """Return a sentence for each part of the code that does not travel, and that the checkout `here` lacks."""
    lines = []
    if cover.uncommitted:
        more = f" and {cover.uncommitted - len(cover.examples):,} more" * (cover.uncommitted > len(cover.examples))
        lines.append(f"Uncommitted on the sender's machine, and not in the pack: {', '.join(cover.examples)}{more}.")
    branch = f" of the branch {cover.branch}" if cover.branch else ""
    if cover.commit and not (here and here.has_commit(cover.commit)):
        if cover.unpushed:
            lines.append(f"Not pushed, and not in the pack: {counted(cover.unpushed, 'commit')}{branch}.")
        elif here:
            lines.append(f"The work lies on the commit {cover.commit[:12]}{branch}, which this clone has not fetched.")
    return lines


def cover_lines(cover: Cover, here: Checkout | None = None, contents: Iterable[str] = ()) -> Iterator[str]:
    """Yield every word of it for the preview, with the lines of the pack's `contents` after the note."""
    if cover.note:
        yield indented(f"note: {cover.note}", 2)
    yield from contents
    if cover.patch:
        yield indented(f"patch, on the commit {(cover.commit or '')[:12]}:\n{cover.patch}", 2)
    yield from (indented(f"Careful: {line}", 0) for line in missing_code(cover, here))


def keep_cover(store: Store, project: Project, sender: Peer, pack: Pack, how_to_apply: str) -> bool:
    """Store what the next session must know of it, and return whether a patch waits. That stays in the pack."""
    cover, here = pack.cover, find_checkout(project.root) if project.root else None
    patch = f"A patch came with it, which only the user applies: `{how_to_apply}`." if cover.patch else None
    entry_id = _episode_id(sender, pack)
    kept = store.entries.find(entry_id)
    was_applied = kept and kept.project == project.id and kept.text.endswith(APPLIED)
    if patch and (was_applied or (here and patches.is_applied(here, cover.patch))):
        patch = APPLIED
    code = " ".join(filter(None, [*missing_code(cover, here), patch]))
    if cover.note or code:
        first = first_version(entry_id, _episode(sender, pack, code), pack.made)
        history = History(id=entry_id, project="", versions=[first])
        merge(store, Graph([history], []), project.id, origin=sender.label, accepted=True)
    return patch not in (None, APPLIED)


def note_applied(store: Store, project: Project, sender: Peer, pack: Pack, here: Checkout) -> None:
    if (kept := store.entries.find(_episode_id(sender, pack))) and kept.project == project.id:
        code = " ".join([*missing_code(pack.cover, here), APPLIED])
        content = _episode(sender, pack, code)
        store.write.revise(kept.id, {"text": content.text, "details": content.details}, author="toldonce")


def _episode_id(sender: Peer, pack: Pack) -> str:
    return derived_id("cover", sender.id, pack.made)


def _episode(sender: Peer, pack: Pack, code: str) -> Content:
    cover = pack.cover
    words = [f"{sender.label} handed the work over.", cover.note and f"Their note: {wording.quoted(cover.note)}", code]
    text = " ".join(filter(None, words))
    state = WorkingState(
        session=_episode_id(sender, pack), started=pack.made, ended=pack.made, handoff=text, handed_by=sender.id
    )
    return Content(
        kind="episode",
        name=slug(f"handoff {pack.made[:10]} {sender.name}"),
        text=text,
        tags=["handoff"],
        branch=cover.branch,
        details={"working": state.as_details()["working"]},
    )
