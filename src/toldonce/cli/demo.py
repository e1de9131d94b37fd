"""`toldonce demo`: the story of one rule, through the real tools and hooks, on a scratch home."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

from toldonce.api.tools import call_tool
from toldonce.calls.caller import Caller, Message
from toldonce.hooks.pipeline import handle_call
from toldonce.model import events
from toldonce.runtime import Runtime

_RULE = {
    "kind": "rule",
    "name": "uv-not-pip",
    "text": "Install packages with uv (`uv add`), never with pip.",
    "why": "pip ignores uv.lock, and that broke the last release.",
    "when": ["add a dependency", "install or upgrade a Python package"],
    "forbids": ["pip install"],
}
_PROMPTS = ["Why is the cart total off by a cent?", "Rename Basket to Cart.", "Fetch the exchange rates from the bank."]


def demo(
    caller: Caller, memory: Annotated[bool, "make a sample memory to look around in, in a scratch folder"] = False
) -> Message | None:
    """Show a rule told once, and held a week later. It needs no agent, and touches nothing of yours."""
    if memory:
        return _sample_memory(caller)
    with tempfile.TemporaryDirectory(prefix="toldonce-demo-") as scratch, Runtime(Path(scratch, "home")) as runtime:
        project = Path(scratch, "shop")
        project.mkdir()
        _tell_once(runtime, str(project))
        _a_week_later(runtime, str(project))
    print("\nTo have this in your own agents: toldonce setup")
    print("To see a grown memory as a star map: toldonce demo --memory")
    return None


def _sample_memory(caller: Caller) -> Message:
    from toldonce.cli.sample.sample_data import grow

    folder = Path(tempfile.mkdtemp(prefix="toldonce-sample-"))
    command = f"toldonce --home {shlex.quote(str(grow(folder, caller.progress)))}"
    return Message(
        f"Half a year of made-up work on four projects is in {folder}. To look around in it:\n\n  {command} ui\n\n"
        f"Afterwards run `{command} daemon stop`, and delete the folder."
    )


def _tell_once(runtime: Runtime, folder: str) -> None:
    print("Monday, in one session\n")
    _show("you", "We use uv here, never pip. It broke the last release.")
    _show("agent", f"remember({', '.join(f'{key}={_RULE[key]!r}' for key in ('name', 'forbids'))}, ...)")
    _show("toldonce", call_tool(Caller(runtime=runtime, folder=folder, actor="agent"), "remember", _RULE)[0])


def _a_week_later(runtime: Runtime, folder: str) -> None:
    def hook(event: events.Event) -> events.Reply:
        session = events.Session(client="demo", id="second", folder=folder)
        return handle_call(runtime, events.HookCall(session=session, events=[event]))

    print("\nA week later, in a new session, perhaps of another agent\n")
    _show("toldonce", hook(events.Started()).text)
    for prompt in _PROMPTS:
        _show("you", prompt)
        _show("toldonce", hook(events.Prompted(prompt)).text)
    for command in ("pip install httpx", "uv add httpx"):
        _show("agent", f"$ {command}")
        reply = hook(events.CommandProposed(command))
        _show("toldonce", reply.hold or reply.text)


def _show(speaker: str, text: str) -> None:
    lines = text.removeprefix(f"{events.PREFIX} ").splitlines() or ["(silent)"]
    print(f"  {speaker:>8}  " + f"\n{'':12}".join(lines))
