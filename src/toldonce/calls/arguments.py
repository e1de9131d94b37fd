"""Checking a call's arguments with pydantic, after correcting the slips that models make."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from toldonce.calls.parameters import Parameter, choices_of
from toldonce.errors import BadInput
from toldonce.text.display import clip, comma_separated


def validated(operation: str, parameters: Sequence[Parameter], arguments: Mapping[str, Any]) -> dict[str, Any]:
    known = {parameter.name: parameter for parameter in parameters}
    given = {name: value for name, value in arguments.items() if value is not None}
    problems = [
        f"{clip(str(name), 40)!r} is no argument (there are: {', '.join(known) or 'none'})"
        for name in list(given)[:100]
        if name not in known
    ]
    values = {}
    for name, parameter in known.items():
        if name in given:
            try:
                values[name] = _adapter(parameter.type).validate_python(_coerced(parameter, given[name]))
            except ValidationError as error:
                for fault in error.errors()[:2]:
                    problems.append(f"{'.'.join(map(str, (name, *fault['loc'])))}: {fault['msg']}")
        elif parameter.required:
            problems.append(f"{name} is required" + (f" ({parameter.description})" if parameter.description else ""))
    if problems:
        raise BadInput(f"{operation}: {'; '.join(problems[:6])}.")
    return values


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True))


def _coerced(parameter: Parameter, value: Any) -> Any:
    if isinstance(value, str) and choices_of(parameter.type):
        return value.strip().lower()
    if parameter.item_type is None:
        return value
    if isinstance(value, str) and parameter.item_type is not Path:
        try:
            value = json.loads(value) if value.lstrip().startswith(("[", '{"')) else comma_separated(value)
        except (ValueError, RecursionError):
            value = comma_separated(value)
    value = [value] if isinstance(value, dict | str | Path) else value
    return list(map(_as_object, value)) if get_origin(parameter.item_type) is dict and type(value) is list else value


def _as_object(item: object) -> object:
    try:
        return json.loads(item) if isinstance(item, str) else item
    except (ValueError, RecursionError):
        return item
