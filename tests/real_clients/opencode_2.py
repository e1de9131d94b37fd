"""OpenCode 2, which is another package with the same command and config folder."""

import json
import os
import pty
import signal
import subprocess
import threading
import time
from contextlib import suppress

from tests.real_clients.harness import OpenCode, RealClient
from tests.real_clients.scripted_model import SUMMARY, Call, text_of


class OpenCode2(OpenCode):
    package = "@opencode/cli@2.2.5"

    staying_open = RealClient.staying_open

    def __init__(self, project):
        super().__init__(project)
        usual = self.model.answer

        def answer(body):
            """Its request for a summary offers tools, and the answer must follow a template."""
            if "<template>" not in text_of(body["messages"][-1]):
                return usual(body)
            self.model.side_requests.append(text_of(body))
            return f"## Objective\n- {SUMMARY}\n\n## Next Move\n1. Go on.", 100

        self.model.answer = answer

    def arguments(self, resume):
        # Without `--standalone` it leaves a service running.
        return ["run", "--standalone", *(["--continue"] if resume else [])]

    def environment(self):
        return super().environment() | {"OPENCODE_DISABLE_AUTOUPDATE": "1"}

    def type(self, prompt, *steps, until):
        """Open the interactive client with a prompt, and close it once its screen has shown a text."""
        self.model.script(*steps)
        ours, theirs = pty.openpty()
        screen = bytearray()

        def watch():
            with suppress(OSError):
                while chunk := os.read(ours, 65536):
                    screen.extend(chunk)

        command = [self.program, "--standalone", "--prompt", prompt]
        variables = os.environ | self.environment() | {"PWD": str(self.project), "TERM": "xterm-256color"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(command, cwd=self.project, env=variables, start_new_session=True, **streams) as client:
            os.close(theirs)
            threading.Thread(target=watch, daemon=True).start()
            try:
                deadline = time.monotonic() + 200
                while not until(bytes(screen)):
                    assert client.poll() is None and time.monotonic() < deadline, bytes(screen[-3000:])
                    time.sleep(0.2)
            finally:
                os.killpg(client.pid, signal.SIGKILL)
        os.close(ours)
        return self.model.requests

    def shell(self, command):
        return Call("shell", {"command": command})

    def read(self, path):
        return Call("read", {"path": path})

    def tool(self, operation, /, **arguments):
        return _from_a_script("toldonce", operation, arguments)

    def edit(self, path, old, new):
        return Call("edit", {"path": path, "oldString": old, "newString": new})

    def create(self, path, text):
        return Call("write", {"path": path, "content": text})

    def add_server(self, name, command):
        super().add_server(name, command)
        return lambda tool: _from_a_script(name, tool, {})


def _from_a_script(server, tool, arguments):
    return Call("execute", {"code": f"return await tools[{json.dumps(server)}].{tool}({json.dumps(arguments)})"})
