"""The clients that we know. Each is a module of this package, named after it, that is imported only when needed.

A module has `describe() -> Client`, and if the client has hooks, the two functions of `Dialect`.
"""

from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol, cast

import toldonce.clients
from toldonce.clients.description import Client
from toldonce.errors import NotFound
from toldonce.model.events import HookCall, Reply
from toldonce.model.text import clip, slug


class Dialect(Protocol):
    def parse(self, payload: dict[str, Any]) -> HookCall | None:
        """None for an event that means nothing to us."""

    def render(self, call: HookCall, reply: Reply) -> str:
        """What the hook prints; empty when there is nothing to say."""


@lru_cache(maxsize=32)
def dialect(client: str) -> Dialect | None:
    name = client.replace("-", "_")
    if not (name.isidentifier() and find_spec(f"toldonce.clients.{name}")):
        return None
    module = import_module(f"toldonce.clients.{name}")
    return cast(Dialect, module) if hasattr(module, "render") else None


def every() -> list[Client]:
    """Their paths follow the environment, so they are described anew each time."""
    from pkgutil import iter_modules

    names = [found.name for found in iter_modules(toldonce.clients.__path__) if not found.ispkg]
    modules = [import_module(f"toldonce.clients.{name}") for name in names]
    return [module.describe() for module in modules if hasattr(module, "describe")]


def named(name: str) -> Client:
    clients = every()
    for client in clients:
        if slug(name) in (client.name, slug(client.title), *client.programs):
            return client
    raise NotFound(f"There is no client {clip(name, 60)!r}. There are: {', '.join(each.name for each in clients)}.")


def hook_clients() -> list[str]:
    return [client.name for client in every() if client.proposal]
