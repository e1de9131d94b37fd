"""The plugin's commands for the person, such as `/toldonce:pause`.

They are carried out here, at the prompt, and not by the agent: no sandbox or check is in their way, and their texts
give an agent nothing that it could run.
"""

import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from toldonce.errors import ToldonceError
from toldonce.lazy import LazyPackage
from toldonce.model import events
from toldonce.model.events import PREFIX, HookCall, Reply
from toldonce.runtime import Runtime

if TYPE_CHECKING:
    import toldonce.calls.caller
    import toldonce.delivery.operations
    import toldonce.entries.not_here
    import toldonce.entries.read
    import toldonce.privacy.pause
    import toldonce.system.programs
    from toldonce.calls.caller import Caller
else:
    toldonce = LazyPackage("toldonce")

_STARTS = ("/toldonce:", "$toldonce:")  # Codex has the second
_LATEST = 10


class SlashCommand(NamedTuple):
    summary: str
    hint: str  # of its argument
    run: Callable[["Caller", str], Reply]


def answer_command(runtime: Runtime, call: HookCall) -> Reply | None:
    """Return the reply to a prompt that is one of the commands, or None."""
    prompt = next((event for event in call.events if isinstance(event, events.Prompted)), None)
    if not (prompt and prompt.by_human and prompt.text.startswith(_STARTS)):
        return None
    name, _, argument = re.sub(r"\s+", " ", prompt.text.partition("\n")[0]).partition(":")[2].partition(" ")
    if name not in SLASH_COMMANDS:
        return None
    caller = toldonce.calls.caller.Caller(runtime=runtime, folder=call.session.folder, session=call.session.key)
    try:
        reply = SLASH_COMMANDS[name].run(caller, argument.strip())
    except ToldonceError as error:
        reply = _told(f"That was not done: {error}")
    whole, room = reply.text.encode(errors="replace"), call.limit - 100
    if len(whole) > room:
        lines = whole[:room].decode(errors="ignore").rpartition("\n")[0]
        reply.context = [f"{lines}\n… `toldonce list` in a terminal shows the rest."]
    return reply


def _told(outcome: str) -> Reply:
    text = f"{PREFIX} The user's command has been handled. Tell them its outcome, and do nothing else: {outcome}"
    return Reply(context=[text], notice=f"toldonce: {outcome}")


def _shown(text: str) -> Reply:
    return Reply(context=[f"{PREFIX} The user's command gave this. Show it to them, and do nothing else:\n{text}"])


def _is_for_all(argument: str) -> bool:
    return argument.lower().lstrip("-") in ("all", "everywhere")


def _unknown(argument: str) -> str:
    """The command still acts here, since a slip of the finger should not leave the memory recording."""
    is_unknown = argument and not _is_for_all(argument)
    return f" {argument[:40]!r} is not known, and was passed over: only `all` is, for everywhere." if is_unknown else ""


def _pause(caller: "Caller", argument: str) -> Reply:
    text = toldonce.privacy.pause.pause(caller, _is_for_all(argument)).text
    return _told(re.sub(r"`toldonce resume( --all)?`", "The command toldonce:resume", text) + _unknown(argument))


def _resume(caller: "Caller", argument: str) -> Reply:
    return _told(toldonce.privacy.pause.resume(caller, _is_for_all(argument)).text + _unknown(argument))


def _here(caller: "Caller", argument: str) -> Reply:
    if caller.store.is_paused(caller.project):
        return _told("Memory is paused here. The command toldonce:resume ends that.")
    caller.actor = "agent"  # the model reads it
    listing = caller.screened(toldonce.entries.read.list_(caller, status="active"))
    entries = sorted(listing.entries, key=lambda entry: (entry.kind != "rule", entry.kind == "lesson"))
    return _shown(replace(listing, entries=entries, is_filtered=False).render())


def _not_here(caller: "Caller", argument: str) -> Reply:
    if argument:
        return _told(toldonce.entries.not_here.not_here(caller, argument.split()[0].strip("[]`\"',.")).render())
    caller.actor = "agent"
    latest = toldonce.delivery.operations.log(caller, _LATEST).render()
    return _shown(f"Give the command the name of the entry that was out of place. The latest here:\n{latest}")


def _learn(caller: "Caller", argument: str) -> Reply:
    program = shlex.join(toldonce.system.programs.command_of("toldonce"))
    text = (
        f"{PREFIX} The user asks you to learn from past sessions. Run `{program} learn --print` and follow what it "
        f"prints, until nothing waits. Wherever it says `toldonce`, run `{program}`. It writes in "
        f"{caller.runtime.home.root}, so a sandbox must let it. Then tell the user that `toldonce review` in a "
        "terminal shows what was proposed."
    )
    return Reply(context=[text])


SLASH_COMMANDS = {
    "learn": SlashCommand("Draw rules from your past sessions, for you to review", "", _learn),
    "here": SlashCommand("Show what is remembered here", "", _here),
    "not-here": SlashCommand("Stop an entry from arriving at moments like its latest", "NAME", _not_here),
    "pause": SlashCommand("Record and deliver nothing, here or with `all` everywhere", "[all]", _pause),
    "resume": SlashCommand("End the pause", "[all]", _resume),
}
