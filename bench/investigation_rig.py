"""Claude Code's side of an investigation: an installed toldonce, set up in a scratch HOME, and the state of git."""

import asyncio
import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

Record = dict[str, Any]

_DAYS_AGO = 30  # of the first session, so that no commit is older than the session that made it
_SITECUSTOMIZE = """import datetime, os
class Shifted(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return super().now(tz) + datetime.timedelta(days=int(os.environ["SHIFTED_DAYS"]))
class Day(datetime.date):
    @classmethod
    def today(cls):
        return Shifted.now().date()
datetime.datetime, datetime.date = Shifted, Day
"""


class Reply(NamedTuple):
    text: str = ""  # all that reaches the model
    refuses: bool = False


class Rig:
    """`folder` holds the repository as `repo`, and the scratch HOME as `home`."""

    def __init__(self, folder: Path, programs: str, models: str) -> None:
        self.folder, self.repo, self.home, self.programs = folder, folder / "repo", folder / "home", programs
        path = os.pathsep.join([programs, os.defpath])
        self.environment = {"HOME": str(self.home), "PATH": path, "HF_HUB_CACHE": models, "TOLDONCE_PORT": "0"}
        self.set_day(0)

    def set_day(self, day: int) -> None:
        """Set the clock of the processes that start from now on."""
        self.environment |= {"PYTHONPATH": str(self.home / ".clock"), "SHIFTED_DAYS": str(day - _DAYS_AGO)}

    def set_up(self) -> None:
        (self.home / ".claude").mkdir(parents=True)
        (self.home / ".clock").mkdir()
        (self.home / ".clock/sitecustomize.py").write_text(_SITECUSTOMIZE)
        (self.home / ".gitconfig").write_text("[user]\nname = dev\nemail = dev@example.invalid\n[gc]\nauto = 0\n")
        self.toldonce("setup", "--no-schedule")

    def toldonce(self, *arguments: str) -> str:
        return self._run([f"{self.programs}/toldonce", *arguments])

    def typed(self, *arguments: str) -> str:
        """Return all that the person's command prints, also if it fails."""
        command = [f"{self.programs}/toldonce", *arguments]
        done = subprocess.run(command, input="", capture_output=True, text=True, cwd=self.repo, env=self.environment)
        return done.stdout + done.stderr + (f"Exit code {done.returncode}" if done.returncode else "")

    def hook(self, session: str, event: str, fields: Record) -> Reply:
        """Run the hooks that `setup` has registered for the event."""
        payload = {"session_id": session, "cwd": str(self.repo), "hook_event_name": event} | fields
        said, refuses = [], False
        if event == "Stop":
            self._date_new_files()
        for group in json.loads((self.home / ".claude/settings.json").read_text())["hooks"].get(event, []):
            if not re.fullmatch(group.get("matcher") or ".*", fields.get("tool_name", "")):
                continue
            for hook in group["hooks"]:
                printed = self._run(["sh", "-c", hook["command"]], json.dumps(payload))
                reply = json.loads(printed) if printed.startswith("{") else {"reason": printed}
                own = reply.get("hookSpecificOutput", {})
                said += [own.get("permissionDecisionReason"), own.get("additionalContext"), reply.get("reason")]
                refuses |= own.get("permissionDecision") == "deny" or reply.get("decision") == "block"
        return Reply("\n".join(filter(None, said)), refuses)

    def tools(self, session: str) -> str:
        async def listing(client: Any) -> str:
            tools = (await client.list_tools()).tools
            lines = [f"{tool.name}: {tool.description}\n  {json.dumps(tool.input_schema)}" for tool in tools]
            return "\n".join([client.instructions, "", *lines])

        return asyncio.run(self._connected(session, listing))

    def call(self, session: str, tool: str, arguments: Record) -> Reply:
        result = asyncio.run(self._connected(session, lambda client: client.call_tool(tool, arguments)))
        said = [part.text for part in result.content]
        if not result.is_error:
            response = [{"type": "text", "text": text} for text in said]
            use = {"tool_name": f"mcp__toldonce__{tool}", "tool_input": arguments, "tool_response": response}
            said.append(self.hook(session, "PostToolUse", use).text)
        return Reply("\n".join(filter(None, said)), result.is_error)

    def git_state(self) -> Record:
        """Return the branch, and the ids of the commit, the staged files and the working tree, which git then holds."""
        self._git("add", "-A", own_index=True)
        return {
            "branch": self._git("branch", "--show-current"),
            "commit": self._git("rev-parse", "HEAD"),
            "staged": "HEAD" if self._git("ls-files", "--unmerged") else self._git("write-tree"),
            "files": self._git("write-tree", own_index=True),
        }

    def restore(self, state: Record) -> None:
        """Put back what `git_state` returned. Only the files that differ are written."""
        self._git("read-tree", "--reset", "-u", state["files"], own_index=True)
        if state["branch"]:
            self._git("symbolic-ref", "HEAD", f"refs/heads/{state['branch']}")
        self._git("update-ref", *([] if state["branch"] else ["--no-deref"]), "HEAD", state["commit"])
        self._git("read-tree", state["staged"])
        self._git("status", "--short")  # refreshes the index

    def track_files(self) -> None:
        """Start the index that follows the working tree. It must know the files that are both tracked and ignored."""
        self._git("read-tree", "HEAD", own_index=True)

    def _date_new_files(self) -> None:
        """Give what was written in this turn the time of the shifted clock."""
        now = time.time() + int(self.environment["SHIFTED_DAYS"]) * 86_400
        for name in self._git("ls-files", "-z", "--modified", "--others", "--exclude-standard").split("\0"):
            if (path := self.repo / name).is_file() and path.stat().st_mtime > now:
                os.utime(path, (now, now))
        self._git("add", "-A", own_index=True)  # or `restore` would write them anew

    async def _connected(self, session: str, use: Any) -> Any:
        from mcp import Client, StdioServerParameters  # a second to import, and most steps do without it

        server = json.loads((self.home / ".claude.json").read_text())["mcpServers"]["toldonce"]
        environment = self.environment | {"CLAUDE_CODE_SESSION_ID": session}
        started = StdioServerParameters(command=server["command"], args=server["args"], env=environment, cwd=self.repo)
        async with Client(started) as client:
            return await use(client)

    def _git(self, *arguments: str, own_index: bool = False) -> str:
        index = {"GIT_INDEX_FILE": str(self.folder / "files.index")} if own_index else {}
        return self._run(["git", *arguments], more=index)

    def _run(self, command: list[str], stdin: str = "", more: dict[str, str] | None = None) -> str:
        environment = self.environment | (more or {})
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=self.repo, env=environment)
        if done.returncode:
            raise SystemExit(f"`{' '.join(command)}` failed: {done.stdout}{done.stderr}")
        return done.stdout.strip()
