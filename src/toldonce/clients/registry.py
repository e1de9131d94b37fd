"""The clients that we know, by name. A dialect is imported only when its hook is called."""

from importlib import import_module
from typing import Any, Protocol, cast

from toldonce.model.events import HookCall, Reply

HOOK_CLIENTS = ("claude-code",)


class Dialect(Protocol):
    def parse(self, payload: dict[str, Any]) -> HookCall | None:
        """None for an event that means nothing to us."""

    def render(self, call: HookCall, reply: Reply) -> str:
        """What the hook prints; empty when there is nothing to say."""


def dialect(client: str) -> Dialect | None:
    if client not in HOOK_CLIENTS:
        return None
    return cast(Dialect, import_module(f"toldonce.clients.{client.replace('-', '_')}"))
