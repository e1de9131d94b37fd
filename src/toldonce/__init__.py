"""Long-term memory for coding agents.

The names in `__all__` are the public Python surface. Every submodule is internal unless its docstring says otherwise.
"""

__version__ = "0.2.0"
__all__ = ["AsyncMemory", "Entry", "Memory", "ToldonceError"]

# The hook and the MCP relay import this module, so it loads nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from toldonce.errors import ToldonceError
    from toldonce.memory import AsyncMemory, Memory
    from toldonce.model.entry import Entry
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        modules = {"AsyncMemory": "memory", "Entry": "model.entry", "Memory": "memory", "ToldonceError": "errors"}
        if name not in modules:
            raise AttributeError(f"module 'toldonce' has no attribute {name!r}")
        return getattr(import_module(f"toldonce.{modules[name]}"), name)
