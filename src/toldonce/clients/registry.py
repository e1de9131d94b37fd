"""The clients that we know. Each is a module of this package, named after it, that is imported only when needed.

A module has `describe() -> Client`, and if the client has hooks, the two functions of `Dialect`.
"""

import os
from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from typing import Any, Protocol, cast

import toldonce.clients
from toldonce.clients.description import Client
from toldonce.errors import NotFound
from toldonce.model.events import HookCall, Reply, Session
from toldonce.text.display import clip, slug

_NOT_CLIENTS = ("__init__", "description", "payloads", "places", "registry", "wiring")


class Dialect(Protocol):
    def parse(self, payload: dict[str, Any]) -> HookCall | None:
        """None for an event that means nothing to us."""

    def render(self, call: HookCall, reply: Reply) -> str:
        """What the hook prints; empty when there is nothing to say."""


@lru_cache(maxsize=32)
def dialect(client: str) -> Dialect | None:
    name = client.replace("-", "_")
    module = import_module(f"toldonce.clients.{name}") if name in _module_names() else None
    return cast(Dialect, module) if hasattr(module, "render") else None


def every() -> list[Client]:
    """Their paths follow the environment, so they are described anew each time."""
    return [import_module(f"toldonce.clients.{name}").describe() for name in _module_names()]


def named(name: str) -> Client:
    clients = every()
    for client in clients:
        if slug(name) in (client.name, slug(client.title), *client.programs):
            return client
    raise NotFound(f"There is no client {clip(name, 60)!r}. There are: {', '.join(each.name for each in clients)}.")


def session_key(environment: Mapping[str, str]) -> str | None:
    """The session that started an MCP server, if its client says."""
    for client in every():
        if client.session_variable and (session := environment.get(client.session_variable)):
            return Session(client=client.name, id=session, folder="").key
    return None


def _module_names() -> list[str]:
    files = map(os.path.splitext, os.listdir(toldonce.clients.__path__[0]))
    return sorted(name for name, suffix in files if suffix == ".py" and name not in _NOT_CLIENTS)
