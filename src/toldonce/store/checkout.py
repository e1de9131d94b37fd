"""Reading a git checkout's own files.

Every hook finds its project through this, so only `root_commits` runs git. Starting git takes longer than the rest of
a hook, and asking it for an object makes a partial clone fetch from the network.
"""

import os
import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from mmap import ACCESS_READ, mmap

_PACK_INDEX_HEADER = b"\xfftOc\x00\x00\x00\x02"
_PACK_INDEX_NAMES_START = 8 + 256 * 4


@dataclass(frozen=True)
class Checkout:
    root: str
    git_dir: str

    @cached_property
    def common_dir(self) -> str:
        """The git folder that all worktrees of a repository share."""
        shared = _read(self.git_dir, "commondir")
        return os.path.realpath(os.path.join(self.git_dir, shared)) if shared else self.git_dir

    @property
    def main_root(self) -> str:
        """The root of the main worktree. A submodule, or a worktree of a bare repository, has only its own."""
        return os.path.dirname(self.common_dir) if os.path.basename(self.common_dir) == ".git" else self.root

    @property
    def is_submodule(self) -> bool:
        return f"{os.sep}.git{os.sep}modules{os.sep}" in self.git_dir

    @property
    def branch(self) -> str | None:
        head = _read(self.git_dir, "HEAD")
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None

    @property
    def commit(self) -> str | None:
        head = _read(self.git_dir, "HEAD")
        if not head.startswith("ref: "):
            return head or None
        if loose := _read(self.common_dir, head[5:]):
            return loose
        packed = re.search(rf"^(\w+) {re.escape(head[5:])}$", _read(self.common_dir, "packed-refs"), re.MULTILINE)
        return packed and packed[1]

    @cached_property
    def remote(self) -> str | None:
        """`host/path` of origin, or else of the first remote. A clone of a local folder takes that folder's."""
        url = self._remote_url()
        if url and (folder := url.removeprefix("file://")) and os.path.isabs(folder):
            source = find_checkout(folder)
            if source is None or source.root != os.path.realpath(folder):
                return os.path.realpath(folder)
            url = source._remote_url()
        return normalised_remote(url) if url else None

    def has_commit(self, commit: str) -> bool:
        objects = os.path.join(self.common_dir, "objects")
        if os.path.exists(os.path.join(objects, commit[:2], commit[2:])):
            return True
        packs = os.path.join(objects, "pack")
        names = os.listdir(packs) if os.path.isdir(packs) else []
        return any(
            _pack_holds(os.path.join(packs, name), bytes.fromhex(commit)) for name in names if name.endswith(".idx")
        )

    def root_commits(self) -> list[str]:
        import subprocess

        try:
            command = ["git", "-C", self.root, "rev-list", "--max-parents=0", "--first-parent", "HEAD"]
            return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.split()
        except (OSError, subprocess.SubprocessError):
            return []

    def _remote_url(self) -> str | None:
        urls = dict(re.findall(r'\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*(.+?)\s*$', self._config, re.MULTILINE))
        url: str | None = urls.get("origin") or next(iter(urls.values()), None)
        return url

    @property
    def _config(self) -> str:
        return _read(self.common_dir, "config")


def find_checkout(path: str) -> Checkout | None:
    """Return the checkout that holds a file or folder, which need not exist."""
    for folder in upwards(os.path.realpath(path)):
        marker = os.path.join(folder, ".git")
        if os.path.exists(os.path.join(marker, "HEAD")):
            return Checkout(folder, marker)
        if (pointer := _read(marker)).startswith("gitdir: "):
            return Checkout(folder, os.path.realpath(os.path.join(folder, pointer[8:])))
    return None


def upwards(path: str) -> list[str]:
    """Return the path and each folder above it."""
    folders = [path]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def normalised_remote(url: str) -> str:
    """Return `host/path`, the same for the SSH and HTTPS addresses of one repository, and free of credentials."""
    address = re.sub(r"^(?:[a-z+]+://)?(?:[^/]*@)?", "", url.strip('"').lower())
    return re.sub(r"^([^/:]+):(?:\d+/|/)?", r"\1/", address).rstrip("/").removesuffix(".git")


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def _pack_holds(pack_index: str, name: bytes) -> bool:
    try:
        with open(pack_index, "rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as index:
            if index[:8] != _PACK_INDEX_HEADER:
                return False

            def name_at(position: int) -> bytes:
                start = _PACK_INDEX_NAMES_START + position * len(name)
                return index[start : start + len(name)]

            count = int.from_bytes(index[_PACK_INDEX_NAMES_START - 4 : _PACK_INDEX_NAMES_START])
            return name_at(bisect_left(range(count), name, key=name_at)) == name
    except (OSError, ValueError):
        return False
