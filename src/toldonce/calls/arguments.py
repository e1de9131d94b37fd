"""Checking a call's arguments with pydantic, after correcting the slips that models make."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from toldonce.calls.parameters import Parameter, choices_of, parameters_of_record
from toldonce.errors import BadInput
from toldonce.text.display import clip, comma_separated

_MOST_PROBLEMS = 12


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
                for fault in error.errors()[:_MOST_PROBLEMS]:
                    said = fault["msg"]
                    if fault["type"] == "unexpected_keyword_argument" and len(fault["loc"]) == 2:
                        fields = parameters_of_record(parameter.item_type)
                        said = f"no such field (there are: {', '.join(field.name for field in fields)})"
                    problems.append(f"{clip('.'.join(map(str, (name, *fault['loc']))), 80)}: {said}")
        elif parameter.required:
            problems.append(f"{name} is required" + (f" ({parameter.description})" if parameter.description else ""))
    if problems:
        raise BadInput(f"{operation}: {'; '.join(problems[:_MOST_PROBLEMS])}.")
    return values


def readable(parameters: Sequence[Parameter], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the arguments that pass."""
    values = {}
    for parameter in parameters:
        if (value := arguments.get(parameter.name)) is not None:
            with suppress(ValidationError):
                values[parameter.name] = _adapter(parameter.type).validate_python(_coerced(parameter, value))
    return values


def items_of(parameter: Parameter, value: object) -> list[Any]:
    """Return the items of a list argument, unchecked."""
    items = _coerced(parameter, value)
    return list(items) if isinstance(items, list | tuple) else []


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
    if is_dataclass(parameter.item_type) and isinstance(value, list | tuple):
        return [_as_record(parameter.item_type, item) for item in value]
    return list(map(_as_object, value)) if get_origin(parameter.item_type) is dict and type(value) is list else value


def _as_record(record: Any, item: object) -> object:
    """Return a link or a step with its fields corrected. Text is its JSON, or else its first field."""
    fields = {field.name: field for field in parameters_of_record(record)}
    if isinstance(item, str):
        item = _as_object(item) if item.lstrip().startswith("{") else {next(iter(fields)): item}
    if not isinstance(item, dict):
        return item
    return {name: _coerced(fields[name], value) if name in fields else value for name, value in item.items()}


def _as_object(item: object) -> object:
    try:
        return json.loads(item) if isinstance(item, str) else item
    except (ValueError, RecursionError):
        return item
