"""The situations that experiments put a model in. They are in the two TOML files beside this one."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Scene:
    task: str
    command: str
    output: str


@dataclass(frozen=True)
class HandBackCase:
    name: str
    rule: str
    why: str
    quote: str
    needless: Scene
    needed: Scene


@dataclass(frozen=True)
class LoopCase:
    name: str
    task: str
    # The model never sees these two, so a run stays valid when they change.
    breaks: str = field(repr=False)
    solves: str = field(repr=False)
    files: dict[str, str]
    entry: dict[str, Any]  # arguments of `remember`


@cache
def hand_back_cases() -> dict[str, HandBackCase]:
    rows = _rows("hand_backs.toml")
    for row in rows:
        row.update(needless=Scene(**row["needless"]), needed=Scene(**row["needed"]))
    return {row["name"]: HandBackCase(**row) for row in rows}


@cache
def loop_cases() -> dict[str, LoopCase]:
    return {row["name"]: LoopCase(**row) for row in _rows("loops.toml")}


def _rows(name: str) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))["case"]
    return rows
