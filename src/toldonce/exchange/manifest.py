"""What an export says of itself: whose memory it is from, and of which projects. It decides where things land."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from pydantic import StringConstraints

from toldonce.model.entry import GLOBAL
from toldonce.model.graph import derived_id
from toldonce.model.project import Project
from toldonce.store.graph import StrictModel
from toldonce.store.redact import redact
from toldonce.store.store import Store

_Alias = Annotated[str, StringConstraints(pattern=r"^(git|remote|path):.{1,2000}$|^root:[0-9a-f]{40}([0-9a-f]{24})?$")]


class Manifest(StrictModel):
    memory: str
    # By name, the aliases of each. None for an export of one project, which lands wherever it is imported.
    projects: dict[str, list[_Alias]] | None = None


def manifest_of(store: Store, projects: Sequence[Project] | None) -> Manifest:
    aliases = {each.name: list(map(redact, store.projects.aliases(each.id))) for each in projects or ()}
    return Manifest.model_construct(memory=_memory_id(store), projects=aliases or None)


def is_own(store: Store, manifest: Manifest) -> bool:
    """An export is the user's own if this memory wrote it, or is restored from it while still empty."""
    return manifest.memory == _memory_id(store) or not store.db.value("SELECT 1 FROM entries LIMIT 1")


def destinations(
    store: Store, manifest: Manifest, names: Iterable[str], here: Callable[[], Project], *, trusted: bool
) -> dict[str, str]:
    """For each project name, the id of the project that it lands in. Only what is trusted may apply everywhere."""
    into = {}
    for name in dict.fromkeys(names):
        if name == GLOBAL and trusted:
            into[name] = GLOBAL
        elif name != GLOBAL and manifest.projects and name in manifest.projects:
            into[name] = _found_or_made(store, name, manifest.projects[name])
        else:
            into[name] = here().id
    return into


def _memory_id(store: Store) -> str:
    return derived_id("memory", store.flags.get("store"))


def _found_or_made(store: Store, name: str, aliases: list[str]) -> str:
    remotes = {alias for alias in aliases if alias.startswith("remote:")}
    known = {project: set(store.projects.aliases(project.id)) for project in store.projects.all()}
    # Copies of a template share their root commit, so it counts last, and not against different remotes.
    for sorts in (("remote:", "git:", "path:"), ("root:",)):
        for project, own in known.items():
            remotes_differ = remotes and any(each.startswith("remote:") for each in own) and not remotes & own
            if not remotes_differ and any(alias.startswith(sorts) for alias in own.intersection(aliases)):
                return project.id
    if namesake := next((each for each, own in known.items() if each.name == name and not (own and aliases)), None):
        return namesake.id
    made, taken = store.projects.create(name), set().union(*known.values())
    for alias in aliases:
        if alias not in taken or alias.startswith("root:"):
            store.projects.add_alias(made.id, alias)
    return made.id
