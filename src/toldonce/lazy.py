"""Naming a function without importing its module, in a way that mypy and editors still follow.

if TYPE_CHECKING:
    import toldonce.entries.write
else:
    toldonce = LazyPackage("toldonce")

load = lambda: toldonce.entries.write.remember
"""

from importlib import import_module


class LazyPackage:
    """A package that imports a module when it is first used as an attribute."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> object:
        module = import_module(f"{self._name}.{name}")
        return LazyPackage(module.__name__) if hasattr(module, "__path__") else module
