"""The agent's tools as JSON Schemas, in the form that each model API wants."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Protocol

from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.calls.check_schema import check_schema
from toldonce.calls.parameters import Parameter, input_schema

_PROJECT = Parameter("project", str, "", False, None)

# Optional for a person, who would rather not type them.
_REQUIRED_OF_AGENTS = {
    "remember": ("name",),
    "replace": ("reason",),
    "forget": ("reason",),
    "chain": ("steps",),
}
# A model reads these from their names, and every character of a schema is sent with each request.
_SELF_EVIDENT = (
    "why",
    "how",
    "happened",
    "until",
    "branches",
    "commands",
    "kind",
    "k",
    "offset",
    "progress",
    "remove",
    "at",
)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    reads_only: bool

    def for_mcp(self) -> dict[str, Any]:
        # Without these hints one client asks the user before every call, and another hides the tools until searched.
        hints = {"readOnlyHint": True} if self.reads_only else {"destructiveHint": False, "openWorldHint": False}
        listed = {"name": self.name, "description": self.description, "inputSchema": self.schema, "annotations": hints}
        return listed | (
            {"_meta": {"anthropic/alwaysLoad": True}} if self.name in ("remember", "recall", "resolve") else {}
        )


def tool_of(operation: AnyOperation, with_project: bool) -> Tool:
    required = _REQUIRED_OF_AGENTS.get(operation.name, ())
    parameters = [replace(given, required=given.required or given.name in required) for given in operation.parameters]
    schema = input_schema([*parameters, _PROJECT] if with_project else parameters)
    properties = schema["properties"]
    for name in properties.keys() & _SELF_EVIDENT:
        properties[name].pop("description", None)
    if "enforce" in properties:
        properties["enforce"]["enum"].remove("block")  # only a person sets it
    if operation.name == "revise":
        _abridge(properties, without=("verdict", "evidence", "progress", "steps", "tags", "happened"))
    if operation.name == "recall":
        _abridge(properties)
        properties["kind"]["description"] = "as in remember, or turn, episode"
    if operation.name == "chain":
        step = properties["steps"]["items"]["properties"]
        _abridge(step, without=("how", "paths", "commands", "due"))
        _abridge(step["links"]["items"]["properties"])
        del step["links"]["items"]["required"]
        properties["steps"]["description"] = "in order; fields as in remember"
    if operation.name == "remember":  # the one place where checks are described
        properties["kind"]["enum"].remove("chain")
        del properties["links"]["description"]
        properties["checks"]["items"] = check_schema(described=True)
    elif "checks" in properties:  # objects are taken too, but a schema of one must list all its keys again
        properties["checks"] |= {"items": {"type": "string"}, "description": "as in remember, each as JSON"}
    return Tool(operation.name, operation.description, schema, operation.reads_only)


def _abridge(properties: dict[str, Any], without: Sequence[str] = ()) -> None:
    """Leave out of a schema what `remember` has already listed, and what is taken but seldom needed."""
    for name in without:
        del properties[name]
    for schema in properties.values():
        schema.pop("enum", None)


Format = Literal["openai", "openai-responses", "anthropic", "gemini", "mcp"]


@dataclass(frozen=True)
class Declarations:
    tools: list[dict[str, Any]]

    def render(self) -> str:
        return json.dumps(self.tools, indent=2)


class _ToolsOperation(Protocol):
    def __call__(self, caller: Caller, format: Format = ...) -> Declarations: ...


def declaring(operations: Sequence[AnyOperation]) -> _ToolsOperation:
    """Return the `tools` operation. It describes rows of the registry, which therefore hands them in."""

    def tools(caller: Caller, format: Annotated[Format, "the API"] = "openai") -> Declarations:
        """The agent's tools as JSON, ready to be the `tools` of a request to that API."""
        declared = [_DECLARE[format](tool_of(operation, with_project=False)) for operation in operations]
        return Declarations([{"functionDeclarations": declared}] if format == "gemini" else declared)

    return tools


def _function(tool: Tool, schema_key: str = "parameters") -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, schema_key: tool.schema}


def _for_gemini(tool: Tool) -> dict[str, Any]:
    """Declare a tool for Gemini, which refuses an object without properties."""
    return _function(tool) if tool.schema["properties"] else {"name": tool.name, "description": tool.description}


_DECLARE: dict[Format, Callable[[Tool], dict[str, Any]]] = {
    "openai": lambda tool: {"type": "function", "function": _function(tool)},
    # This API is strict unless told otherwise, and would then have the model fill in every optional field.
    "openai-responses": lambda tool: {"type": "function", **_function(tool), "strict": False},
    "anthropic": lambda tool: _function(tool, "input_schema"),
    "gemini": _for_gemini,
    "mcp": Tool.for_mcp,
}
