"""Reading a repository through git's plumbing, which no user setting alters. No text of an entry reaches git."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO, NamedTuple, cast

from toldonce.errors import Unavailable

FILE_BYTES = 400_000
_TIMEOUT_SECONDS = 300
_RENAME_CANDIDATES = 3000


class Commit(NamedTuple):
    hash: str
    committed: int
    authored: int  # unlike the hash, it survives a rebase
    parents: list[str]
    subject: str


class Branch(NamedTuple):
    tip: str
    committed: int


class FileChange(NamedTuple):
    """A file before and after a commit. A side that does not exist has neither path nor blob."""

    old_path: str
    old_blob: str
    new_path: str
    new_blob: str


class Repository:
    def __init__(self, root: str) -> None:
        self.root = root
        self._reader: subprocess.Popen[bytes] | None = None

    @cached_property
    def branches(self) -> dict[str, Branch]:
        listed = self._run("for-each-ref", "--format=%(objectname) %(committerdate:unix) %(refname)", "refs/heads")
        rows = (line.split(" ", 2) for line in listed.splitlines())
        return {name.removeprefix("refs/heads/"): Branch(tip, int(time)) for tip, time, name in rows}

    @cached_property
    def main_tip(self) -> str | None:
        remote = self._run("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD").strip()
        names = (remote, "main", "master", "trunk", "develop")
        return next((self.branches[name].tip for name in names if name in self.branches), None)

    def unmerged_into(self, tip: str) -> set[str]:
        """Return the names of the branches that are not merged into that commit."""
        return set(
            self._run("for-each-ref", "--format=%(refname:lstrip=2)", f"--no-merged={tip}", "refs/heads").split()
        )

    def commits(self, tip: str, most: int) -> list[Commit]:
        """Return the commits up to the tip, newest first."""
        listed = self._run(
            "rev-list", f"--max-count={most}", "--format=%x00%H%x00%ct%x00%at%x00%P%x00%s%x00", tip, "--"
        )
        fields = listed.split("\0")
        rows = (fields[start : start + 5] for start in range(1, len(fields) - 1, 6))
        return [
            Commit(name, int(committed or 0), int(authored or 0), parents.split(), subject)
            for name, committed, authored, parents, subject in rows
        ]

    def file_changes(self, commits: Sequence[str]) -> dict[str, list[FileChange]]:
        """Return the files that each commit changed. A merge has none of its own."""
        options = ("--stdin", "-r", "-z", "--raw", "--no-abbrev", "-M", f"-l{_RENAME_CANDIDATES}")
        fields = iter(
            self._run("diff-tree", *options, given="".join(f"{commit}\n" for commit in commits)).split("\0")[:-1]
        )
        changes: dict[str, list[FileChange]] = {commit: [] for commit in commits}
        for field in fields:
            if not field.startswith(":"):
                current = changes[field]
                continue
            *_, old_blob, new_blob, status = field.split()
            path = next(fields)
            old = ("", "") if status == "A" else (path, old_blob)
            new = ("", "") if status == "D" else (next(fields) if status.startswith("R") else path, new_blob)
            current.append(FileChange(*old, *new))
        return changes

    def files(self, tip: str) -> dict[str, str]:
        """Return the blob at each path."""
        rows = (row.partition("\t") for row in self._run("ls-tree", "-r", "-z", "--full-tree", tip).split("\0")[:-1])
        return {path: about.rpartition(" ")[2] for about, _, path in rows}

    def text(self, blob: str) -> str | None:
        """Return a blob's text, or None if it is binary, too large or missing."""
        self._reader = self._reader or subprocess.Popen(
            self._command("cat-file", "--batch"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_environment(),
            bufsize=1 << 16,
        )
        requests, replies = cast(tuple[IO[bytes], IO[bytes]], (self._reader.stdin, self._reader.stdout))
        requests.write(f"{blob}\n".encode())
        requests.flush()
        header = replies.readline().split()
        if len(header) == 3 and int(header[2]) <= FILE_BYTES:
            content = replies.read(int(header[2]) + 1)[:-1]
            return None if b"\0" in content else content.decode("utf-8-sig", errors="replace")
        if len(header) != 2:
            self.close()  # quicker than reading a large file to its end
        return None

    def close(self) -> None:
        if self._reader:
            with self._reader:
                self._reader.kill()
            self._reader = None

    def _command(self, *arguments: str) -> list[str]:
        return ["git", "-C", self.root, "-c", "protocol.allow=never", *arguments]  # a partial clone would fetch

    def _run(self, *arguments: str, given: str = "") -> str:
        try:
            done = subprocess.run(
                self._command(*arguments),
                input=given.encode(),
                capture_output=True,
                env=_environment(),
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(f"git cannot be run in {self.root} ({type(error).__name__}).") from None
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise Unavailable(f"git {arguments[0]} failed in {self.root}: {complaint}")
        return done.stdout.decode(errors="replace")


def folders_of(path: str) -> Iterator[str]:
    """Yield the folders around a path, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def _environment() -> dict[str, str]:
    # Inside a git hook these point at the hook's repository, whatever folder is named.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    return {name: value for name, value in os.environ.items() if name not in local} | {"GIT_NO_LAZY_FETCH": "1"}
