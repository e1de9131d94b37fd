"""A model that answers one prompt and can do nothing else, and the ways in which it fails."""

from typing import Any, Literal, NamedTuple, Protocol

from toldonce.errors import Unavailable

Cause = Literal["missing client", "logout", "rate limit", "refusal", "timeout", "unusable answer", "error"]


class ModelFailure(Unavailable):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Destination(NamedTuple):
    """What the person is told before anything is sent."""

    title: str
    vendor: str
    payer: str
    model: str | None  # None for the client's default


class PlainModel(Protocol):
    def destination(self) -> Destination:
        """Say where a prompt would go. Nothing is run or sent."""

    def answer(self, prompt: str) -> str | dict[str, Any]:
        """Make one call, with no retry. Raises `ModelFailure`."""
