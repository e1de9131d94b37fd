"""Public: memory for a Pydantic AI agent.

with Toldonce() as memory:
    agent = Agent(model, capabilities=[memory])
"""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from pydantic_ai import CallToolsNode, DeferredToolRequests, ModelRequestNode, RunContext, Tool
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    NodeResult,
    ValidatedToolArgs,
    WrapToolExecuteHandler,
)
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart, ToolCallPart, UserPromptPart
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import FunctionToolset
from pydantic_graph import End

from toldonce.adapters import app_tools
from toldonce.api.tool_schemas import Tool as MemoryTool
from toldonce.api.tools import INSTRUCTIONS, agent_tools, call_tool
from toldonce.calls.caller import Caller
from toldonce.calls.end_users import checked_id
from toldonce.clients import tool_calls
from toldonce.clients.payloads import prompted
from toldonce.errors import ToldonceError
from toldonce.faults import log_fault
from toldonce.home import Home
from toldonce.hooks.pipeline import handle_call
from toldonce.memory import AsyncMemory, Place
from toldonce.model import events
from toldonce.model.events import PREFIX, HookCall, Reply

__all__ = ["Toldonce"]

_TOOLSET = "toldonce"


class Toldonce(AbstractCapability[Any]):
    """Brings the agent's tools, the briefing, delivery at the prompt and at tool calls, and checks."""

    def __init__(
        self,
        home: Place = None,
        project: Place = None,
        *,
        user: str | Callable[[RunContext[Any]], str] | None = None,
        tools: bool = True,
    ) -> None:
        """`home`, `project` and `user` are as for `Memory`, but `user` may also be a function that names a run's user.

        Without `tools`, the agent receives entries but cannot write.
        """
        self._user = user if user is None or callable(user) else checked_id(user)
        self._memory = AsyncMemory(home, None if user else project)
        self._home = Home.locate(home)
        self._folder = os.path.abspath(os.path.expanduser(project or "."))
        self._has_tools = tools

    def close(self) -> None:
        self._memory._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get_instructions(self) -> str | None:
        return INSTRUCTIONS if self._has_tools else None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return FunctionToolset(list(map(self._tool, agent_tools())), id=_TOOLSET) if self._has_tools else None

    async def process_history(self, ctx: RunContext[Any], messages: list[ModelMessage]) -> list[ModelMessage]:
        """Add the briefing and entries. They stay in the history, so later requests begin with the same bytes."""
        request = messages[-1]
        if not isinstance(request, ModelRequest):
            return messages
        prompt = _prompt_in(request) if ctx.run_step <= 1 else ""
        briefing = (await self._run_hook(ctx, [events.Started()])).text if prompt else ""
        context = (await self._run_hook(ctx, [prompted(prompt)] if prompt else [])).text
        parts = list(request.parts)
        if briefing:
            first = next(position for position, part in enumerate(parts) if isinstance(part, UserPromptPart))
            parts.insert(first, SystemPromptPart(briefing) if len(messages) == 1 else UserPromptPart(briefing))
        if context:
            parts.append(UserPromptPart(context))
        return [*messages[:-1], replace(request, parts=parts)] if briefing or context else messages

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        if tool_def.toolset_id == _TOOLSET:
            return await handler(args)
        before = tool_calls.proposed(_name_of(tool_def), call.args_as_dict())
        try:
            before += await asyncio.to_thread(app_tools.proposed, tool_def.name, args, self._folder)
        except Exception:
            log_fault(self._home, "Pydantic AI adapter")
        # No context can go with a tool call, so it waits for the request that carries the result.
        if hold := (await self._run_hook(ctx, before, carries_context=False)).hold:
            raise ToolFailed(hold)
        try:
            result = await handler(args)
        except Exception as error:
            await self._report(ctx, app_tools.finished(before, error))
            raise
        await self._report(ctx, app_tools.finished(before, None))
        return result

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: "AgentNode[Any]", result: "NodeResult[Any]"
    ) -> "NodeResult[Any]":
        """Check the finish, and go on with the run if a rule is broken. Unlike a retry, that spends no budget."""
        if not (isinstance(node, CallToolsNode) and isinstance(result, End)):
            return result
        if isinstance(result.data.output, DeferredToolRequests):
            return result
        finish = events.HandingBack(node.model_response.text or "")
        if continuation := (await self._run_hook(ctx, [finish], carries_context=False)).continuation:
            return ModelRequestNode(ModelRequest([UserPromptPart(continuation)]))
        return result

    async def _report(self, ctx: RunContext[Any], after: list[events.Event]) -> None:
        if after:
            await self._run_hook(ctx, after, carries_context=False)

    async def _run_hook(
        self, ctx: RunContext[Any], hook_events: list[events.Event], *, carries_context: bool = True
    ) -> Reply:
        call = HookCall(session=self._session(ctx), events=hook_events, carries_context=carries_context, notifies=False)

        def handle(caller: Caller) -> Reply:
            return handle_call(caller.runtime, call, project=None if caller.folder else caller.project)

        user = self._user_of(ctx)
        try:
            return await self._memory._with_caller(user, handle)
        except Exception:
            log_fault(self._home, "Pydantic AI adapter")
            return Reply()

    def _user_of(self, ctx: RunContext[Any]) -> str | None:
        """Return the run's user. A function that names none is an error, and never leads to the developer's memory."""
        return checked_id(self._user(ctx)) if callable(self._user) else self._user

    def _session(self, ctx: RunContext[Any]) -> events.Session:
        """Return the session, which runs that pass on `message_history` share."""
        name, folder = str(ctx.conversation_id or ctx.run_id), "" if self._user else self._folder
        return events.Session(client="pydantic-ai", id=name, folder=folder, tools=self._has_tools)

    def _tool(self, tool: MemoryTool) -> Tool[Any]:
        async def run(ctx: RunContext[Any], /, **arguments: Any) -> str:
            def call(caller: Caller) -> tuple[str, bool]:
                return call_tool(replace(caller, actor="agent", session=self._session(ctx).key), tool.name, arguments)

            user = self._user_of(ctx)
            try:
                text, failed = await self._memory._with_caller(user, call)
            except ToldonceError as error:  # the user's store cannot be opened
                text, failed = str(error), True
            if failed:
                # Not a retry, which ends the whole run once its budget is spent.
                raise ToolFailed(text)
            return text

        return Tool.from_schema(run, tool.name, tool.description, tool.schema, takes_ctx=True)


def _prompt_in(request: ModelRequest) -> str:
    contents = [part.content for part in request.parts if isinstance(part, UserPromptPart)]
    pieces = [piece for content in contents for piece in ([content] if isinstance(content, str) else content)]
    typed = [piece for piece in pieces if isinstance(piece, str) and not piece.startswith(PREFIX)]
    return "\n".join(typed)


def _name_of(tool: ToolDefinition) -> str:
    """Return the tool's name. An MCP tool, known by its metadata, has its toolset's id for the server's name."""
    if not {"meta", "annotations"} <= set(tool.metadata or ()):
        return tool.name
    server = tool.toolset_id or "server"
    return tool_calls.mcp_name(server, tool.name.removeprefix(f"{server}_"))
