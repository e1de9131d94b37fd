"""The official SDKs through the proxy, with a real model behind a real server. It fails unless every check holds.

    python -m bench.real_model URL

The server must offer chat completions, responses and messages, with tools. With llama.cpp:

    llama-server -m smol.gguf -t 1 -c 4096 -np 1 --port 8080 --jinja --chat-template-file bench/chatml_tools.jinja

The published run used HuggingFaceTB/SmolLM2-135M-Instruct at Q8_0 and llama.cpp b9222. That model's own template has
no tools, so this one adds them. The experiments ran on the same server, without the template.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anthropic
import openai

from bench.proxy import proxy_before
from bench.stage import Stage

# The model can know this word from memory alone.
FACT, QUESTION, WORD = "The staging server is called Marigold.", "What is the staging server called?", "Marigold"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "enum": ["Oslo"]}}, "required": ["city"]}
TOOL = {"name": "weather", "description": "The weather in a city."}
WEATHER = [{"role": "user", "content": "Use the weather tool for Oslo."}]
Json = dict[str, Any]


class Sdks:
    """Each method streams or not, and returns the answer's text, or the arguments of its tool call as JSON."""

    def __init__(self, url: str) -> None:
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
        self.anthropic = anthropic.Anthropic(base_url=url, api_key="none")
        self.common: Json = {"model": self.openai.models.list().data[0].id, "extra_body": {"temperature": 0}}

    def chat(self, messages: list[Json], streams: bool, with_tool: bool) -> str:
        options = self.common | {"messages": messages, "max_tokens": 60}
        if with_tool:
            options |= {"tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]}
            options |= {"tool_choice": "required"}
        if streams:
            with self.openai.chat.completions.stream(**options) as stream:
                answer = stream.until_done().current_completion_snapshot.choices[0].message
        else:
            answer = self.openai.chat.completions.create(**options).choices[0].message
        return answer.tool_calls[0].function.arguments if answer.tool_calls else answer.content

    def responses(self, messages: list[Json], streams: bool, with_tool: bool) -> str:
        options = self.common | {"input": messages, "max_output_tokens": 60}
        if with_tool:
            options |= {"tools": [TOOL | {"type": "function", "parameters": SCHEMA}], "tool_choice": "required"}
        answer = self.openai.responses.create(stream=streams, **options)
        answer = list(answer)[-1].response if streams else answer
        return next((item.arguments for item in answer.output if item.type == "function_call"), answer.output_text)

    def messages(self, messages: list[Json], streams: bool, with_tool: bool) -> str:
        options = self.common | {"messages": messages, "max_tokens": 60}
        if with_tool:
            options |= {"tools": [TOOL | {"input_schema": SCHEMA}], "tool_choice": {"type": "any"}}
        if streams:
            with self.anthropic.messages.stream(**options) as stream:
                blocks = stream.get_final_message().content
        else:
            blocks = self.anthropic.messages.create(**options).content
        calls = [json.dumps(block.input) for block in blocks if block.type == "tool_use"]
        return calls[0] if calls else blocks[0].text


def check(what: str, found: Any, holds: Callable[[Any], bool]) -> bool:
    print(f"{'ok' if holds(found) else 'FAILED':<7}{what}: {str(found)[:90]!r}", flush=True)
    return holds(found)


def cache_holds(sdks: Sdks) -> bool:
    """Check, by the server's own count, that the second request began with the tokens of the first."""
    history: list[Any] = [{"role": "user", "content": QUESTION}]
    first = sdks.openai.chat.completions.create(messages=history, max_tokens=12, **sdks.common)
    history += [first.choices[0].message, {"role": "user", "content": "Thanks."}]
    second = sdks.openai.chat.completions.create(messages=history, max_tokens=1, **sdks.common)
    sent, cached = first.usage.prompt_tokens, second.usage.prompt_tokens_details.cached_tokens
    return check(f"tokens from the cache, after a prompt of {sent}", cached, lambda count: count >= sent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    url, asking = parser.parse_args().url, [{"role": "user", "content": QUESTION}]
    with TemporaryDirectory() as folder:
        stage = Stage(Path(folder))
        stage.toldonce("remember", "observation", FACT, "--when", "name the staging server")
        stage.toldonce("remember", "rule", "Answer briefly.", "--pinned")
        passed = [check("without the proxy", Sdks(url).chat(asking, False, False), lambda text: WORD not in text)]
        with proxy_before(stage, url) as proxy:
            sdks = Sdks(proxy)
            for ask in (sdks.chat, sdks.responses, sdks.messages):
                for streams in (False, True):
                    what = f"{ask.__name__}{', streamed' if streams else ''}"
                    passed.append(check(what, ask(asking, streams, False), lambda text: WORD in text))
                    called = "".join(ask(WEATHER, streams, True).split())
                    passed.append(check(f"{what}, tool", called, '{"city":"Oslo"}'.__eq__))
            passed.append(cache_holds(sdks))
        turns = [turn["text"] for turn in json.loads(stage.toldonce("list", "--kind", "turn", "--json"))["entries"]]
        passed.append(check("times that the question was recorded", turns.count(QUESTION), lambda count: count == 1))
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
