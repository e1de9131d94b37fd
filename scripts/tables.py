"""The list of limits and the table of settings, with their values taken from the code. `reference.py` writes them."""

import inspect
import json
import re
from dataclasses import fields
from importlib import import_module

from toldonce.install.doctor.checks import SECTIONS
from toldonce.proxy.serve import ProxySettings

SETTINGS = SECTIONS | {"proxy": ProxySettings}

# The limits that a user may meet. `{module.NAME}` is a constant, and `:bytes` makes it a size.
_LIMITS = """
- **An entry** has up to {limits.NAME_CHARACTERS} characters in its name, {limits.TEXT_CHARACTERS} in its text
  ({limits.DOCUMENT_CHARACTERS} for a document) and {limits.NOTE_CHARACTERS} in a note such as `why`.
  A list of tags, cues, links or steps has up to {limits.LIST_ITEMS} items.
- **A check** has up to {limits.CHECK_CHARACTERS} characters, and a regex {limits.REGEX_CHARACTERS}.
  `never_code` skips a file of over {limits.CODE_CHARACTERS} characters, or one whose search takes over
  {checks.code.SECONDS} s, and logs that. `toldonce check` skips and names a file of over
  {limits.CHECKED_FILE_BYTES} bytes.
- **`.toldonce/`** holds up to {repository.place.MOST_RULE_FILES} files of {repository.place.MOST_RULE_BYTES} bytes.
  You are told of any that are not read.
- **A request** over MCP or HTTP has up to {limits.REQUEST_BYTES:bytes}. A query has up to
  {limits.QUERY_CHARACTERS} characters and {limits.RECALL_HITS} hits.
- **A hook** stays silent if its payload is over {hook._MOST_BYTES:bytes}, or after {hook._TOTAL_SECONDS} s.
  It matches the first {clients.patches.MOST_FILES} files of a patch. A shell line of over
  {limits.SHELL_LINE_CHARACTERS} characters or {text.shell.syntax.MOST_COMMANDS} commands is not parsed, but is
  still held if it has a forbidden command's words.
- **An import** has up to {exchange.files.MOST_BYTES:bytes} unpacked, in {exchange.files.MOST_FILES} Markdown files
  of {exchange.files.MOST_PAGE_BYTES:bytes}, {exchange.json_lines.MOST_LINES} lines of JSON, or an archive of
  {store.graph.plain.MOST_ENTRIES} entries. A rules file has up to {exchange.rules.MOST_CHARACTERS} characters, and
  {exchange.following.stamps.MOST_FOLLOWED} files of a project are followed.
- **Ingest** skips a transcript's line of over {clients.transcripts.reader.LINE_BYTES:bytes}, with a warning.
  It reads a JSON document of up to {clients.transcripts.reader.DOCUMENT_BYTES:bytes}, and a chat app's export of
  up to {clients.transcripts.export_files.EXPORT_BYTES:bytes}. It keeps only the start and end of a turn of over
  {history.identity.TURN_CHARACTERS} characters, and of a command or output of over
  {history.identity.DETAIL_CHARACTERS}.
- **Lessons** come from the first {text.pasted._READ_CHARACTERS} characters of a prompt.
- **An automatic backup** is not made if it would leave under {backup.operations._BYTES_LEFT_FREE} bytes free,
  and you are told.
- **The search for outdated entries** reads {upkeep.grounding.history.MOST_COMMITS} commits of a branch, and files of
  up to {upkeep.grounding.repository.FILE_BYTES:bytes}.
- **A pack** has up to {handoff.packs.PACK_BYTES:bytes}, with a note of {handoff.packs.NOTE_CHARACTERS} characters
  and a patch of {handoff.patches.PATCH_BYTES:bytes} in {handoff.patches.PATCH_FILES} files. A passphrase needs
  {handoff.packs.PASSPHRASE_CHARACTERS} characters. On a team server, a pack has up to
  {share.team_protocol.BLOB_BYTES:bytes} and waits for {share.team_protocol.PACK_DAYS} days.
- **A shared entry** has up to {share.records.RECORD_BYTES:bytes}, and a shared folder
  {share.folder.FOLDER_FILES} files.
- **Pairing** joins up to {machines.circle.MOST_MACHINES} machines. An entry stays on its machine if, packed with its
  history, it is over {share.team_protocol.BLOB_BYTES:bytes}.
- **The team server** takes {team.commands.REQUESTS_PER_MINUTE} requests a minute from a token, unless you set
  `--rate`. A request has up to {share.team_protocol.REQUEST_BYTES:bytes} and {share.team_protocol.BATCH_RECORDS}
  records, and a search up to {share.team_protocol.MOST_HITS} hits. An invite lasts
  {share.team_protocol.INVITE_DAYS} days at most.
- **The web UI** takes a password of {ipc.web_access.SHORTEST_PASSWORD} to {ipc.web_access.LONGEST_PASSWORD}
  characters, and {web.login.PASSWORD_TRIES_A_MINUTE} wrong ones a minute. The map shows the brightest
  {web.pages.star_map.MOST_STARS} entries.
- **The proxy** adds nothing new to a request if its body is over {proxy.formats.MOST_BYTES_READ:bytes}, or if memory
  takes over {proxy.memory_worker.LOOKUP_SECONDS} s.
"""


def limits() -> str:
    return re.sub(r"\{([\w.]+)(:bytes)?\}", _constant, _LIMITS.replace("\n  ", " ")).strip()


def settings() -> str:
    """Return a row for each field of each section, described by the comment beside it."""
    rows = []
    for section, shape in SETTINGS.items():
        comments = dict(re.findall(r"^    (\w+): .*?  # (.*)$", inspect.getsource(shape), flags=re.MULTILINE))
        table = f"`[{section}]`" if section else "none"
        for field in fields(shape):
            default = getattr(shape(), field.name)
            shown = "" if default is None else f"`{json.dumps(default)}`"
            rows.append([table, f"`{field.name}`", shown, comments[field.name]])
            table = ""
    return _table(["Table", "Key", "Default", "Meaning"], rows)


def _constant(match: re.Match[str]) -> str:
    module, names = re.split(r"\.(?=_?[A-Z])", match[1], maxsplit=1)
    value = import_module(f"toldonce.{module}")
    for name in names.split("."):
        value = getattr(value, name)
    if not match[2]:
        return f"{value:,}".removesuffix(".0")
    size, unit = next(unit for unit in ((2**20, "MiB"), (2**10, "KiB"), (1000, "kB")) if value % unit[0] == 0)
    return f"{value // size} {unit}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |".replace("  ", " ") for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
