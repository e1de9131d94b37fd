"""What the drivers share: a folder that lasts for one call, a process that never outlives it, and naming a failure."""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

import psutil

from toldonce.clients.transcripts.reader import json_or_none
from toldonce.model.plain_model import Cause, Destination, ModelFailure
from toldonce.store.redact import redact
from toldonce.text.display import clip, encodable

SYSTEM_PROMPT = "Do the job in the user's message. You have no tools. Answer with one JSON object and nothing else."

CALL_SECONDS = 600
_POLL_SECONDS = 0.25
_EXIT_SECONDS = 0.7  # for a client to report a failure that it has logged
_SIGNS: dict[Cause, str] = {
    "rate limit": r"\b429\b|rate.?limit|usage limit|hit your .{0,20}limit|quota|too many requests|credit balance",
    "logout": r"\b401\b|not logged in|/login|sign in again|unauthori[sz]ed|authenticat|auth method|api.?key",
    "refusal": r"refusal|content.?(?:filter|policy)|usage polic|safety|flagged",
}


class Finished(NamedTuple):
    code: int | None  # None if it was stopped while it retried
    output: str
    errors: str

    def events(self) -> list[dict[str, Any]]:
        """Return the JSON object on each line of the output that has one."""
        return [event for line in self.output.split("\n") if isinstance(event := json_or_none(line), dict)]


class Driver(ABC):
    title: ClassVar[str]
    program: ClassVar[str]
    login: ClassVar[str]  # the command that logs the user in

    def __init__(self, folder: Path, model: str | None, seconds: float | None) -> None:
        """`folder` is made for each call and then deleted, with all that the client wrote there."""
        self.folder = folder
        self.model = model
        self.seconds = seconds or CALL_SECONDS

    @abstractmethod
    def destination(self) -> Destination:
        """Say where a prompt would go, from the client's settings."""

    @abstractmethod
    def call(self, prompt: str) -> str:
        """Run the client, and return the model's text."""

    def answer(self, prompt: str) -> str:
        shutil.rmtree(self.folder, ignore_errors=True)  # what a killed run left
        (self.folder / "work").mkdir(mode=0o700, parents=True)
        try:
            return self.call(prompt)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def executable(self) -> str:
        if not (found := shutil.which(self.program)):
            raise ModelFailure("missing client", f"{self.title} is not installed: `{self.program}` is not on the PATH.")
        return os.path.abspath(found)

    def file(self, name: str, text: str) -> str:
        """Write a file for this call, and return its path."""
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return str(path)

    def borrow(self, files: Iterable[Path], name: str) -> None:
        """Link the files of a login into a folder of ours. A client that renews the login writes through the links."""
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        for file in filter(Path.is_file, files):
            # Windows grants few users symbolic links.
            (os.link if os.name == "nt" else os.symlink)(file, self.folder / name / file.name)

    def run(
        self,
        arguments: list[str],
        variables: Mapping[str, str],
        prompt: str = "",
        retries_after: str | None = None,
    ) -> Finished:
        """Run the client to its end, or until it goes on after a failure that `retries_after` marks in its log."""
        work, deadline = str(self.folder / "work"), time.monotonic() + self.seconds
        # Clients write a failed request, with its prompt, to the temporary folder.
        environment = {**os.environ, **dict.fromkeys(("PWD", "TMPDIR", "TEMP", "TMP"), work), **variables}
        with tempfile.TemporaryFile(dir=self.folder) as given:
            given.write(encodable(prompt).encode())
            given.seek(0)
            try:
                process = subprocess.Popen(
                    [self.executable(), *arguments],
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=work,
                    env=environment,
                    start_new_session=True,  # with no terminal, it cannot ask anything
                )
            except OSError as error:
                raise ModelFailure("missing client", f"{self.title} cannot be started: {error.strerror}.") from None
        with process:
            try:
                failed_at = math.inf
                while (now := time.monotonic()) < deadline:
                    try:
                        output, errors = process.communicate(timeout=_POLL_SECONDS)
                    except subprocess.TimeoutExpired as running:
                        if now > failed_at + _EXIT_SECONDS:
                            return Finished(None, _text(running.output), _text(running.stderr))
                        if retries_after and retries_after in _text(running.stderr):
                            failed_at = min(failed_at, now)
                    else:
                        return Finished(process.wait(), _text(output), _text(errors))
            finally:
                _kill(process.pid)
        raise ModelFailure("timeout", f"{self.title} gave no answer within {self.seconds:g} seconds.")

    def failure(self, said: object, cause: Cause | None = None) -> ModelFailure:
        """Return the error for what the client said, which tells the cause unless that is known."""
        text = " ".join(redact(str(said or "")[-4000:]).split())
        cause = cause or cause_in(text) or "error"
        opening = {
            "logout": f"{self.title} is not logged in. Run `{self.login}`.",
            "rate limit": f"{self.title} has reached its rate limit.",
            "refusal": f"The model of {self.title} refused to answer.",
        }.get(cause, f"{self.title} failed.")
        return ModelFailure(cause, f"{opening} It says: {clip(text, 300)}" if text else opening)


def cause_in(text: str) -> Cause | None:
    return next((cause for cause, signs in _SIGNS.items() if re.search(signs, text, re.IGNORECASE)), None)


def server_at(url: object) -> str | None:
    """Name a server that stands in for the vendor's, without any password in its address."""
    with suppress(ValueError):
        return f"the server at {urlsplit(str(url)).hostname}" if url else None
    return "a server of your own"


def _text(output: bytes | None) -> str:
    return (output or b"").decode(errors="replace")


def _kill(pid: int) -> None:
    """End the process and all that it started: several clients are a launcher with the real program below."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        return
    with suppress(psutil.Error):
        for process in (*psutil.Process(pid).children(recursive=True), psutil.Process(pid)):
            process.kill()
