"""Programs that change a file in place as the line tells them to. What they write is an edit by hand."""

import re
from collections.abc import Sequence

from toldonce.text.shell.arguments import Call
from toldonce.text.shell.commands import Word
from toldonce.text.shell.output import Output

SCRIPTED_EDITORS = ("ed", "ex", "vi", "vim", "nvim")
_ALWAYS = ("sd", "fastmod", "rpl", "dos2unix", "unix2dos", "recode")
# The options or first operands with which each writes.
_SWITCHES = {
    **dict.fromkeys(("perl", "ruby"), ("-i",)),
    "sed": ("--in-place",),
    "yq": ("--inplace",),
    "ast-grep": ("--update-all", "--interactive"),
    "comby": ("-i", "-in-place"),
    "xmlstarlet": ("-L", "--inplace"),
    "crudini": ("--set", "--del", "--merge"),
    "plutil": ("-replace", "-insert", "-remove"),
    "json": ("-I", "--in-place"),
    "mlr": ("-I",),
    "dasel": ("put", "delete"),
    "toml": ("set", "unset", "add_section"),
}
_SAVES = re.compile(r"(?m)(?:^|[|:+])\s*(?:w|wq|wqa|wa|write|x|xa|xit|up|update)\b")


def edits_in_place(call: Call) -> bool:
    if call.tool == "awk":
        return any(word.text.removesuffix(".awk") == "inplace" for word in call.values("--include"))
    if call.tool == "dasel" and call.has("--out"):
        return False
    switches = _SWITCHES.get(call.tool, ())
    return call.tool in _ALWAYS or call.has(*switches) or any(word.text in switches for word in call.operands[:1])


def saved_files(call: Call, piped: Output | None) -> Sequence[Word]:
    """Return the files that an editor such as `ed` is given, unless its script plainly saves none."""
    commands = [word for word in call.operands if word.text.startswith("+")]
    script = [(piped and piped.text) or "", *(word.text for word in (*commands, *call.values("-c", "--cmd")))]
    saves = (piped and piped.text is None) or call.has("-S") or _SAVES.search("\n".join(script))
    return [word for word in call.operands if word not in commands] if saves else ()
