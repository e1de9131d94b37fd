"""The proxy on a thread of the test's process, and what its tests store beforehand."""

import socket
import threading

import httpx2

from tests.support import UV_RULE
from toldonce.proxy.memory_worker import MemoryWorker
from toldonce.proxy.owner import Owner
from toldonce.proxy.serve import ProxyServer

PINNED = {"kind": "rule", "name": "british-spelling", "text": "Write British English.", "pinned": True}
COMMITS = {
    "kind": "rule",
    "name": "short-subjects",
    "text": "Keep commit subjects under fifty characters.",
    "when": ["write a commit message"],
}
ABOUT_UV = "Add a dependency: install the Python package httpx"
ABOUT_COMMITS = "Write a commit message with a subject for this"


def teach(memory):
    for entry in (PINNED, UV_RULE, COMMITS):
        memory.remember(**entry)


def user(text):
    return {"role": "user", "content": text}


class Running:
    def __init__(self, runtime, project, candidates, app_origins=()):
        self._arguments = (runtime, str(project), candidates, app_origins)
        self._start()

    def chat(self, messages, **headers):
        """Returns the history with the answer."""
        response = self.http.post("/v1/chat/completions", json={"model": "m", "messages": messages}, headers=headers)
        assert response.status_code == 200, response.text
        return [*messages, response.json()["choices"][0]["message"]]

    def restart(self):
        """Afterwards, every message is recorded."""
        self.stop()
        self._start()

    def stop(self):
        self.http.close()
        self._server.should_exit = True
        self._thread.join()
        self._worker.close()

    def _start(self):
        runtime, project, candidates, app_origins = self._arguments
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._worker = MemoryWorker(runtime, project)
        self._worker.start()
        self._server = ProxyServer(candidates, self._worker, Owner(runtime.home), app_origins)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        self.http = httpx2.Client(base_url=self.url, timeout=30)
