"""A model server whose answers a test scripts, in the three API formats."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


@dataclass
class Call:
    name: str
    arguments: dict


class Scripted:
    """`say(body)` gives a text or a `Call`. Set `handle(http, received)` to write the response by hand instead."""

    def __init__(self):
        self.received = []
        self.say = lambda body: f"Answer number {len(self.received)}."
        self.handle = self._answer
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.scripted = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def last(self):
        return self.received[-1]

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, http, received):
        if received.path.startswith("/v1/models"):
            return http.whole({"object": "list", "data": [{"id": "scripted", "object": "model"}]})
        formats = {"completions": _chat, "responses": _responses, "messages": _messages}
        whole, events = formats[received.path.partition("?")[0].split("/")[-1]](
            self.say(received.body), len(self.received)
        )
        if not received.body.get("stream"):
            return http.whole(whole)
        http.open_stream()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            http.chunk(f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode())
        return http.chunk(b"")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        received = Received(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, raw)
        self.server.scripted.received.append(received)
        self.server.scripted.handle(self, received)

    do_GET = do_POST = do_DELETE = serve

    def whole(self, body, status=200, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._begin(status, [("content-type", "application/json"), ("content-length", len(data)), *headers])
        self.wfile.write(data)

    def open_stream(self):
        self._begin(200, [("content-type", "text/event-stream"), ("transfer-encoding", "chunked")])

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *_):
        pass

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(reply, number):
    head = {"id": f"chat-{number}", "created": 1, "model": "scripted"}
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
        deltas = [{"tool_calls": [call | {"index": 0, "function": {"name": reply.name, "arguments": ""}}]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": x}}]} for x in _halves(function["arguments"])]
    else:
        message, finish, deltas = {"content": reply}, "stop", [{"content": half} for half in _halves(reply)]
    choices = [{"delta": delta} for delta in [{"role": "assistant"}, *deltas]] + [
        {"delta": {}, "finish_reason": finish}
    ]
    events = [head | {"object": "chat.completion.chunk", "choices": [delta | {"index": 0}]} for delta in choices]
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
    usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def _responses(reply, number):
    if isinstance(reply, Call):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": reply.name}
        item, deltas = item | {"arguments": json.dumps(reply.arguments)}, []
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        deltas = [{"type": "response.output_text.delta", "delta": half} for half in _halves(reply)]
    whole = {"id": f"resp_{number}", "object": "response", "output": [item | {"id": f"item_{number}"}]}
    created = {"type": "response.created", "response": whole | {"output": []}}
    return whole, [created, *deltas, {"type": "response.completed", "response": whole}]


def _messages(reply, number):
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.name, "input": reply.arguments}
        start, stop = block | {"input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(reply.arguments))]
    else:
        block, start, stop = {"type": "text", "text": reply}, {"type": "text", "text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": half} for half in _halves(reply)]
    usage = {"input_tokens": 90, "output_tokens": 10}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "usage": usage}
    return head | {"content": [block], "stop_reason": stop}, [
        {"type": "message_start", "message": head | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
