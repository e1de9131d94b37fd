"""Starting the shell that a client on Windows would choose for a hook."""

import os
import shutil
from pathlib import Path

from toldonce.clients.description import Shell


def in_windows_shell(line: str, shell: Shell) -> str | list[str]:
    if shell == "cmd":
        return f'cmd /d /s /c "{line}"'  # as text: cmd does not know the escapes that a list would get
    if shell == "posix" and (bash := _git_bash()):
        return [bash, "-c", line]
    return [shutil.which("pwsh") or "powershell", "-NoProfile", "-NonInteractive", "-Command", line]


def _git_bash() -> str | None:
    """Look beside git, since a `bash` on the PATH is most often that of WSL."""
    git = shutil.which("git")
    beside = [str(folder / "bin/bash.exe") for folder in list(Path(git).parents)[1:3]] if git else []
    return next(filter(os.path.isfile, [os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", ""), *beside]), None)
