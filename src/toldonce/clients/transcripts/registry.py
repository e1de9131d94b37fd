"""The transcript formats that we read."""

from collections.abc import Sequence
from pathlib import Path

from toldonce.clients.transcripts.claude_code import ClaudeCode
from toldonce.clients.transcripts.codex import Codex
from toldonce.clients.transcripts.gemini_cli import GeminiCli
from toldonce.clients.transcripts.opencode import OpenCode
from toldonce.clients.transcripts.reader import Reader

# Claude Code comes last, because its records are the least telling.
READERS: tuple[type[Reader], ...] = (OpenCode, GeminiCli, Codex, ClaudeCode)
_HEAD_CHARACTERS = 64 * 1024


def find_transcripts() -> list[Path]:
    return [path for reader in READERS for path in reader.find()]


def reader_for(path: Path, folders: Sequence[str] = ()) -> Reader | None:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD_CHARACTERS)
    return next((reader(path, folders) for reader in READERS if reader.recognises(head)), None)
