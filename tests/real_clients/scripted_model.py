"""A model server on loopback that follows a script, speaks four vendors' protocols and keeps what it was sent."""

import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = "The user is working on the shop."


@dataclass
class Call:
    """A step that calls a tool by the client's own name for it. A step that is a string ends the turn."""

    name: str
    arguments: dict | str  # text for a tool of Codex that takes no JSON
    namespace: str | None = None
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:20]}")


@dataclass
class Status:
    """A step that answers with an HTTP error."""

    code: int
    message: str


REFUSE = object()  # a step that ends the reply as a vendor's filter does


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def script(self, *steps, full_at=(0, 0)):
        """`full_at` is the number of a reply, from 1, and the size of the context that it reports, in tokens."""
        self.steps, self.full_at, self.requests, self.side_requests = list(steps), full_at, [], []

    def answer(self, body):
        """A request that offers no tools is for a title or a summary, and takes no step. Returns a step and tokens."""
        if not body.get("tools"):
            self.side_requests.append(text_of(body))
            return SUMMARY, 100
        self.requests.append(text_of(body))
        number, tokens = self.full_at
        return self.steps.pop(0) if self.steps else "Done.", tokens if len(self.requests) == number else 100

    def close(self):
        self.shutdown()
        self.server_close()


def text_of(value):
    """Every string in a request, apart from the tools' descriptions."""
    if isinstance(value, dict):
        return "\n".join(text_of(item) for key, item in value.items() if key != "tools")
    if isinstance(value, list):
        return "\n".join(map(text_of, value))
    return value if isinstance(value, str) else ""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        endpoint = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        if endpoint not in _PROTOCOLS:
            return self.send_error(404)
        self.server.authorization = self.headers.get("authorization")
        step, tokens = self.server.answer(body)
        if isinstance(step, Status):
            error = {"error": {"code": step.code, "message": step.message, "type": "error"}}
            return self._send("application/json", json.dumps(error), step.code)
        chunks = _refusal(endpoint) if step is REFUSE else _PROTOCOLS[endpoint](step, tokens)
        if endpoint == "generateContent":
            return self._send("application/json", json.dumps(chunks[0]))
        named = [(f"event: {chunk['type']}\n" if "type" in chunk else "", json.dumps(chunk)) for chunk in chunks]
        ending = "data: [DONE]\n\n" if endpoint == "completions" else ""
        return self._send("text/event-stream", "".join(f"{name}data: {data}\n\n" for name, data in named) + ending)

    def do_GET(self):
        self.send_error(426)  # Codex first asks for a WebSocket

    def _send(self, kind, text, status=200):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _messages(step, tokens):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": step.id, "name": step.name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    usage = {"input_tokens": tokens, "output_tokens": 10}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "scripted"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(step, tokens):
    if isinstance(step, Call) and isinstance(step.arguments, str):
        item = {"type": "custom_tool_call", "call_id": step.id, "name": step.name, "input": step.arguments}
    elif isinstance(step, Call):
        item = {"type": "function_call", "call_id": step.id, "name": step.name, "arguments": json.dumps(step.arguments)}
        item |= {"namespace": step.namespace} if step.namespace else {}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _contents(step, tokens):
    part = {"functionCall": {"name": step.name, "args": step.arguments}} if isinstance(step, Call) else {"text": step}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": tokens, "totalTokenCount": tokens + 10}}]


def _completions(step, tokens):
    if isinstance(step, Call):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": step.id, "type": "function", "function": function}]}
    else:
        delta = {"content": step}
    stop = "tool_calls" if isinstance(step, Call) else "stop"
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    return [
        {"id": "chat", "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"id": "chat", "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
    ]


def _refusal(endpoint):
    if endpoint == "responses":
        error = {"code": "invalid_prompt", "message": "Your prompt was flagged as violating our usage policy."}
        return [{"type": "response.failed", "response": {"id": "resp_1", "error": error}}]
    text = json.dumps(_PROTOCOLS[endpoint]("", 100))
    for usual, refused in (("end_turn", "refusal"), ("STOP", "SAFETY"), ("stop", "content_filter")):
        text = text.replace(f'"{usual}"', f'"{refused}"')
    return json.loads(text)


_PROTOCOLS = {
    "messages": _messages,
    "responses": _responses,
    "streamGenerateContent": _contents,
    "generateContent": _contents,
    "completions": _completions,
}
