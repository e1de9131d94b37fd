"""The package's part in the clients' plugin: being attached to it, and what `uninstall` does about it."""

import os
import shlex
import shutil
from contextlib import closing, suppress
from pathlib import Path

from toldonce.calls.caller import Caller, Message
from toldonce.clients import registry, wiring
from toldonce.clients.config.plugins import plugin_folder, plugins_of
from toldonce.clients.description import Client, Plugin
from toldonce.errors import ToldonceError
from toldonce.home import write_whole
from toldonce.ipc import control
from toldonce.model import times
from toldonce.privacy.pause import pause_as_of, resume_as_of
from toldonce.runtime import Runtime
from toldonce.search.models import fetch_model
from toldonce.system.paths import display_path
from toldonce.system.programs import hook_command


def attach(caller: Caller) -> Message:
    """Have the plugin run this installation, and fetch the embedding model. The plugin calls this itself."""
    folder, home = plugin_folder(), caller.runtime.home
    launch = wiring.launch_for(home)._replace(home=None)  # each client's environment names its own
    parts = (part for config in registry.find_client("opencode").configs(launch, None) for part in config.parts)
    words = dict.fromkeys([hook_command()[0], *launch.hook, *launch.program])
    files = {
        "python": "".join(f"{word}\n" for word in words if os.path.isabs(word)),
        "toldonce": f'#!/bin/sh\nexec {shlex.join(launch.program)} "$@"\n',
        "opencode.mjs": next(part.text for part in parts if isinstance(part, Plugin)),
        "hook": f'exec {shlex.join(launch.hook)} "$@"\n',  # last: it says that the rest is there
    }
    folder.mkdir(parents=True, exist_ok=True)
    _carry_out_pauses(folder / "pauses")  # before any hook records
    for name, text in files.items():
        write_whole(folder / name, text.encode(errors="surrogateescape"), 0o700 if name == "toldonce" else 0o600)
    _carry_out_pauses(folder / "pauses")  # one that was typed meanwhile
    (folder / "pauses").unlink(missing_ok=True)
    try:
        if fetch_model(caller.runtime.settings):
            control.stop(home)  # one that a hook has started meanwhile lacks the model
    except ToldonceError as error:
        return Message(f"Warning: {error}")
    return Message("The plugin runs this installation.")


def _carry_out_pauses(file: Path) -> None:
    """Pause and resume as the person did while nothing was installed. Doing it twice changes nothing."""
    fields = iter(os.fsdecode(file.read_bytes()).split("\0") if file.exists() else ())
    for order, (second, command, place, home, folder) in enumerate(zip(*[fields] * 5, strict=False)):
        with closing(Runtime(home or "~/.toldonce")) as runtime:
            time = times.from_microseconds(int(second) * 1_000_000 + order)
            act = pause_as_of if command == "pause" else resume_as_of
            act(Caller(runtime=runtime, folder=folder), time, all=place == "everywhere")


def plugins_left(clients: list[Client]) -> list[str]:
    return [
        f"{client.title} still has the plugin, which keeps the memory on there. Remove it by {removal}."
        for client in clients
        for removal in dict.fromkeys(plugin.removal for plugin in plugins_of(client))
    ]


def remove_plugin_files() -> list[str]:
    """Delete what the bootstrap made, unless a client still needs it. This program may be part of that."""
    folder, link = plugin_folder(), Path.home() / ".local/bin/toldonce"
    if not (folder / "lock").exists() or any(map(plugins_of, registry.all_clients())):
        return []
    with suppress(OSError):
        if link.readlink() == folder / "toldonce":
            link.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    left = f"Delete {display_path(folder)}, which the plugin made and is in use."
    return [left if folder.exists() else f"Removed what the plugin installed in {display_path(folder)}."]
