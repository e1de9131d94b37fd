"""An operation's parameters, read from its signature, and their JSON Schema.

Schemas are flat, without `anyOf` or `$ref`, which some model APIs refuse.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, is_dataclass
from inspect import Parameter as Declared
from inspect import signature
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from toldonce.calls.check_schema import check_schema

_JSON_TYPES = {str: "string", Path: "string", int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Any  # without its description, and without None
    description: str
    required: bool
    default: Any

    @property
    def item_type(self) -> Any:
        """The type of a list's items, or None if it is no list."""
        return get_args(self.type)[0] if get_origin(self.type) is list else None


def parameters_of(function: Callable[..., object]) -> list[Parameter]:
    found = []
    for declared in list(signature(function).parameters.values())[1:]:
        kind, description = declared.annotation, ""
        if get_origin(kind) is Annotated:
            kind, description = get_args(kind)[:2]
        kind = without_none(kind)
        if get_origin(kind) is list:  # a name may stand for a record, and is made one before it is checked
            kind = GenericAlias(list, without_none(get_args(kind)[0]))
        required = declared.default is Declared.empty
        found.append(Parameter(declared.name, kind, description, required, None if required else declared.default))
    return found


def parameters_of_record(record: Any) -> list[Parameter]:
    """Return the fields of a dataclass, such as a link or a step."""
    return [Parameter(each.name, without_none(each.type), "", each.default is MISSING, None) for each in fields(record)]


def without_none(kind: Any) -> Any:
    if get_origin(kind) in (Union, UnionType):
        return next(option for option in get_args(kind) if option is not NoneType)
    return kind


def choices_of(kind: Any) -> tuple[str, ...] | None:
    return get_args(kind) if get_origin(kind) is Literal else None


def input_schema(parameters: Sequence[Parameter]) -> dict[str, Any]:
    properties = {
        parameter.name: _schema(parameter.type)
        | ({"description": parameter.description} if parameter.description else {})
        for parameter in parameters
    }
    required = [parameter.name for parameter in parameters if parameter.required]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _schema(kind: Any) -> dict[str, Any]:
    if choices := choices_of(kind):
        return {"type": "string", "enum": list(choices)}
    if get_origin(kind) is list:
        return {"type": "array", "items": _schema(get_args(kind)[0])}
    if get_origin(kind) is Mapping:  # a message, in any vendor's form
        return {"type": "object"}
    if get_origin(kind) is dict:  # a check
        return check_schema(described=False)
    if is_dataclass(kind):
        return input_schema(parameters_of_record(kind))
    return {"type": _JSON_TYPES[kind]}
