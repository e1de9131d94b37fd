"""Wiring the agents on this machine to the memory and unwiring them, and the service that runs the daemon."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.clients import registry, wiring
from toldonce.clients.config.changes import ConfigChange, only_our_parts
from toldonce.clients.config.plugins import plugins_of
from toldonce.clients.description import Client
from toldonce.clients.old_wiring import is_outdated
from toldonce.errors import BadInput, Unavailable
from toldonce.install import history, plugin
from toldonce.install.status import last_event
from toldonce.ipc import control
from toldonce.lessons.client_files import remove_rendered
from toldonce.llm import KEY_VARIABLE, ModelSettings
from toldonce.search.models import fetch_model, find_model, runtime_problem, search_settings
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact
from toldonce.system import paths, scheduling
from toldonce.system.disks import shared_disk
from toldonce.system.paths import display_path
from toldonce.system.scheduling import DAEMON, HOUR, MINUTE, SLEEP

RULE_LINES = (
    "At the start of each task, call the toldonce tool `context`; before you decide or ask, call `recall`.",
    "When the user corrects you, makes a decision or rules something out, save it with `remember`.",
)
_OFFER = (
    "Run `toldonce learn` in a repository, and your own agent turns what you said there into rules for you to review. "
    "It needs no API key, and sends nothing until you have seen how much, and to whom."
)
ClientNames = Annotated[list[str] | None, "only this client, such as claude-code"]


@dataclass(frozen=True)
class ClientChange:
    name: str
    title: str
    files: list[str]  # those that changed, or would
    outcome: str

    def render(self) -> str:
        files = f" ({', '.join(map(display_path, self.files))})" if self.files else ""
        return f"{self.title}: {self.outcome}{files}"


@dataclass(frozen=True)
class Wiring:
    clients: list[ClientChange] = field(default_factory=list)
    text: str = ""  # the diff, or the lines for wiring by hand
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    past_sessions: dict[str, int] = field(default_factory=dict)  # on this machine, by client

    def render(self) -> str:
        clients = [client.render() for client in self.clients]
        notes = [*self.notes, *(f"Warning: {warning}" for warning in self.warnings)]
        steps = ["Next:", *(f"- {step}" for step in self.next_steps)] if self.next_steps else []
        return "\n\n".join(filter(None, map("\n".join, [[self.text], clients, notes, steps])))


def setup(
    caller: Caller,
    dry_run: Annotated[bool, "show the diff, and change nothing"] = False,
    schedule: Annotated[bool, "schedule the nightly `toldonce sleep`"] = True,
    project: Annotated[bool, "wire this repository only"] = False,
    print_: Annotated[bool, "print the lines for wiring by hand, and change nothing"] = False,
    client: ClientNames = None,
) -> Wiring:
    """Wire every installed agent to this memory, and fetch the embedding model. It is safe to run again."""
    home, root = caller.runtime.home, _project_root(caller) if project else None
    clients = [registry.find_client(name) for name in dict.fromkeys(client or [])] or wiring.installed_clients()
    if print_:
        return Wiring(text=_by_hand(caller, clients or registry.all_clients(), root))
    _ = caller.runtime.settings.general  # a faulty config.toml is reported before anything changes
    try:
        changes = wiring.plan_wiring(home, clients, root)
        outdated = {change.record.client for change in changes if is_outdated(change.config)}
        if not dry_run:
            wiring.apply_changes(home, changes)
    except BadInput as error:
        advice = "Fix it, or name the other clients with --client, or wire by hand from `toldonce setup --print`."
        raise type(error)(f"{error} Nothing was changed. {advice}") from None
    result = Wiring(text=_diff(changes) if dry_run else "")
    for agent in clients:
        _report_wired(caller, agent, changes, result, dry_run=dry_run, was_outdated=agent.name in outdated)
    if not clients:
        titles = ", ".join(known.title for known in registry.all_clients())
        result.notes.append(f"No agent was found. Install one ({titles}) and run this again.")
    if "archive-v0" in Path(wiring.launch_for(home).program[-1]).parts:
        result.warnings.append("This copy lives in uv's cache. Install it with `uv tool install`, and run setup again.")
    if shared := shared_disk(home):
        result.warnings.append(" ".join(shared))
    if root and any(change.is_needed for change in changes):
        result.notes.append("These files hold paths of this machine: keep them out of git.")
    _fetch_model(caller, result, dry_run=dry_run)
    if schedule and not root:
        _schedule(caller, result, dry_run=dry_run)
    if dry_run:
        result.notes.append("Nothing was changed.")
    elif any(change.is_needed for change in changes):
        result.next_steps.append("Start a new session of your agent. `toldonce doctor` then checks that its hooks run.")
    if not dry_run and (past := history.past_sessions()):
        result.past_sessions.update(past)
        result.next_steps.append(f"Found {history.describe(past)}. {_OFFER}")
    return result


def uninstall(
    caller: Caller,
    dry_run: Annotated[bool, "show the diff, and change nothing"] = False,
    project: Annotated[bool, "unwire this repository only"] = False,
    client: ClientNames = None,
    erase: Annotated[bool, "also erase the memory, with its backups and keys, for good"] = False,
    yes: Annotated[bool, "erase without asking"] = False,
) -> Wiring:
    """Take toldonce out of every agent's config, and remove its schedule and service. The memory is kept."""
    home, root, is_whole = caller.runtime.home, _project_root(caller) if project else None, not (project or client)
    if erase and not is_whole:
        raise BadInput("--erase erases the memory of every project and client. For one project, use `toldonce purge`.")
    clients = [registry.find_client(name) for name in dict.fromkeys(client or [])] or registry.all_clients()
    try:
        changes = wiring.plan_unwiring(home, clients, root, everywhere=not project)
    except BadInput as error:
        raise type(error)(f"{error} Nothing was changed. Fix it, and run this again.") from None
    result = Wiring(text=_diff(changes) if dry_run else "")
    for agent in clients:
        if files := _changed_files(agent, changes):
            result.clients.append(ClientChange(agent.name, agent.title, files, "to unwire" if dry_run else "unwired"))
    result.next_steps.extend(left := [] if project else plugin.plugins_left(clients))
    if not (result.clients or left):
        result.notes.append("No agent is wired." if dry_run else "No agent was wired.")
    if dry_run:
        result.notes.append("Nothing was changed.")
        return result
    if erase and not (yes or caller.confirm(f"This erases the whole memory in {home.root}.", "Erase it for good?")):
        return Wiring(notes=["Nothing was changed."])
    wiring.apply_changes(home, changes)
    if is_whole:
        _remove_tasks_and_lessons(caller, result)
        caller.runtime.close()
        if erase:
            others = ", ".join(paths.erase(home))
            result.notes.append(
                f"Erased the memory in {display_path(home.root)}." + (others and f" Left there: {others}.")
            )
        elif home.memory_db.exists():
            result.notes.append(
                f"Your memory is kept in {display_path(home.root)}. `toldonce uninstall --erase` erases it."
            )
        result.notes.extend(plugin.remove_plugin_files())
    return result


def _project_root(caller: Caller) -> Path:
    folder = caller.folder or os.getcwd()
    checkout = find_checkout(folder)
    root = Path(checkout.root if checkout else folder)
    if root.resolve() == Path.home().resolve():
        raise BadInput("This is your home folder. Run it with --project inside a repository, or leave that out.")
    return root


def _by_hand(caller: Caller, clients: list[Client], root: Path | None) -> str:
    launch = wiring.launch_for(caller.runtime.home)
    blocks = [
        f"# {client.title}: {config.path}\n{only_our_parts(config).strip()}"
        for client in clients
        for config in client.configs(launch, root)
    ]
    other = f"# Any other MCP client: the server's entry\n{json.dumps(launch.server('--brief'), ensure_ascii=False)}"
    return "\n\n".join([*blocks, other, "\n".join(["# A client without hooks: for its rules file", *RULE_LINES])])


def _diff(changes: list[ConfigChange]) -> str:
    """Return the diff, redacted: a line that only gains a comma is shown too, and may hold another server's key."""
    lines = "\n".join(change.diff() for change in changes if change.is_needed).split("\n")
    return "\n".join(map(redact, lines))


def _changed_files(client: Client, changes: list[ConfigChange]) -> list[str]:
    return [str(change.config.path) for change in changes if change.record.client == client.name and change.is_needed]


def _report_wired(
    caller: Caller, client: Client, changes: list[ConfigChange], result: Wiring, *, dry_run: bool, was_outdated: bool
) -> None:
    files = _changed_files(client, changes)
    is_unverified = registry.dialect(client.name) is not None and not last_event(caller.runtime, client.name)
    if all(change.record.client != client.name for change in changes):
        outcome, is_unverified = "left out, as it has no settings for one project", False
    elif files and dry_run:
        outcome = "to wire"
    else:
        outcome = "wired" if files else "already wired"
        if is_unverified:
            outcome += ", unverified until its first event"
    result.clients.append(ClientChange(client.name, client.title, files, outcome))
    if files and plugins_of(client):
        result.notes.append(f"{client.title} also has the plugin, which leaves the hooks and tools to this wiring.")
    if client.step_after_upgrade and was_outdated:
        result.next_steps.append(client.step_after_upgrade)
    elif client.next_step and (files or is_unverified):
        result.next_steps.append(client.next_step)
    if client.rules_place and files:
        offer = f"{client.title} has no hooks, so it asks only when told to. Add these lines to {client.rules_place}:"
        result.next_steps.append("\n    ".join([offer, *RULE_LINES]))


def _fetch_model(caller: Caller, result: Wiring, *, dry_run: bool) -> None:
    settings = caller.runtime.settings
    try:
        chosen = search_settings(settings)
        if problem := runtime_problem(chosen):
            result.notes.append(f"Search works on words and cues. {problem}")
        elif dry_run and not (chosen.is_off or chosen.endpoint or find_model(settings)):
            result.notes.append(f"The embedding model {chosen.model} would be fetched.")
        elif not dry_run and fetch_model(settings, caller.progress):
            result.notes.append(f"Fetched the embedding model {chosen.model}.")
    except (Unavailable, BadInput) as error:
        result.warnings.append(f"{error} Run `toldonce setup` again to retry.")


def _schedule(caller: Caller, result: Wiring, *, dry_run: bool) -> None:
    try:
        manager = scheduling.usable_manager(SLEEP)
        if not dry_run:
            scheduling.install(manager, SLEEP, caller.runtime.home)
        runs = "would run" if dry_run else "runs"
        result.notes.append(f"`toldonce sleep` {runs} nightly at {HOUR}:{MINUTE:02}, through {manager.title}.")
        result.warnings.extend(_keys_out_of_reach(caller))
    except Unavailable as error:
        result.warnings.append(f"Nothing is scheduled ({error}). Run `toldonce sleep --all` now and then.")


def _keys_out_of_reach(caller: Caller) -> list[str]:
    """Name each key that only a shell has. It is never copied into a task's file, which others can read."""
    settings = caller.runtime.settings
    llm, search = settings.section("llm", ModelSettings), search_settings(settings)
    keys = [
        (KEY_VARIABLE, llm.url and not llm.key and os.environ.get(KEY_VARIABLE), "`key` under [llm]"),
        (search.api_key_env, search.endpoint and not search.api_key, "`api_key` under [search]"),
    ]
    return [
        f"A scheduled task does not get {variable}. Put that key in config.toml, as {setting}."
        for variable, is_only_there, setting in keys
        if variable and is_only_there
    ]


def _remove_tasks_and_lessons(caller: Caller, result: Wiring) -> None:
    home = caller.runtime.home
    for task, name in ((SLEEP, "the nightly schedule"), (DAEMON, "the service")):
        if scheduling.remove(task, home):
            result.notes.append(f"Removed {name}.")
    if control.stop(home):
        result.notes.append("Stopped the daemon.")
    try:
        for path in remove_rendered(caller.runtime) if home.memory_db.exists() else ():
            result.notes.append(f"Removed the lessons from {display_path(path)}.")
    except (Unavailable, OSError) as error:
        result.warnings.append(f"Lessons may be left in the agents' own files: {error}")


def service_install(caller: Caller) -> Message:
    """Start the daemon at login, as a systemd user unit, a launchd agent or a Windows task."""
    home = caller.runtime.home
    _ = caller.runtime.settings.general  # the daemon would pass over a faulty config.toml in silence
    manager = scheduling.managers_for(DAEMON)[0]
    files = ", ".join(map(display_path, manager.files(DAEMON, home)))
    try:
        manager.probe()
    except Unavailable as error:
        scheduling.write_files(manager, DAEMON, home)
        return Message(
            f"Wrote {files}, but it is not enabled: {error}.\n"
            f"Run this again where {manager.title} can be reached. Until then hooks start the daemon on demand."
        )
    # One that a hook has started would keep the service's own from taking the lock.
    control.stop(home)
    scheduling.install(manager, DAEMON, home)
    done = f"The daemon now runs from login on, through {manager.title} ({files})."
    return Message("\n".join([done, *_keys_out_of_reach(caller)]))


def service_remove(caller: Caller) -> Message:
    """Remove the service. Hooks start the daemon on demand again."""
    was_there = scheduling.remove(DAEMON, caller.runtime.home)
    return Message(
        "Removed the service. Hooks start the daemon on demand." if was_there else "No service was installed."
    )
