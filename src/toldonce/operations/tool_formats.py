"""The agent's tools, as each model API wants them declared."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from toldonce.operations.declare import Caller, operation
from toldonce.operations.tools import Tool, agent_tools

Format = Literal["openai", "openai-responses", "anthropic", "gemini", "mcp"]


@dataclass(frozen=True)
class Declarations:
    tools: list[dict[str, Any]]

    def render(self) -> str:
        return json.dumps(self.tools, indent=2)


@operation(reach="http", reads_only=True)
def tools(caller: Caller, format: Annotated[Format, "the API"] = "openai") -> Declarations:
    """The agent's tools as JSON, ready to be the `tools` of a request to that API."""
    declared = [_DECLARE[format](tool) for tool in agent_tools()]
    return Declarations([{"functionDeclarations": declared}] if format == "gemini" else declared)


def _function(tool: Tool, schema_key: str = "parameters") -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, schema_key: tool.schema}


def _for_gemini(tool: Tool) -> dict[str, Any]:
    """It refuses an object without properties, so a tool without arguments has no schema."""
    return _function(tool) if tool.schema["properties"] else {"name": tool.name, "description": tool.description}


_DECLARE: dict[Format, Callable[[Tool], dict[str, Any]]] = {
    "openai": lambda tool: {"type": "function", "function": _function(tool)},
    # This API is strict unless told otherwise, and would then have the model fill in every optional field.
    "openai-responses": lambda tool: {"type": "function", **_function(tool), "strict": False},
    "anthropic": lambda tool: _function(tool, "input_schema"),
    "gemini": _for_gemini,
    "mcp": Tool.for_mcp,
}
