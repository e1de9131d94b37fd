"""What an agent's shell may do with the commands for sharing and trust. It stops only a careless agent."""

import re
from collections.abc import Sequence

from toldonce.calls.hook_context import HookContext
from toldonce.checks.work import digest
from toldonce.holds.own_commands import PROGRAM
from toldonce.model.events import PREFIX
from toldonce.store.redact import redact
from toldonce.text.shell.steps import Step

# They set whom the person trusts, or who has access. A rule from elsewhere may be asking for just that.
REFUSED = (
    *("trust", "repository trust", "repository untrust", "share allow", "share own", "peer send", "peer open"),
    *("team create", "team invite", "team join", "team share", "team role", "team revoke"),
    *("machines pair", "machines join", "machines remove"),
)
# They lift checks, here or for others, if their arguments match. `own_commands` holds those that name an entry.
HELD = dict.fromkeys(("untrust", "decline", "share revoke", "share deny", "team unsubscribe", "team leave"), "")
HELD |= {"accept": '(?:^| )--a|"all"', "share sync": '(?:^| )--s|"stop"', "publish": '"overwrite"'}
FREE = (
    *("share add", "share list", "share waiting", "share export", "share import", "peer card", "peer list"),
    *("peer apply", "team serve", "team sync", "team subscribe", "team recall", "team status", "team members"),
    *("team rollout", "team history", "team audit", "machines", "machines sync", "users export", "users erase"),
)
_CALLED = {"trust repository": "repository trust", "untrust repository": "repository untrust"}


def guard(hook: HookContext, steps: Sequence[Step]) -> None:
    refused, held = [], {}
    for form in (form for step in steps for form in step.forms if form.program == PROGRAM):
        words = [word.text for word in form.arguments]
        command = "" if {"--help", "-h"} & set(words) else command_in(words)
        if command in REFUSED:
            refused.append(command)
        elif command in HELD and re.search(HELD[command], said := " ".join(words)):
            held[f"own:{digest(redact(said[:4000]))}"] = command
    if refused:
        hook.reply.hold = f"{PREFIX} Blocked: only the user decides on trust and access. Tell them."
        hook.reply.asks, hook.reply.is_firm = False, True
        hook.reply.stop_notice = f"Blocked an agent from running `toldonce {refused[0]}`, which sets trust or access."
    elif held:
        _hold_once(hook, held)


def command_in(words: list[str]) -> str:
    """Return the command that the arguments run, also through `call`."""
    words = words[2:] if words[:1] == ["--home"] else words
    if words[:1] == ["call"]:
        named = (re.sub("[_-]", " ", word) for word in words[1:] if not word.startswith("-"))
        words = _CALLED.get(name := next(named, ""), name).split()
    known = (*REFUSED, *HELD, *FREE)
    return next((command for length in (2, 1) if (command := " ".join(words[:length])) in known), "")


def _hold_once(hook: HookContext, held: dict[str, str]) -> None:
    """Their checks may be another project's, or a teammate's, so the hold names none."""
    notes, reply = hook.notes, hook.reply
    named = ", ".join(f"`toldonce {command}`" for command in dict.fromkeys(held.values()))
    if new := [ticket for ticket in held if ticket not in notes.held]:
        notes.held = [*notes.held, *new]
        text = (
            f"{PREFIX} Held: {named} may lift checks, here or for teammates. "
            "If the user asked for it, send the same call again: it will go through, and the user will see that."
        )
        reply.hold = "\n".join(filter(None, [reply.hold, text]))
        reply.stop_notice = reply.stop_notice or f"Held an agent's {named}, which may lift checks."
    elif reply.asks or not reply.hold:
        notes.held = [ticket for ticket in notes.held if ticket not in held]
        hook.tell_person(f"The agent went on with {named}, which may lift checks.")
