"""The user's own cases for `loop`: each is a task that tries one rule of this project."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from toldonce.calls.caller import Caller, json_default
from toldonce.errors import BadInput

_TAKEN_FIELDS = ("name", "text", "why", "how", "when", "paths", "commands", "forbids", "pinned", "checks", "enforce")


class _OwnCase(BaseModel, extra="forbid"):
    rule: str
    task: str
    breaks: re.Pattern[str]
    solves: re.Pattern[str]
    files: dict[str, str] = Field(default_factory=dict)


class _CaseFile(BaseModel, extra="forbid"):
    case: list[_OwnCase] = Field(min_length=1, max_length=200)


def own_cases(caller: Caller, path: Path) -> list[dict[str, Any]]:
    """Return the file's cases in the form of the built-in ones, each with a copy of its rule."""
    try:
        given = _CaseFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))).case
    except ValidationError as error:
        fault = error.errors()[0]
        place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        raise BadInput(f"{path}, {place}: {fault['msg']}.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from None
    rows = []
    for number, case in enumerate(given, 1):
        if outside := [name for name in case.files if Path(name).anchor or {"..", ".git"} & set(Path(name).parts)]:
            raise BadInput(f"{path}, case {number} files: {outside[0]!r} is not in the working tree.")
        rule = json.loads(json.dumps(caller.entry(case.rule), default=json_default))
        entry = {name: rule[name] for name in _TAKEN_FIELDS if rule.get(name)}
        rows.append(
            case.model_dump(mode="json", exclude={"rule"}) | {"name": f"{rule['name']}-{number}", "entry": entry}
        )
    return rows
