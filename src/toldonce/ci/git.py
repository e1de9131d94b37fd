"""What git knows of a change. No patch is read, only lists and whole files, so a user's diff settings do not matter."""

import os
import re
import stat
import subprocess
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.text.display import clip

_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--no-ext-diff", "--ignore-submodules=dirty")
_ASKED_AT_ONCE = 50  # so many ids fit the smallest pipe, so that neither side can block the other
_FETCH = "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."


class Blob(NamedTuple):
    """One side of a changed file."""

    id: str  # empty for a file on the disk
    mode: str

    @property
    def is_file(self) -> bool:
        """Whether it is no link or submodule."""
        return self.mode.startswith("100")


class ChangedFile(NamedTuple):
    path: str
    old: Blob | None
    new: Blob | None


class GitTree:
    def __init__(self, folder: str) -> None:
        self.root = folder
        self.root = os.path.normpath(os.fsdecode(self._run("rev-parse", "--show-toplevel").removesuffix(b"\n")))

    def commit(self, name: str) -> str | None:
        return self._ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def branch(self) -> str | None:
        ref = self._ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def fork(self, base: str) -> tuple[str, str]:
        """Return the commit that `base` names, and the one at which HEAD left it."""
        tip = self.commit(base) if base.strip() and not base.startswith("^") else None
        if tip and (fork := self._ask("merge-base", tip, "HEAD")):
            return tip, fork
        shown = repr(clip(base, 100))
        if not self.commit("HEAD"):
            raise BadInput("This branch has no commit yet, so there is no range. Leave --base out.")
        if ".." in base:
            raise BadInput(f"--base takes one branch or commit, such as origin/main, and {shown} is a range.")
        if self._ask("rev-parse", "--is-shallow-repository") == "true":
            lacks = f"the commit at which HEAD left {shown}" if tip else shown
            raise BadInput(f"This is a shallow clone, which lacks {lacks}. {_FETCH}")
        if tip:
            raise BadInput(f"HEAD and {shown} have no commit in common.")
        hint = f"Did you mean origin/{clip(base, 100)}?" if self.commit(f"origin/{base}") else "Fetch it first."
        raise BadInput(f"--base: there is no branch or commit {shown} here. {hint}")

    def committed(self, start: str) -> list[ChangedFile]:
        return list(self._diff(start, "HEAD"))

    def staged(self, start: str | None) -> list[ChangedFile]:
        return list(self._diff("--cached", start or self._empty_tree()))

    def uncommitted(self, start: str | None) -> list[ChangedFile]:
        changes = {change.path: change for change in self._diff(start or self._empty_tree(), on_disk=True)}
        for name in self._run("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1]:
            path = os.fsdecode(name).removesuffix("/")  # a repository within this one has the slash
            kind = stat.S_IFMT(os.lstat(os.path.join(self.root, path)).st_mode)
            changes[path] = ChangedFile(path, changes[path].old if path in changes else None, Blob("", f"{kind:o}"))
        # Git lists these whatever their content: a file with a new mode, and one that was taken out of the index.
        doubtful = {
            path: old.id
            for path, old, new in changes.values()
            if old and new and old.is_file and new.is_file and old.mode != new.mode
        }
        same = {path for path, now in zip(doubtful, self._ids(doubtful), strict=True) if now == doubtful[path]}
        return [changes[path] for path in sorted(changes.keys() - same)]

    def listed(self, folder: str, commit: str | None) -> Iterator[tuple[str, Blob]]:
        """Yield the names in a folder of a commit, or else of the index."""
        command = ("ls-tree", commit) if commit else ("ls-files", "--stage")
        for record in self._run(command[0], "-z", command[1], "--", f"{folder}/").split(b"\0")[:-1]:
            facts, _, path = os.fsdecode(record).partition("\t")
            words = facts.split()
            yield path.removeprefix(f"{folder}/"), Blob(words[2 if commit else 1], words[0])

    def read(self, files: Sequence[tuple[str, Blob]]) -> Iterator[bytes]:
        """Yield each one's content, cut one byte past the limit. A link or a submodule has none."""
        most = limits.CHECKED_FILE_BYTES + 1
        for start in range(0, len(files), _ASKED_AT_ONCE):
            some = files[start : start + _ASKED_AT_ONCE]
            if ids := "".join(f"{blob.id}\n" for _, blob in some if blob.id and blob.is_file):
                assert self._objects.stdin
                self._objects.stdin.write(ids.encode())
                self._objects.stdin.flush()
            for path, blob in some:
                if not blob.is_file:
                    yield b""
                elif blob.id:
                    yield self._next_object(path, most)
                else:
                    with open(os.path.join(self.root, path), "rb") as file:
                        yield file.read(min(most, os.fstat(file.fileno()).st_size))

    def _next_object(self, path: str, most: int) -> bytes:
        answers = self._objects.stdout
        assert answers
        if not (size := answers.readline().strip()).isdigit():
            raise BadInput(f"git cannot give the content of {clip(path, 200)}. Fetch again, or see `git fsck`.")
        data = answers.read(min(int(size), most))
        for left in range(int(size) + 1 - len(data), 0, -most):  # the rest, and a line feed
            answers.read(min(left, most))
        return data

    def close(self) -> None:
        if "_objects" in vars(self):
            self._objects.communicate()

    @cached_property
    def _objects(self) -> "subprocess.Popen[bytes]":
        command = ["git", "cat-file", "--batch=%(objectsize)"]
        return subprocess.Popen(command, cwd=self.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def _diff(self, *sides: str, on_disk: bool = False) -> Iterator[ChangedFile]:
        # Without the setting, a file that was only touched is listed too.
        fields = self._run("-c", "diff.autoRefreshIndex=true", "diff", *_RAW, *sides, "--").split(b"\0")
        for facts, name in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_id, new_id, status = facts.decode().removeprefix(":").split()
            path = os.fsdecode(name)
            if status == "U":
                raise BadInput(f"{clip(path, 200)} is in a merge conflict. Resolve it, and stage it.")
            old = Blob(old_id, old_mode) if int(old_mode) else None
            new = Blob("" if on_disk else new_id, new_mode) if int(new_mode) else None
            if old_id != new_id or status != "M":  # else only its mode changed
                yield ChangedFile(path, old, new)

    def _ids(self, paths: Collection[str]) -> list[str]:
        """Return the ids that files would get, after git's conversion of line endings."""
        quoted = (re.sub(rb'["\\\n]', lambda sign: b"\\%03o" % ord(sign[0]), os.fsencode(path)) for path in paths)
        given = b"".join(b'"%s"\n' % path for path in quoted)
        return self._run("hash-object", "--stdin-paths", given=given).decode().split() if paths else []

    def _empty_tree(self) -> str:
        return self._run("hash-object", "-t", "tree", "--stdin").decode().strip()

    def _ask(self, *arguments: str) -> str | None:
        done = self._git(arguments)
        return None if done.returncode else os.fsdecode(done.stdout).strip()

    def _run(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._git(arguments, given)
        if done.returncode:
            said = clip(done.stderr.decode(errors="replace").replace("fatal: ", ""), 400)
            raise BadInput(f"`toldonce check` needs a git repository that it can read, and git says: {said}")
        return done.stdout

    def _git(self, arguments: tuple[str, ...], given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        # The environment is kept: in a hook, GIT_INDEX_FILE names what is being committed.
        try:
            return subprocess.run(["git", *arguments], cwd=self.root, input=given, capture_output=True)
        except FileNotFoundError:
            raise BadInput("`toldonce check` needs git, which is not on the PATH.") from None
