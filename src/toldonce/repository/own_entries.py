"""Having a rule once, where both the person and the repository have it."""

from collections.abc import Iterator

from toldonce.exchange.following.lifted import ask_git
from toldonce.model import times
from toldonce.model.entry import CUE_FIELDS, Entry
from toldonce.model.project import Project, visible_from
from toldonce.repository.place import FOLDER, is_rule_name, name_of
from toldonce.share.consent.received import received_by_name
from toldonce.store.changes.followed import Reading
from toldonce.store.changes.repository import Publication
from toldonce.store.changes.weakening import loosenings
from toldonce.store.store import Store


def given_way(store: Store, project: Project, before: Reading, branch: str, files: set[str]) -> list[str]:
    """Return the ids of the published entries whose files this checkout has, or whose files its history removed."""
    is_same = (before.root, before.branch) == (project.root, branch)
    return [
        each.entry
        for each in store.repository.published(project.id)
        if each.file in files or _was_removed(store, project, each, before if is_same else None)
    ]


def _was_removed(store: Store, project: Project, published: Publication, before: Reading | None) -> bool:
    later = [version for version in store.entries.history(published.entry) if version.version > published.version]
    is_global = store.entries.get(published.entry).project != project.id
    if is_global or any(version.author != "toldonce" and not version.origin for version in later):
        return False  # it is meant for more than this repository, or the person has taken it up again
    if before and published.entry in before.hides and published.file not in before.sums:
        return True  # a history only grows
    since = [f"^{published.base}"] if published.base else []
    log = ("log", "-1", "--format=%h", "--ignore-missing", "HEAD", *since, "--", published.file)
    return bool(ask_git(project.root or "", *log))


def outdone(store: Store, project: Project, before: Reading, files: set[str], sound: set[str]) -> list[str]:
    """Return the ids of teammates' entries for which a `sound` file stands, or stood until a later commit removed it.

    A file that is not trusted to ask or block stands for no entry that does.
    """
    is_trusted = store.repository.is_trusted(project.id)
    shared = store.entries.many(received_by_name(store, project.id).values())
    copies = [each for each in shared if is_trusted or not (each.accepted and each.enforce in ("ask", "block"))]
    there, standing = set(map(name_of, files)), set(map(name_of, sound))
    removed = _removed(project, [each for each in copies if each.name not in there], before)
    return [each.id for each in copies if each.name in standing] + removed


def _removed(project: Project, copies: list[Entry], before: Reading) -> list[str]:
    """Return the ids of those whose files were in a commit since their last change."""
    if not copies:
        return []
    since = f"--since={min(each.updated for each in copies)[:19]}Z"
    log = ask_git(project.root or "", "log", since, "--format=%ct", "--name-only", "--no-renames", "--", FOLDER)
    if log is None:
        return [each.id for each in copies if each.id in before.hides]
    at, last = "", dict[str, str]()
    for line in log.decode(errors="replace").splitlines():
        if line.isdigit():
            at = times.from_microseconds(int(line) * 1_000_000)
        elif line.count("/") == 1 and is_rule_name(line.partition("/")[2]):
            last.setdefault(name_of(line), at)
    return [each.id for each in copies if last.get(each.name, "")[:19] >= each.updated[:19]]


def repeated(store: Store, project: Project, reading: Reading, given_way: list[str]) -> Iterator[str]:
    """Yield the ids of the repository's entries that add nothing to one of the person's, such as a teammate's copy."""
    theirs = {entry.name: entry for entry in store.entries.many(reading.entries)}
    for own in store.entries.many(store.repository.namesakes(visible_from(project), theirs)):
        if own.id not in given_way and _says_all_of(own, theirs[own.name]):
            yield theirs[own.name].id


def _says_all_of(own: Entry, other: Entry) -> bool:
    has_cues = all(set(getattr(other, name)) <= set(getattr(own, name)) for name in CUE_FIELDS)
    return own.text == other.text and has_cues and own.pinned >= other.pinned and not any(loosenings(other, own))
