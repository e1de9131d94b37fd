"""The code that a handoff rests on: what a checkout has that no remote does, and its uncommitted changes as a patch."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from toldonce.clients.transcripts.actions import is_secret_file
from toldonce.errors import BadInput, Conflict, Refused, TooLarge, Unavailable
from toldonce.store.checkout import Checkout
from toldonce.store.redact import as_shown, secrets_in
from toldonce.text.display import clip, counted, first_few

PATCH_BYTES = 1024 * 1024
PATCH_FILES = 300
_GIT_SECONDS = 60
# Whatever the sender's settings, git must write what `git apply` reads.
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-relative", "--unified=3")
_PREFIXES = ("--src-prefix=a/", "--dst-prefix=b/")
_MODE_LINES = ("old mode ", "new mode ", "new file mode ", "deleted file mode ")
_PLAIN_MODES = ("100644", "100755")


class Diff(NamedTuple):
    text: str
    files: list[str]
    left_out: dict[str, str]  # by path, why


def uncommitted_files(checkout: Checkout) -> list[str]:
    """Return the changed files, and the untracked ones that git does not ignore."""
    listed = _git(checkout, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames").stdout
    return sorted({os.fsdecode(record[3:]) for record in listed.split(b"\0") if record})


def unpushed_commits(checkout: Checkout) -> int:
    """Return how many commits of this branch no remote is known to have. With no remote there is no telling."""
    if not (checkout.commit and _git(checkout, "remote").stdout):
        return 0
    return int(_git(checkout, "rev-list", "--count", "HEAD", "--not", "--remotes").stdout)


def diff_of(checkout: Checkout, files: Sequence[str]) -> Diff:
    """Return the patch for those files, without what can be neither shown nor scanned. Refuse a secret."""
    if not checkout.commit:
        raise BadInput("A patch needs a commit to start from, and this repository has none.")
    if len(files) > PATCH_FILES:
        raise TooLarge(f"{len(files):,} files are uncommitted, and a patch can have {PATCH_FILES}. Push a branch.")
    left_out = {file: reason for file in files if (reason := _why_not(Path(checkout.root, file)))}
    pieces: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        # New files are announced in a copy of the index, so the sender's stays as it is.
        index = shutil.copy2(Path(checkout.git_dir, "index"), folder)
        wanted = [file for file in files if file not in left_out]
        if present := [file for file in wanted if Path(checkout.root, file).is_file()]:
            _git(checkout, "add", "--intent-to-add", "--force", "--", *present, index=index)
        for file in wanted:
            piece = _git(checkout, *_DIFF, *_PREFIXES, "HEAD", "--", file, index=index).stdout
            if not _is_plain_text(piece):
                left_out[file] = "not plain text"
            elif piece:
                pieces[file] = piece.decode()
            if sum(len(piece.encode()) for piece in pieces.values()) > PATCH_BYTES:
                raise TooLarge(
                    f"With {file} the patch is over {PATCH_BYTES:,} bytes. Use --without-file, or push a branch."
                )
    found = {file: _secrets_of(piece) for file, piece in pieces.items()}
    if reasons := [f"{file} holds a secret ({', '.join(kinds)})." for file, kinds in found.items() if kinds]:
        raise Refused(f"Nothing was written. {' '.join(reasons[:10])} Take it out, or use --without-file.")
    return Diff("".join(pieces.values()), list(pieces), left_out)


def apply(checkout: Checkout, patch: str, base: str | None) -> bool:
    """Apply all of it to the working tree, or nothing. Return False if it is there already.

    Git itself refuses a path that leaves the repository, enters `.git` or leads through a link.
    """
    given, command = patch.encode(), ("apply", "--whitespace=nowarn")
    if not _is_plain_text(given):
        raise Refused("Nothing was changed: the patch has a link, a submodule or a binary file.")
    if is_applied(checkout, patch):  # first, as some patches would apply a second time, further down
        return False
    if not (failed := _git(checkout, *command, given=given, check=False)).returncode:
        return True
    causes = [clip(line.removeprefix("error: "), 200) for line in failed.stderr.decode(errors="replace").splitlines()]
    advice = "Commit or set aside your own changes to those files, and try again."
    if base and base != checkout.commit:
        step = "Check that out" if checkout.has_commit(base) else "This clone lacks that: have it pushed, fetch it"
        advice = f"It was made on the commit {base[:12]}. {step}, and try again."
    raise Conflict(f"The patch does not apply, so nothing was changed: {first_few(causes, 4)}. {advice}")


def is_applied(checkout: Checkout, patch: str) -> bool:
    # A change of mode alone applies either way.
    has_content = any(line in patch for line in ("\n@@ ", "\nnew file mode ", "\ndeleted file mode "))
    command = ("apply", "--whitespace=nowarn", "--reverse", "--check")
    with suppress(Unavailable):
        return has_content and not _git(checkout, *command, given=patch.encode(), check=False).returncode
    return False


def _why_not(path: Path) -> str | None:
    if path.is_symlink() or path.is_dir():
        return "a link or another repository"
    if is_secret_file(path.name):
        return "a file for secrets"
    if path.is_file() and path.stat().st_size > 16 * PATCH_BYTES:
        return f"over {counted(16 * PATCH_BYTES, 'byte')}"
    return None


def _is_plain_text(patch: bytes) -> bool:
    try:
        lines = patch.decode().split("\n")
    except UnicodeDecodeError:
        return False
    modes = [line.split()[-1] for line in lines if line.startswith(_MODE_LINES)]
    modes += [line.split()[2] for line in lines if line.startswith("index ") and len(line.split()) > 2]
    is_binary = b"\0" in patch or any(line.startswith(("Binary files ", "GIT binary patch")) for line in lines)
    return not is_binary and set(modes).issubset(_PLAIN_MODES)


def _secrets_of(piece: str) -> list[str]:
    """Scan the lines as they stand in the file. Removed lines and context leave too."""
    hunks = piece.partition("\n@@")[2].split("\n")
    return secrets_in(as_shown("\n".join(line[1:] for line in hunks)))


def _git(
    checkout: Checkout, *arguments: str, given: bytes = b"", index: str | None = None, check: bool = True
) -> subprocess.CompletedProcess[bytes]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", **({"GIT_INDEX_FILE": index} if index else {})}
    command = ["git", "-C", checkout.root, "--literal-pathspecs", *arguments]
    try:
        return subprocess.run(
            command, input=given, env=environment, capture_output=True, check=check, timeout=_GIT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        raise Unavailable(f"`git {arguments[0]}` failed in {checkout.root}.") from None
