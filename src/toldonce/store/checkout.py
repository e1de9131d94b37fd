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

from toldonce.system import reftable
from toldonce.system.per_call import once_a_call, real_path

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
        return real_path(os.path.join(self.git_dir, shared)) if shared else self.git_dir

    @property
    def main_root(self) -> str:
        """The root of the main worktree. A submodule, or a worktree of a bare repository, has only its own."""
        return os.path.dirname(self.common_dir) if os.path.basename(self.common_dir) == ".git" else self.root

    @property
    def is_submodule(self) -> bool:
        return self.superproject is not None

    @cached_property
    def superproject(self) -> "Checkout | None":
        """The checkout that holds this one as a submodule."""
        outer = find_checkout(os.path.dirname(self.root))
        if outer is None or outer.root == self.root:
            return None
        # The list may be missing on the branch that is checked out, while the submodule's folder stays.
        if self.git_dir.startswith(os.path.join(outer.git_dir, "modules", "")):
            return outer
        listed = re.findall(r'^\s*path\s*=\s*"?(.+?)"?\s*$', _read(outer.root, ".gitmodules"), re.MULTILINE)
        return outer if self.root in (os.path.normpath(os.path.join(outer.root, path)) for path in listed) else None

    @property
    def branch(self) -> str | None:
        head = _ref(self.git_dir, "HEAD")
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None

    @property
    def commit(self) -> str | None:
        head = _ref(self.git_dir, "HEAD")
        if not head.startswith("ref: "):
            return head or None
        if loose := _ref(self.common_dir, head[5:]):
            return loose
        packed = re.search(rf"^(\w+) {re.escape(head[5:])}$", _read(self.common_dir, "packed-refs"), re.MULTILINE)
        return packed and packed[1]

    @cached_property
    def remote(self) -> str | None:
        """`host/path` of origin, or else of the first remote. A clone of a local folder takes that folder's."""
        return _address(self._remote_url())

    @cached_property
    def remotes(self) -> set[str]:
        """The same for every remote."""
        return set(filter(None, map(_address, self._remote_urls.values())))

    @property
    def local_source(self) -> "Checkout | None":
        """The checkout on this machine that is its remote."""
        return _checkout_at(self._remote_url() or "")

    @property
    def is_clone(self) -> bool:
        return self._cloned_url is not None

    @property
    def cloned_from(self) -> str | None:
        """What `remote` was right after the clone, for as long as git's log remembers that."""
        return _address(self._cloned_url)

    @property
    def made(self) -> float | None:
        """When the repository was made on this disk, by a file that git writes once."""
        try:
            return os.stat(os.path.join(self.common_dir, "description")).st_mtime
        except OSError:
            return None

    @cached_property
    def committed(self) -> dict[str, int]:
        """The commits that were made here, or where this folder was copied from, with their times. Oldest first."""
        return {entry.commit: entry.time for entry in self._log if re.match(r"commit\b", entry.message)}

    def has_branch(self, name: str) -> bool:
        ref = f"refs/heads/{name}"
        return bool(_ref(self.common_dir, ref)) or f" {ref}\n" in f"{_read(self.common_dir, 'packed-refs')}\n"

    @property
    def is_on_default_branch(self) -> bool:
        """Whether it is on the remote's default branch, or else on the usual one. With neither, any branch counts."""
        remote = _ref(self.common_dir, "refs/remotes/origin/HEAD").removeprefix("ref: refs/remotes/origin/")
        default = remote or next(filter(self.has_branch, ("main", "master", "trunk")), self.branch)
        return self.branch is not None and self.branch == default

    def has_commit(self, commit: str) -> bool:
        objects = os.path.join(self.common_dir, "objects")
        if os.path.exists(os.path.join(objects, commit[:2], commit[2:])):
            return True
        packs = os.path.join(objects, "pack")
        names = os.listdir(packs) if os.path.isdir(packs) else []
        return any(_pack_holds(os.path.join(packs, name), commit) for name in names if name.endswith(".idx"))

    def root_commits(self) -> list[str]:
        import subprocess

        try:
            command = ["git", "-C", self.root, "rev-list", "--max-parents=0", "--first-parent", "HEAD"]
            return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.split()
        except (OSError, subprocess.SubprocessError):
            return []

    def _remote_url(self) -> str | None:
        return self._remote_urls.get("origin") or next(iter(self._remote_urls.values()), None)

    @cached_property
    def _remote_urls(self) -> dict[str, str]:
        config = _read(self.common_dir, "config")
        return dict(re.findall(r'\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*(.+?)\s*$', config, re.MULTILINE))

    @property
    def _cloned_url(self) -> str | None:
        found = re.match(r"clone: from (.+)", self._log[0].message) if self._log else None
        return found[1] if found else None

    @cached_property
    def _log(self) -> list[reftable.LogEntry]:
        if tables := _reftables(self.common_dir):
            return reftable.read_log(tables, "HEAD")
        logged = re.findall(r"^\w+ (\w+) .*> (\d+) \S+\t(.*)", _read(self.common_dir, "logs", "HEAD"), re.MULTILINE)
        return [reftable.LogEntry(commit, int(time), message) for commit, time, message in logged]


def checkout_of_git_dir(git_dir: str) -> Checkout | None:
    """Return the main checkout of a repository's common directory, if that still exists."""
    if not os.path.exists(os.path.join(git_dir, "HEAD")):
        return None
    return Checkout(os.path.dirname(git_dir) if os.path.basename(git_dir) == ".git" else git_dir, git_dir)


@once_a_call
def find_checkout(path: str) -> Checkout | None:
    """Return the checkout that holds a file or folder, which need not exist."""
    return next(filter(None, map(_checkout_rooted_at, upwards(real_path(path)))), None)


@once_a_call
def _checkout_rooted_at(folder: str) -> Checkout | None:
    marker = os.path.join(folder, ".git")
    if not os.access(marker, os.F_OK):  # quicker than `exists`, which raises inside
        return None
    if os.path.exists(os.path.join(marker, "HEAD")):
        return Checkout(folder, marker)
    pointer = _read(marker)
    return Checkout(folder, real_path(os.path.join(folder, pointer[8:]))) if pointer.startswith("gitdir: ") else None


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


def _address(url: str | None) -> str | None:
    if url and os.path.isabs(folder := url.removeprefix("file://")):
        if (source := _checkout_at(folder)) is None:
            return real_path(folder)
        url = source._remote_url()
    return normalised_remote(url) if url else None


def _checkout_at(url: str) -> Checkout | None:
    folder = url.removeprefix("file://")
    found = find_checkout(folder) if os.path.isabs(folder) else None
    return found if found and real_path(folder) in (found.root, found.git_dir) else None


@once_a_call
def _ref(git_dir: str, name: str) -> str:
    tables = _reftables(git_dir)
    return reftable.read_ref(tables, name) if tables else _read(git_dir, name)


def _reftables(git_dir: str) -> str | None:
    """Return the folder of the tables, if the refs are kept so. The file HEAD then names a branch `.invalid`."""
    folder = os.path.join(git_dir, "reftable")
    return folder if os.path.isdir(folder) else None


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb", buffering=0) as file:  # a text stream takes twice as long to open
            return file.read().decode(errors="replace").replace("\r\n", "\n").strip()
    except OSError:
        return ""


def _pack_holds(pack_index: str, commit: str) -> bool:
    try:
        name = bytes.fromhex(commit)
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
