"""What a command may write besides the files that it names, and the branch that it switches to."""

import os
from typing import Literal

from toldonce.text.shell.arguments import Call, only_lists
from toldonce.text.shell.commands import Word
from toldonce.text.shell.files import SCRIPTED_EDITORS, edits_in_place, is_file_command
from toldonce.text.shell.places import Place, exists
from toldonce.text.shell.tools import LOOKING_SUBCOMMANDS
from toldonce.text.shell.wrappers import INLINE_OPTIONS

Unread = Literal["none", "by_hand", "tool", "others"]

_WRITE_NOTHING = """: [ alias awk base64 basename bat break cat cd chmod chown cmp column comm command continue cut date
declare df diff dig dirname du echo env exit expand export expr false fd file find fold grep head hexdump hostname id
jobs jq kill killall less local ls lsof md5sum mktemp more nl nproc od paste pgrep ping pkill popd printenv printf ps
pushd pwd read readlink readonly realpath return rev rg rmdir sed seq set sha1sum sha256sum shasum shift sleep sort ss
stat strings tac tail test tr trap tree true type ulimit umask uname uniq unset wait wc where whereis which whoami xxd
yes yq findstr foreach-object format-list format-table get-command get-item get-location get-process join-path
measure-object out-null out-string resolve-path select select-object sort-object start-sleep test-path where-object
write-host"""
_READ_ONLY = frozenset(_WRITE_NOTHING.split())
_EDITORS = {"patch", "apply_patch", "git apply", "rename", "rsync", "deno eval", *SCRIPTED_EDITORS}
_BRINGING = (
    "am bisect checkout cherry-pick clone merge pull rebase reset restore revert stash submodule switch worktree"
)
_BRINGS_CHANGES = frozenset(_BRINGING.split())


def unread_of(call: Call, has_input: bool) -> Unread:
    if call.path in _EDITORS or edits_in_place(call) or (call.tool == "find" and call.has("-delete")):
        return "by_hand"
    if not call.tool or call.tool in _READ_ONLY or is_file_command(call) or only_lists(call):
        return "none"
    subcommand = call.operands[0].text if call.depth else ""
    if call.tool == "git":
        stays = subcommand in ("checkout", "switch") and call.has("-b", "--create") and not call.rest
        if subcommand == "reset" and not call.has("--hard", "--merge", "--keep"):
            return "none"
        return "others" if subcommand in _BRINGS_CHANGES and not stays else "tool" if subcommand == "clean" else "none"
    if call.tool in ("gh", "glab"):
        brings = call.path.endswith((" checkout", " sync", " clone", " merge"))
        return "others" if brings else "tool" if call.path.endswith(" download") else "none"
    if call.tool in INLINE_OPTIONS:
        reads_script = has_input and not call.has("-m") and (not call.operands or call.operands[0].text == "-")
        if reads_script or any(each.name in INLINE_OPTIONS[call.tool] and not each.place for each in call.options):
            return "by_hand"
    if call.tool == "curl" and not call.has("--remote-name"):
        return "none"
    return "none" if subcommand in LOOKING_SUBCOMMANDS and call.tool in ("docker", "kubectl", "npm", "pip") else "tool"


def switched_to(call: Call, place: Place) -> tuple[str | None, str] | None:
    """Return the folder whose branch the command changes, and the branch; `HEAD` if that has no name in the line."""
    if call.path == "gh pr checkout":
        return place.folder, "HEAD"
    if call.path == "git branch" and call.has("--move") and len(call.rest) == 1:
        return place.folder, call.rest[0].text
    if call.path not in ("git switch", "git checkout", "git worktree add"):
        return None
    made = call.values("-b", "-B", "--create", "--force-create", "--orphan")
    if call.path == "git worktree add":
        named = [*made, *call.rest[1:], *(Word(os.path.basename(word.text)) for word in call.rest)]
        return (place.path(call.rest[0]), "HEAD" if call.has("--detach") else named[0].text) if call.rest else None
    if made:
        return place.folder, made[0].text
    if call.has("--detach"):
        return place.folder, "HEAD"
    if len(call.rest) != 1 or call.has("--", "--patch", "--ours", "--theirs") or call.rest[0].pattern:
        return None
    name = call.rest[0].text
    if call.path == "git checkout" and (name == "HEAD" or exists(place.path(call.rest[0]) or "")):
        return None
    return place.folder, "HEAD" if name == "-" else name.partition("/")[2] if call.has("--track") else name
