"""Agents' sessions, as the payloads that their clients send to `toldonce-hook`."""

import json


class ClaudeCode:
    """Each method returns the hook's reply, as printed."""

    def __init__(self, user, session, **fields):
        self.user = user
        self.fields = {"session_id": session, "cwd": str(user.folder)} | fields

    def payload(self, event, **fields):
        return json.dumps(self.fields | {"hook_event_name": event} | fields)

    def send(self, event, **fields):
        return self.user.run("toldonce-hook", "claude-code", stdin=self.payload(event, **fields)).stdout

    def start(self, source="startup"):
        return self.send("SessionStart", source=source)

    def prompt(self, text):
        return self.send("UserPromptSubmit", prompt=text)

    def is_held(self, command):
        return '"deny"' in self.send("PreToolUse", tool_name="Bash", tool_input={"command": command})

    def ran(self, command, error=None):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        if error:
            return self.send("PostToolUseFailure", **call, error=f"Exit code 1\n{error}")
        return self.send("PostToolUse", **call, tool_response={"stdout": "", "stderr": ""})

    def edit(self, path):
        given = {"file_path": str(self.user.folder / path), "old_string": "before", "new_string": "after"}
        return self.send("PostToolUse", tool_name="Edit", tool_input=given, tool_response={})

    def stop(self, message):
        return self.send("Stop", last_assistant_message=message, stop_hook_active=False)

    def end(self):
        return self.send("SessionEnd", reason="other")

    def keep_transcript(self, *texts):
        """Write a transcript whose texts are the user's and the agent's by turns, and name it in later payloads."""
        lines = []
        for place, text in enumerate(texts):
            role = "assistant" if place % 2 else "user"
            record = {"type": role, "uuid": f"turn-{place}", "sessionId": self.fields["session_id"]}
            record |= {"cwd": self.fields["cwd"], "timestamp": f"2026-03-01T10:00:{place:02}Z"}
            lines.append(json.dumps(record | {"message": {"role": role, "content": [{"type": "text", "text": text}]}}))
        path = self.user.write(f"transcripts/{self.fields['session_id']}.jsonl", "\n".join(lines) + "\n")
        self.fields["transcript_path"] = str(path)
        return path


class Cursor:
    """Cursor hears nothing at a prompt, so what a prompt finds is deferred until after the next tool."""

    def __init__(self, user, session):
        self.user = user
        self.fields = {"conversation_id": session, "workspace_roots": [str(user.folder)]}

    def send(self, event, **fields):
        payload = json.dumps(self.fields | {"hook_event_name": event} | fields)
        return self.user.run("toldonce-hook", "cursor", stdin=payload).stdout

    def prompt(self, text):
        return self.send("beforeSubmitPrompt", prompt=text)

    def use_a_tool(self):
        return self.send("postToolUse", tool_name="WebSearch", tool_input={})
