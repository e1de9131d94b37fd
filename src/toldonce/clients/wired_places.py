"""Where the person has wired their agents to a home. Work that nobody asked for keeps to these places."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from toldonce.clients import registry, wiring
from toldonce.clients.config.install_state import read_install_state, wired_variables
from toldonce.clients.config.plugins import plugin_home, plugins_of
from toldonce.clients.description import use_folder_variables
from toldonce.errors import ToldonceError
from toldonce.home import Home


@dataclass(frozen=True)
class WiredPlaces:
    user_wide: frozenset[str]  # the clients that are wired for every folder
    repositories: frozenset[tuple[str, Path]]  # a client, and the real path of a root that `setup --project` wired
    profiles: tuple[dict[str, str], ...] = ()  # the variables that name each earlier folder of a client, still wired

    def transcripts(self) -> list[Path]:
        """Return those of this machine. A client may be wired in several folders, as for work and for home."""
        found = dict.fromkeys(registry.find_transcripts())
        for profile in self.profiles:
            with going_by(profile):
                found |= dict.fromkeys(registry.find_transcripts())
        return list(found)

    def covers(self, client: str, folder: str | Path | None) -> bool:
        """Return whether the client is wired in that folder. A repository nested in a wired one is not."""
        if client in self.user_wide:
            return True
        if not folder:
            return False
        start = Path(os.path.realpath(folder))
        for place in (start, *start.parents):
            if (client, place) in self.repositories:
                return True
            if os.path.lexists(place / ".git"):
                break
        return False


@contextmanager
def going_by(variables: Mapping[str, str]) -> Iterator[None]:
    """Look for the clients where these variables say, whatever the environment has."""
    before = use_folder_variables({})
    use_folder_variables({**before, **variables})
    try:
        yield
    finally:
        use_folder_variables(before)


def wired_places(home: Home) -> WiredPlaces:
    """Return what `setup` wired and is still in place, what was wired user-wide by hand, and the plugins."""
    records = [record for path, record in read_install_state(home).items() if wiring.mentions_toldonce(path)]
    user_wide = {record.client for record in records if record.project is None}
    repositories = {(record.client, Path(os.path.realpath(record.project))) for record in records if record.project}
    for client in wiring.installed_clients():
        with suppress(ToldonceError):
            if (wired := wiring.wiring_of(home, client)) and home in wired.homes and not wired.by_plugin:
                user_wide.add(client.name)
        for plugin in plugins_of(client) if plugin_home(client) == home else ():
            if plugin.project:
                repositories.add((client.name, Path(os.path.realpath(plugin.project))))
            else:
                user_wide.add(client.name)
    latest = wired_variables(home).items()
    others = dict.fromkeys(tuple(each.variables.items()) for each in records if not each.variables.items() <= latest)
    return WiredPlaces(frozenset(user_wide), frozenset(repositories), tuple(map(dict, others)))
