"""The age library, which has no wheel for Windows on Arm. There only what uses it fails, and says why."""

from typing import NoReturn

from toldonce.errors import Unavailable

__all__ = ["pyrage"]


class _Missing:
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise Unavailable(
            "Sharing, handoffs and syncing machines need pyrage, which is not installed. "
            "It has no wheel for Windows on Arm: there, install toldonce with an x64 Python."
        )


try:
    import pyrage
except ModuleNotFoundError:
    pyrage = _Missing()
