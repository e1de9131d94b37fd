"""The commands that PowerShell and cmd have built in, and the POSIX command that each one amounts to."""

import re
from collections import defaultdict

from toldonce.text.shell.commands import Command, Word
from toldonce.text.shell.syntax import Dialect

# For each: its aliases; its parameters that may go unnamed, in their order; the POSIX program.
_CMDLETS = {
    "remove-item": ("rm ri del erase rd rmdir", "path", "rm"),
    "copy-item": ("cp copy cpi", "path destination", "cp"),
    "move-item": ("mv move mi", "path destination", "mv"),
    "rename-item": ("ren rni rename", "path newname", "mv"),
    "get-content": ("cat gc type", "path", "cat"),
    "select-string": ("sls", "pattern path", "grep"),
    "set-content": ("", "path value", "tee"),
    "add-content": ("ac", "path value", "tee"),
    "clear-content": ("clc", "path", "truncate"),
    "out-file": ("", "path", "tee"),
    "tee-object": ("tee", "path", "tee"),
    "new-item": ("ni", "path", "touch"),
    "set-location": ("cd sl chdir", "path", "cd"),
    "push-location": ("pushd", "path", "pushd"),
    "pop-location": ("popd", "", "popd"),
    "write-output": ("echo write", "inputobject", "echo"),
    "get-childitem": ("ls dir gci", "path", "ls"),
    "stop-process": ("kill spps", "id", "kill"),
    "invoke-expression": ("iex", "command", "eval"),
    "start-process": ("start saps", "path argumentlist", ""),
}
CMDLET_OF = {alias: name for name, (aliases, _, _) in _CMDLETS.items() for alias in (name, *aliases.split())}
_SWITCHES = (
    *("recurse", "force", "append", "whatif", "raw", "nonewline", "confirm", "verbose", "passthru", "wait"),
    *("nonewwindow", "noclobber", "simplematch", "casesensitive"),
)
_VALUED = (
    *("path", "literalpath", "filepath", "destination", "newname", "name", "value", "inputobject", "itemtype", "type"),
    *("encoding", "erroraction", "ea", "filter", "include", "exclude", "totalcount", "tail", "head", "first"),
    *("pattern", "context", "argumentlist", "workingdirectory", "command", "id"),
)
_SAME = {"literalpath": "path", "filepath": "path", "type": "itemtype"}
_POSIX_OPTIONS = {"recurse": "-r", "force": "-f", "append": "-a", "whatif": "--dry-run"}
_CMD_SWITCHES = {"/s": "-recurse", "/q": "-force", "/f": "-force", "/y": "-force", "/d": "-force"}


def other_names(program: str) -> tuple[str, ...]:
    """Return the programs that `spellings` may make of this one."""
    name = CMDLET_OF.get(program)
    return (name, _CMDLETS[name][2], *(("tee", "mkdir") if name == "new-item" else ())) if name else ()


def spellings(command: Command, dialect: Dialect) -> tuple[list[Command], Word | None]:
    """Return a built-in command by its full names and then as POSIX has it, and the text that it is given to write."""
    name = CMDLET_OF[command.program]
    _, unnamed, program = _CMDLETS[name]
    arguments = command.arguments
    if dialect == "cmd":
        arguments = tuple(
            Word(_CMD_SWITCHES[w.text.lower()]) if w.text.lower() in _CMD_SWITCHES else w for w in arguments
        )
    if program in ("echo", "eval"):
        return [command._replace(program=each, via="alias") for each in (name, program)], None
    given = _parameters(arguments, unnamed.split())
    in_full = [word for key, words in given.items() for word in (Word("-" + key), *words)]
    options = [Word(option) for key, option in _POSIX_OPTIONS.items() if key in given]
    paths, value = given["path"], next(iter(given["value"] or given["inputobject"]), None)
    if name == "add-content":
        options.append(Word("-a"))
    elif name == "new-item":
        folder = paths[0].text if paths else "."
        paths = [word._replace(text=f"{folder}/{word.text}") for word in given["name"]] or paths
        is_folder = any(word.text.lower().startswith("d") for word in given["itemtype"])
        program = "mkdir" if is_folder else "tee" if value else program
    elif name == "rename-item" and paths:
        folder = re.sub(r"[^/\\]+", lambda last: last[0] * (last.end() < len(paths[0].text)), paths[0].text)
        given["destination"] = [word._replace(text=folder + word.text) for word in given["newname"]]
    elif name == "start-process" and paths:
        words = [Word(text) for word in given["argumentlist"] for text in word.text.split()]
        return [command._replace(program=name, arguments=(*paths[:1], *words), via="alias")], None
    posix = (*options, *given["pattern"][:1], *paths, *given["destination"])
    return [
        command._replace(program=name, arguments=tuple(in_full), via="alias"),
        command._replace(program=program, arguments=posix, via="alias"),
    ], value


def _parameters(arguments: tuple[Word, ...], unnamed: list[str]) -> defaultdict[str, list[Word]]:
    """Return the values by parameter. A name counts in any case and by its first letters, and commas make a list."""
    given: defaultdict[str, list[Word]] = defaultdict(list)
    loose: list[list[Word]] = []
    filling: list[Word] | None = None
    for word in arguments:
        if filling is None and re.match(r"-[A-Za-z]", word.text) and not word.quoted:
            typed, colon, value = word.text[1:].lower().partition(":")
            if value == "$false":
                continue
            names = [name for name in (*_SWITCHES, *_VALUED) if name.startswith(typed)]
            names.sort(key=lambda name: name not in unnamed)
            for name in ("recurse", "force") if typed in ("rf", "fr") else names[:1] or [typed]:
                values = given[_SAME.get(name, name)]
                if name in _VALUED:
                    filling = None if colon else values
                    values += [Word(word.text.partition(":")[2])] if colon else []
            continue
        if filling is None:
            loose.append(filling := [])
        is_text = filling is given.get("value") or (word.quoted and " " in word.text)
        for text in [word.text] if is_text else filter(None, word.text.split(",")):
            filling.append(word._replace(text=text, pattern=text if re.search(r"[*?]", text) else ""))
        if is_text or not word.text.endswith(","):
            filling = None
    free = [name for name in unnamed if name not in given] or ["path"]
    for at, words in enumerate(loose):
        given[free[min(at, len(free) - 1)]] += words
    return given
