"""Which clients have our plugin, as their own files tell, and how far its bootstrap has come.

`plugin/bootstrap.py` and `toldonce plugin attach` keep these in `plugin_folder()`, which outlives the clients' copies:

    env/          the private environment, unless another installation was fit
    hook          a shell script that runs the hook; `toldonce` and `opencode.mjs` do the like
    python        the paths without which those cannot run, Python's first
    state.json    the version, the checkouts that were installed, and what went wrong
    homes/CLIENT  the home that its last session used
    news          a line that waits for the person; `unsaved` is another
    kept-*        an empty file for each tool's call that waits for the installation
    pauses        what was typed before it: a time, `pause` or `resume`, where, the home and the folder, each with a NUL
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from toldonce.clients.config.changes import settings_in
from toldonce.clients.description import SERVER, Client, Config
from toldonce.errors import ToldonceError
from toldonce.home import Home


class InstalledPlugin(NamedTuple):
    removal: str  # how the person removes it
    project: Path | None = None  # if it was installed for one repository


def plugin_folder() -> Path:
    """No variable moves it, since clients pass few of them on to their servers."""
    return Path.home() / ".local/share/toldonce"


def plugins_of(client: Client) -> list[InstalledPlugin]:
    """Return our plugins that the client has installed and enabled."""
    with suppress(ToldonceError, OSError, ValueError, LookupError, TypeError, AttributeError):
        return _FINDERS[client.name](client.folder)
    return []


def plugin_home(client: Client) -> Home | None:
    """Return the home that the plugin uses, once it has run."""
    with suppress(OSError, ValueError):
        return Home.locate((plugin_folder() / "homes" / client.name).read_text(encoding="utf-8"))
    return None


def is_attached() -> bool:
    return (plugin_folder() / "hook").is_file()


def bootstrap_problem() -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((plugin_folder() / "state.json").read_bytes())["problem"] or "") or None
    return None


def _settings(path: Path) -> dict[str, Any]:
    return settings_in(Config(path, []))


def _claude_code(folder: Path) -> list[InstalledPlugin]:
    found = []
    for name, installs in _settings(folder / "plugins/installed_plugins.json")["plugins"].items():
        for install in installs if name.partition("@")[0] == SERVER else ():
            scope, project = install["scope"], Path(install["projectPath"]) if "projectPath" in install else None
            file = "settings.local.json" if scope == "local" else "settings.json"
            if _settings((project / ".claude" if project else folder) / file).get("enabledPlugins", {}).get(name):
                option = f" --scope {scope}" if project else ""
                found.append(InstalledPlugin(f"`claude plugin uninstall {name}{option}`", project))
    return found


def _codex(folder: Path) -> list[InstalledPlugin]:
    plugins = _settings(folder / "config.toml")["plugins"]
    ours = (name for name in plugins if name.partition("@")[0] == SERVER and plugins[name].get("enabled", True))
    return [InstalledPlugin(f"`codex plugin remove {name}`") for name in ours]


def _gemini_cli(folder: Path) -> list[InstalledPlugin]:
    scopes = _settings(folder / "extensions/extension-enablement.json").get(SERVER, {}).get("overrides", [])
    is_disabled = f"!{folder.parent.as_posix()}/*" in scopes
    is_there = (folder / "extensions" / SERVER).is_dir()
    return [InstalledPlugin(f"`gemini extensions uninstall {SERVER}`")] if is_there and not is_disabled else []


def _opencode(folder: Path) -> list[InstalledPlugin]:
    """A plugin is listed by its source, which need not hold our name. Our entry file notes where it was loaded from."""
    loaded = plugin_folder() / "opencode-root"
    root = loaded.read_text(encoding="utf-8") if loaded.is_file() else ""
    found = []
    for file in (folder / "opencode.json", folder / "opencode.jsonc"):
        settings = _settings(file)
        for item in [*settings.get("plugin", []), *settings.get("plugins", [])]:  # version 2 has the second
            source = str(item[0] if isinstance(item, list) else item["package"] if isinstance(item, dict) else item)
            path = Path(source.removeprefix("file:"))
            # Version 1 names its copy after the whole source, and version 2 after the repository.
            if SERVER in path.name or f"{path}/" in root or f"/git-{path.stem}-" in root:
                found.append(InstalledPlugin(f"taking its line out of {file}"))
    return found


_FINDERS: dict[str, Callable[[Path], list[InstalledPlugin]]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini-cli": _gemini_cli,
    "opencode": _opencode,
}
