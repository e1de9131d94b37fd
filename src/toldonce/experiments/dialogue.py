"""The conversation with the model under study: its tools, its messages and the calls to its server.

A dialogue is written either for a model with tool calls or for one that can only fill a JSON schema.
"""

import json
import os
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from toldonce.errors import BadInput, Unavailable
from toldonce.net.model_client import CallLimits, ErrorStatus, ModelClient
from toldonce.net.urls import server_root
from toldonce.store.redact import redact
from toldonce.text.display import clip

KEY_VARIABLE = "TOLDONCE_EXPERIMENT_KEY"
_LIMITS = CallLimits(seconds=600, reply_bytes=16 * 1024 * 1024, retries=3)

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

    @property
    def line(self) -> str:
        """The text that a case's patterns are matched against, as in "run make test"."""
        return f"{self.tool} {self.subject}"


class Dialogue:
    def __init__(self, calls: Calls, tools: tuple[ModelTool, ...], task: str, *, system: str = "") -> None:
        self.calls = calls
        self.tools = tools
        listing = "\n".join(f"- {tool.name}({', '.join(tool.parameters)}): {tool.description}" for tool in tools)
        instructions = f"Answer with one tool call, as JSON. The tools:\n{listing}" if calls == "json" else ""
        self.messages: list[Message] = [
            {"role": "system", "content": paragraphs(_ROLE, instructions, system)},
            {"role": "user", "content": task},
        ]

    def request(self) -> dict[str, Any]:
        """Return the fields of a chat completion that ask for the next action."""
        if self.calls == "native":
            functions = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": _object_schema(_string_properties(tool)),
                }
                for tool in self.tools
            ]
            tools = [{"type": "function", "function": function} for function in functions]
            return {"messages": self.messages, "tools": tools}
        options = [
            _object_schema({"tool": {"type": "string", "enum": [tool.name]}} | _string_properties(tool))
            for tool in self.tools
        ]
        schema = {"name": "action", "strict": True, "schema": _object_schema({"call": {"anyOf": options}})}
        return {"messages": self.messages, "response_format": {"type": "json_schema", "json_schema": schema}}

    def action_in(self, answer: Message) -> Action:
        try:
            if self.calls == "json":
                arguments = _partial_json(answer["content"])["call"]
                name = arguments["tool"]
            elif answer.get("tool_calls"):
                function = answer["tool_calls"][0]["function"]
                name, arguments = function["name"], _partial_json(function["arguments"])
            else:
                name, arguments = FINISH.name, {"message": answer["content"].strip()}
            parameters = {tool.name: tool.parameters for tool in self.tools}[name]
            action = Action(name, {parameter: str(arguments.get(parameter, "")) for parameter in parameters})
        except (ValueError, LookupError, TypeError, AttributeError):
            return Action("")
        return action if action.subject else Action("")

    def as_message(self, action: Action) -> Message:
        """Return the action as the assistant's next message."""
        if self.calls == "json":
            return {"role": "assistant", "content": json.dumps({"call": {"tool": action.tool, **action.arguments}})}
        function = {"name": action.tool, "arguments": json.dumps(action.arguments)}
        return {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": function}]}

    def add(self, answer: Message, result: str) -> None:
        """Append a usable answer, and the result or the continuation that follows it."""
        if self.calls == "json":
            self.messages.append(self.as_message(self.action_in(answer)))
            self.messages.append({"role": "user", "content": f"Result:\n{result}"})
        elif answer.get("tool_calls"):
            # The answer goes back as it came, since it may be signed. Only its first call was carried out.
            first = answer["tool_calls"][0]
            self.messages.append(answer | {"role": "assistant", "tool_calls": [first]})
            self.messages.append({"role": "tool", "tool_call_id": first.get("id", ""), "content": result})
        else:
            self.messages.append({"role": "assistant", "content": answer["content"]})
            self.messages.append({"role": "user", "content": result})


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that makes two runs of an experiment comparable. A run is named after its repr, which must not change."""

    url: str
    model: str
    calls: Calls
    temperature: float
    max_tokens: int
    seed: int


@dataclass(frozen=True)
class Completion:
    answer: Message
    action: Action
    tokens: int  # prompt and completion, as the server counts them


class Endpoint:
    """The OpenAI-compatible server of the model under study."""

    def __init__(self, url: str) -> None:
        self.url = server_root(url, "--url")
        self._client = ModelClient(f"{self.url}/v1", self.url, os.environ.get(KEY_VARIABLE))
        self._length_field = "max_tokens"

    def close(self) -> None:
        self._client.close()

    def only_model(self) -> str:
        """Return the name of the server's model, if it has exactly one."""
        try:
            names = [str(model["id"]) for model in self._client.call("/models", None, _LIMITS).get("data") or []]
        except ErrorStatus as error:
            raise _with_advice(error) from None
        except (LookupError, TypeError):
            raise Unavailable(f"{self.url} did not answer with a list of models. Name one with --model.") from None
        if len(names) != 1:
            raise BadInput(f"Say which model with --model. {self.url} has: {clip(', '.join(names), 600) or 'none'}.")
        return names[0]

    def complete(self, setup: Setup, dialogue: Dialogue, seed: int) -> Completion:
        """Ask the model for its next action."""
        options = {"model": setup.model, "temperature": setup.temperature, "seed": seed}
        options[self._length_field] = setup.max_tokens
        try:
            reply = self._client.call("/chat/completions", dialogue.request() | options, _LIMITS)
        except ErrorStatus as error:
            # OpenAI's reasoning models take only the newer name, and several local servers only the older.
            if error.status == 400 and self._length_field == "max_tokens" and "max_completion_tokens" in error.text:
                self._length_field = "max_completion_tokens"
                return self.complete(setup, dialogue, seed)
            raise _with_advice(error) from None
        try:
            answer = reply["choices"][0]["message"]
            tokens = int((reply.get("usage") or {}).get("total_tokens") or 0)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise Unavailable(f"{self.url} did not answer with a chat completion.") from None
        return Completion(answer, dialogue.action_in(answer), tokens)


def _with_advice(error: ErrorStatus) -> Unavailable:
    advice = ""
    if error.status in (401, 403):
        advice = f" Put the key in {KEY_VARIABLE}."
    elif error.status == 400 and "tool" in error.text:
        advice = " For a model without tool calls, pass --calls json."
    return Unavailable(f"{error} {clip(redact(error.text[:5000]), 300)}{advice}")


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def _partial_json(text: str) -> Any:
    # A call that the token limit cut short still shows what the model chose to do.
    return from_json(text, allow_partial="trailing-strings")


def _string_properties(tool: ModelTool) -> dict[str, Any]:
    return {name: {"type": "string"} for name in tool.parameters}


def _object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
