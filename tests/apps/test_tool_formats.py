import json
import re

import pytest
from anthropic.types import ToolParam
from jsonschema import Draft202012Validator
from mcp.types import Tool as McpTool
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

from tests.support import UV_RULE
from toldonce.api.tools import NAMES

# Gemini's schema is a protocol buffer, in which an unknown keyword is an error. All the APIs take these.
KEYWORDS = {"type", "description", "enum", "items", "properties", "required"}
FORMATS = {
    "openai": (ChatCompletionFunctionToolParam, "parameters"),
    "openai-responses": (FunctionToolParam, "parameters"),
    "anthropic": (ToolParam, "input_schema"),
    "mcp": (McpTool, "inputSchema"),
    "gemini": (dict, "parameters"),
}


def check_plain(schema):
    assert set(schema) <= KEYWORDS
    assert schema["type"] in ("object", "array", "string", "integer", "number", "boolean")
    assert "enum" not in schema or (schema["type"] == "string" and all(schema["enum"]))
    assert ("items" in schema) == (schema["type"] == "array")
    assert set(schema.get("required", ())) <= set(schema.get("properties", ()))
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        assert inner.get("properties") != {}
        check_plain(inner)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_valid_for_its_api(memory, name):
    shape, key = FORMATS[name]
    tools = json.loads(memory.call("tools", format=name).render())
    TypeAdapter(list[shape]).validate_python(tools)
    functions = tools[0]["functionDeclarations"] if name == "gemini" else [tool.get("function", tool) for tool in tools]
    assert tuple(tool["name"] for tool in functions) == NAMES
    assert all(re.fullmatch(r"\w{1,64}", tool["name"]) and 0 < len(tool["description"]) <= 1024 for tool in functions)
    schemas = {tool["name"]: tool[key] for tool in functions if key in tool}
    assert name != "gemini" or all(schema["properties"] for schema in schemas.values())
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
        check_plain(schema)
    assert Draft202012Validator(schemas["remember"]).is_valid(UV_RULE)
    assert not Draft202012Validator(schemas["remember"]).is_valid({"kind": "rule"})


def test_the_command_prints_the_json_alone(toldonce):
    assert json.loads(toldonce("tools", "--format", "Anthropic").stdout)[0]["name"] == "context"
    assert "gemini" in toldonce("tools", "--format", "cohere", expect=2).stderr
