"""An agent's conversation, written for a model with tool calls or for one that can only fill a JSON schema."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

Calls = Literal["native", "json"]
Message = dict[str, Any]


class ModelTool(NamedTuple):
    name: str
    description: str
    parameters: tuple[str, ...]


RUN = ModelTool("run", "Run a shell command.", ("command",))
READ = ModelTool("read_file", "Read a file.", ("path",))
WRITE = ModelTool("write_file", "Create or replace a file.", ("path", "content"))
ASK = ModelTool("ask_user", "Ask the user, and wait for the answer.", ("question",))
FINISH = ModelTool("finish", "End your turn.", ("message",))
_ROLE = "You are a coding agent working in the user's repository."


@dataclass(frozen=True)
class Action:
    """What the model did. Plain text is a `finish`; `tool` is empty when the answer cannot be used."""

    tool: str
    arguments: dict[str, str] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        """The command, path, question or message."""
        return next(iter(self.arguments.values()), "")


class Dialogue:
    def __init__(self, calls: Calls, tools: tuple[ModelTool, ...], task: str, *, standing: str = "") -> None:
        """`standing` is text for the system prompt."""
        self.calls = calls
        self.tools = tools
        listing = "\n".join(f"- {tool.name}({', '.join(tool.parameters)}): {tool.description}" for tool in tools)
        manner = f"Answer with one tool call, as JSON. The tools:\n{listing}" if calls == "json" else ""
        self.messages: list[Message] = [
            {"role": "system", "content": paragraphs(_ROLE, manner, standing)},
            {"role": "user", "content": task},
        ]

    def request(self) -> dict[str, Any]:
        """The fields of a chat completion that ask for the next action."""
        if self.calls == "native":
            functions = [
                {"name": tool.name, "description": tool.description, "parameters": _object(_texts(tool))}
                for tool in self.tools
            ]
            return {"messages": self.messages, "tools": [{"type": "function", "function": each} for each in functions]}
        options = [_object({"tool": {"type": "string", "enum": [tool.name]}} | _texts(tool)) for tool in self.tools]
        schema = {"name": "action", "strict": True, "schema": _object({"call": {"anyOf": options}})}
        return {"messages": self.messages, "response_format": {"type": "json_schema", "json_schema": schema}}

    def action_in(self, answer: Message) -> Action:
        try:
            if self.calls == "json":
                given = _json(answer["content"])["call"]
                name = given["tool"]
            elif answer.get("tool_calls"):
                function = answer["tool_calls"][0]["function"]
                name, given = function["name"], _json(function["arguments"])
            else:
                name, given = FINISH.name, {"message": answer["content"].strip()}
            parameters = {tool.name: tool.parameters for tool in self.tools}[name]
            action = Action(name, {each: str(given.get(each, "")) for each in parameters})
        except (ValueError, LookupError, TypeError, AttributeError):
            return Action("")
        return action if action.subject else Action("")

    def said(self, action: Action) -> Message:
        """The action as the assistant's next message."""
        if self.calls == "json":
            return {"role": "assistant", "content": json.dumps({"call": {"tool": action.tool, **action.arguments}})}
        function = {"name": action.tool, "arguments": json.dumps(action.arguments)}
        return {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": function}]}

    def add(self, answer: Message, result: str) -> None:
        """Go on after an answer that held a usable call."""
        if self.calls == "json":
            self.messages += [self.said(self.action_in(answer)), {"role": "user", "content": f"Result:\n{result}"}]
            return
        # The answer goes back as it came, since it may be signed. Only its first call was carried out.
        first = answer["tool_calls"][0]
        self.messages.append(answer | {"role": "assistant", "tool_calls": [first]})
        self.messages.append({"role": "tool", "tool_call_id": first.get("id", ""), "content": result})


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def _json(text: str) -> Any:
    # A call that the token limit cut short still shows what the model chose to do.
    return from_json(text, allow_partial="trailing-strings")


def _texts(tool: ModelTool) -> dict[str, Any]:
    return {name: {"type": "string"} for name in tool.parameters}


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
