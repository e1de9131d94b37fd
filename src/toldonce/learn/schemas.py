"""The JSON Schema of an answer, for a client's structured output."""

from typing import Any

from toldonce.calls.check_schema import check_schema
from toldonce.learn.known import KINDS
from toldonce.learn.ledger import JobKind

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": "array", "items": _TEXT}
_CUES: Schema = {
    **dict.fromkeys(("when", "paths", "commands"), _TEXTS),
    "checks": {"type": "array", "items": check_schema(described=False)},
}
_ENTRIES: dict[JobKind, tuple[Schema, list[str]]] = {
    "history": (
        {
            "name": _TEXT,
            "quotes": _TEXTS,
            "kind": {"type": "string", "enum": list(KINDS)},
            **dict.fromkeys(("text", "why", "replaces"), _TEXT),
            **_CUES,
            "pinned": {"type": "boolean"},
        },
        ["name", "quotes"],
    ),
    "rules": ({"name": _TEXT, **_CUES}, ["name"]),
    "pairs": (
        {"name": _TEXT, "other": _TEXT, "reason": _TEXT, "relation": {"type": "string", "enum": ["same", "conflict"]}},
        ["name", "other", "reason", "relation"],
    ),
}


def answer_schema(kind: JobKind) -> Schema:
    """Return the schema in which a field that is not needed may be left out."""
    properties, required = _ENTRIES[kind]
    entries = {"type": "array", "items": {"type": "object", "properties": properties, "required": required}}
    return {"type": "object", "properties": {"job": _TEXT, "entries": entries}, "required": ["job", "entries"]}


def strict(schema: Schema) -> Schema:
    """Return it as OpenAI's strict mode demands, which every client takes: all keys required, and null for none."""
    if "items" in schema:
        return schema | {"items": strict(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {
        name: strict(part) if name in schema.get("required", ()) else _or_null(strict(part))
        for name, part in schema["properties"].items()
    }
    return schema | {"properties": properties, "required": list(properties), "additionalProperties": False}


def _or_null(schema: Schema) -> Schema:
    choices = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [schema["type"], "null"]} | choices
