"""The CBOR archive, and the manifest by which any export says whose memory and which projects it is of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Annotated

import cbor2
from pydantic import AfterValidator, StringConstraints

from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.conversations import ArchivedConversation, conversations_from_plain, conversations_to_plain
from toldonce.exchange.exclusions import ArchivedException, Exclusions
from toldonce.exchange.files import MOST_BYTES, located
from toldonce.model.entry import GLOBAL
from toldonce.model.graph import Graph, derived_id
from toldonce.model.project import Project
from toldonce.store.graph.plain import StrictModel, from_plain, to_plain, validated
from toldonce.store.graph.plain_cbor import load_plain
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import slug

_Alias = Annotated[str, StringConstraints(pattern=r"(?s)^(git|remote|path):.+$|^root:[0-9a-f]{40}([0-9a-f]{24})?$")]

FORMAT = "toldonce-archive"
VERSION = 2  # 1 held no conversations and no checks


class Manifest(StrictModel):
    """What an export says of itself. It decides into which projects the entries go."""

    memory: str
    # By name, the aliases of each. None for an export of one project, which goes wherever it is imported.
    projects: dict[Annotated[str, AfterValidator(slug)], list[_Alias]] | None = None
    exclusions: Exclusions | None = None  # only in an archive of the whole memory
    exceptions: list[ArchivedException] | None = None  # likewise


def manifest_of(store: Store, projects: Sequence[Project] | None) -> Manifest:
    aliases = {project.name: list(map(redact, store.projects.aliases(project.id))) for project in projects or ()}
    return Manifest.model_construct(memory=_memory_id(store), projects=aliases or None)


def is_own(store: Store, manifest: Manifest) -> bool:
    """Return whether an export is the user's own: this memory wrote it, or is still empty."""
    return manifest.memory == _memory_id(store) or store.entries.is_empty()


def destinations(
    store: Store, manifest: Manifest, names: Iterable[str], current_project: Callable[[], Project], *, trusted: bool
) -> dict[str, str]:
    """Return the id of the project here for each exported project's name. Only a trusted export has global entries."""
    into = {}
    for name in dict.fromkeys(names):
        if name == GLOBAL and trusted:
            into[name] = GLOBAL
        elif name != GLOBAL and manifest.projects and name in manifest.projects:
            into[name] = _found_or_made(store, name, manifest.projects[name])
        else:
            into[name] = current_project().id
    return into


def _memory_id(store: Store) -> str:
    return derived_id("memory", store.flags.get("memory") or store.flags.get("store"))


def _found_or_made(store: Store, name: str, aliases: list[str]) -> str:
    """Return the id of the project with those aliases or that name, made if need be."""
    remotes = {alias for alias in aliases if alias.startswith("remote:")}
    known = {project: set(store.projects.aliases(project.id)) for project in store.projects.all()}
    # Copies of a template share their root commit, so it counts last, and not against different remotes.
    for prefixes in (("remote:", "git:", "path:"), ("root:",)):
        for project, own in known.items():
            remotes_differ = (
                remotes and any(known_alias.startswith("remote:") for known_alias in own) and not remotes & own
            )
            if not remotes_differ and any(alias.startswith(prefixes) for alias in own.intersection(aliases)):
                return project.id
    if namesake := next(
        (candidate for candidate, own in known.items() if candidate.name == name and not (own and aliases)), None
    ):
        return namesake.id
    made, taken = store.projects.create(name), set().union(*known.values())
    for alias in aliases:
        if alias not in taken or alias.startswith("root:"):
            store.projects.add_alias(made.id, alias)
    return made.id


def encode(manifest: Manifest, graph: Graph, conversations: Sequence[ArchivedConversation] = ()) -> bytes:
    """Return the archive, or refuse one that an import would refuse."""
    header = {"format": FORMAT, "version": VERSION, **manifest.model_dump(exclude_none=True)}
    plain = to_plain(graph)
    data = cbor2.dumps(header | plain | {"conversations": conversations_to_plain(conversations)}, canonical=True)
    if len(data) > MOST_BYTES:
        raise TooLarge(
            f"The archive would have {len(data):,} bytes, and an import takes {MOST_BYTES:,}. "
            "Export fewer projects at a time with --projects, or move the whole memory with `toldonce backup`."
        )
    with located("The archive could not be imported again"):
        validated(Manifest, header)
        from_plain(plain)
    return data


def decode(data: bytes) -> tuple[Manifest, Graph, list[ArchivedConversation]]:
    try:
        plain, end = load_plain(data)
    except ValueError as error:
        raise BadInput(f"this is no toldonce archive, or a damaged one: {error}.") from None
    if not isinstance(plain, dict) or plain.pop("format", None) != FORMAT:
        raise BadInput("this is no toldonce archive.")
    if (version := plain.pop("version", None)) not in range(1, VERSION + 1):
        raise BadInput(
            f"the archive has format {version!r:.20}, and this toldonce reads up to {VERSION}. Upgrade toldonce."
        )
    if end != len(data):
        raise BadInput("the archive is damaged: more data follows its end.")
    manifest = validated(Manifest, {key: plain.pop(key) for key in Manifest.model_fields if key in plain})
    return manifest, replace(from_plain(plain), may_lack_checks=version == 1), conversations_from_plain(plain)
