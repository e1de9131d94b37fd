"""A project: one repository, wherever it is checked out, or one plain folder."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Project:
    id: str
    name: str
    root: str | None  # the checkout through which it was found, or else the one last written from
    paused: bool = False
    shared: bool = False  # whether its entries may leave the machine
