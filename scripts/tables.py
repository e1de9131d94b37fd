"""The tables of limits and settings, with their values taken from the code. `reference.py` writes them."""

import inspect
import json
import re
from dataclasses import fields
from importlib import import_module

from toldonce.install.doctor.checks import SECTIONS
from toldonce.proxy.serve import ProxySettings

SETTINGS = SECTIONS | {"proxy": ProxySettings}
_PAGES = {"": "concepts", "llm": "learn", "sleep": "lessons"}  # any other table has the page of its name

# Area, what, limit, and what happens past it. `{module.NAME}` is a constant, and `:bytes` makes it a size.
_LIMITS = """
Entry | name | {limits.NAME_CHARACTERS} characters |
| text; of a `document` | {limits.TEXT_CHARACTERS}; {limits.DOCUMENT_CHARACTERS} characters |
| a note such as `why`, or the reason for a change | {limits.NOTE_CHARACTERS} characters |
| tags, cues of each sort, links in one call, steps of a chain
    | {limits.LIST_ITEMS}, of {limits.ITEM_CHARACTERS} characters each |
| patterns that one path cue's braces expand to | {checks.matchable.MOST_PATTERNS} |
| `details`, `source`, and a newer version's fields
    | {limits.DETAILS_CHARACTERS} characters, {limits.NESTING} levels deep |
| pinned in a project, global ones included | {settings.General.pinned_cap} (`pinned_cap`) |
Check | one, with its example | {limits.CHECK_CHARACTERS} characters, {limits.CHECK_NESTING} levels deep |
| a regex; a count in it | {limits.REGEX_CHARACTERS} characters; {checks.re2_syntax.MOST_REPEATS} |
| a file that `never_code` searches | {limits.CODE_CHARACTERS} characters | not checked, and logged
| a file whose lines `toldonce check` reads | {limits.CHECKED_FILE_BYTES} bytes | not checked, and named
| the search of one file | {checks.code.SECONDS} s
    | not checked, and logged; a slow pattern is left out of files of that size for {checks.code.REST_MINUTES} minutes
Repository | files in `.toldonce/`; the size of one
    | {repository.place.MOST_RULE_FILES}; {repository.place.MOST_RULE_BYTES} bytes | not read, and named
| reading changed files in one hook | {repository.noticing._SECONDS_IN_A_HOOK} s | the next hook reads the rest
Request | arguments of `call`, an MCP message, an HTTP body | {limits.REQUEST_BYTES:bytes} |
| a query; its `k` | {limits.QUERY_CHARACTERS} characters; {limits.RECALL_HITS} |
Hook | payload | {hook._MOST_BYTES:bytes} | silence
| waiting for stdin; in all | {hook._STDIN_SECONDS} s; {hook._TOTAL_SECONDS} s | silence
| shell line; its commands; nested shells and wrappers; nested blocks
    | {limits.SHELL_LINE_CHARACTERS} characters; {text.shell.syntax.MOST_COMMANDS};
    {text.shell.commands.DEEPEST_NESTING}; {text.shell.syntax.DEEPEST_BLOCK}
    | the line is searched for a cue's words, and held if it has them
| files of a shell line's globs and folders | {text.shell.places.MOST_FILES} | git is asked about the rest later
| files of one patch | {clients.patches.MOST_FILES} | the rest are not matched
| lines for the person at once | {store.changes.notices.MOST_AT_ONCE} | the rest wait
Setup | a client's config file | {clients.config.changes.CONFIG_BYTES:bytes} |
Import | all, unpacked | {exchange.files.MOST_BYTES:bytes} |
| Markdown files; the size of one | {exchange.files.MOST_FILES}; {exchange.files.MOST_PAGE_BYTES:bytes} |
| expansion of a ZIP that unpacks to more than {exchange.files.MOST_PAGE_BYTES:bytes}
    | {exchange.files.MOST_EXPANSION} times |
| a file of rules; front matter
    | {exchange.rules.MOST_CHARACTERS}; {exchange.documents.MOST_FRONT_MATTER_CHARACTERS} characters |
| lines of JSON; the length of one | {exchange.json_lines.MOST_LINES}; {limits.REQUEST_BYTES} characters |
| files of a project that are followed; bytes of changed ones that a hook reads at once
    | {exchange.following.stamps.MOST_FOLLOWED}; {exchange.following.noticing.MOST_BYTES_IN_A_HOOK} |
| entries of one file that changed since its last import | {search.pairing.MOST_REWORDED} |
| entries and links of an archive | {store.graph.plain.MOST_ENTRIES}; {store.graph.plain.MOST_LINKS} |
| versions of one entry; places where it was edited apart
    | {store.graph.plain.MOST_VERSIONS}; {model.reconcile.MOST_TIPS} |
Ingest | a line | {clients.transcripts.reader.LINE_BYTES:bytes} | in a transcript, it is passed over with a warning
| a file that is one JSON document | {clients.transcripts.reader.DOCUMENT_BYTES:bytes} |
| the conversations of a chat app's export, unpacked | {clients.transcripts.export_files.EXPORT_BYTES:bytes} |
| one of those, in characters | {clients.transcripts.export_files.CHAT_CHARACTERS} |
| a turn; a command, its output or an event's field
    | {history.identity.TURN_CHARACTERS}; {history.identity.DETAIL_CHARACTERS} characters | its start and end are kept
| embedded part of a turn | {history.index._EMBEDDED_CHARACTERS} characters | the rest is found by words
Learning | a prompt | {text.pasted._READ_CHARACTERS} characters | nothing is learned from the rest
| calls to the optional model | {llm.ModelSettings.daily_calls} a day (`daily_calls`) | the work waits
Model servers | a wait that `Retry-After` asks for | {net.model_client._LONGEST_PAUSE} s | the call fails
| an embedding request; its reply | {search.endpoint._REQUEST_SECONDS} s; {search.endpoint._REPLY_BYTES:bytes}
    | words decide
Backup | free space left by an automatic one | at least {backup.operations._BYTES_LEFT_FREE} bytes
    | none is made, and you are told
Grounding | commits read on a branch; size of a file
    | {upkeep.grounding.history.MOST_COMMITS}; {upkeep.grounding.repository.FILE_BYTES:bytes} | not checked
Sharing | a card; a record | {share.peers.CARD_BYTES:bytes}; {share.records.RECORD_BYTES:bytes} |
| a pack; unpacked | {handoff.packs.PACK_BYTES:bytes}; {handoff.packs.UNPACKED_BYTES:bytes} |
| a note in a pack | {handoff.packs.NOTE_CHARACTERS} characters |
| a patch | {handoff.patches.PATCH_BYTES:bytes} in {handoff.patches.PATCH_FILES} files |
| a passphrase | at least {handoff.packs.PASSPHRASE_CHARACTERS} characters |
| files in a shared folder; a file of records | {share.folder.FOLDER_FILES}; {share.folder.FILE_BYTES:bytes} |
Machines | paired ones; a code's life | {machines.circle.MOST_MACHINES}; {machines.pairing.CODE_HOURS} hours |
| an entry with its history, packed | {share.team_protocol.BLOB_BYTES:bytes} | it stays on its machine
Team server | a request
    | {share.team_protocol.REQUEST_BYTES:bytes}, {share.team_protocol.BATCH_RECORDS} records,
    {team.guard.BODY_SECONDS} s |
| requests for each token | {team.commands.REQUESTS_PER_MINUTE} a minute, by default | 429
| a page of records | {share.team_protocol.PAGE_RECORDS}, or {share.team_protocol.PAGE_BYTES:bytes} | the next page
| a query; its hits | {share.team_protocol.QUERY_CHARACTERS} characters; {share.team_protocol.MOST_HITS} |
| an invite; projects in an organisation
    | {share.team_protocol.INVITE_DAYS} days; {team.records.PROJECTS_PER_ORGANISATION} |
| a member's machines | {share.team_protocol.MOST_MACHINES} |
| a private feed | {share.team_protocol.PRIVATE_BYTES:bytes}, {share.team_protocol.PRIVATE_BLOBS} blobs |
| a blob of it, or a pack left for a member | {share.team_protocol.BLOB_BYTES:bytes} |
| packs from one machine that wait for one member | {share.team_protocol.WAITING_PACKS} |
| age of a pack that waits | {share.team_protocol.PACK_DAYS} days | it is no longer offered
| age of an event in the audit log | {team.audit.KEPT_DAYS} days (`--audit-days`) | it is deleted
Web UI | a form; the sign-in form | {limits.REQUEST_BYTES:bytes}; {web.site._SMALL_FORM_BYTES:bytes} |
| a password | {ipc.web_access.SHORTEST_PASSWORD} to {ipc.web_access.LONGEST_PASSWORD} characters |
| wrong passwords | {web.login.PASSWORD_TRIES_A_MINUTE} a minute | 429
| entries and links on the map
    | {web.pages.star_map.MOST_STARS}; {web.pages.star_map.MOST_LINKS} | the faintest are left out
Proxy | a request's body; waiting for memory
    | {proxy.formats.MOST_BYTES_READ:bytes}; {proxy.memory_worker.LOOKUP_SECONDS} s | it is forwarded unchanged
| background responses that await their answer | {proxy.memory_worker._MOST_AWAITED_ANSWERS}
    | the oldest one's answer is not recorded
"""


def limits() -> str:
    rows = re.sub(r"\{([\w.]+)(:bytes)?\}", _constant, _LIMITS.replace("\n    ", " ")).strip().splitlines()
    return _table(["Area", "What", "Limit", "Past it"], [[cell.strip() for cell in row.split("|")] for row in rows])


def settings() -> str:
    """Return a row for each field of each section, described by the comment beside it."""
    rows = []
    for section, shape in SETTINGS.items():
        comments = dict(re.findall(r"^    (\w+): .*?  # (.*)$", inspect.getsource(shape), flags=re.MULTILINE))
        table = f"[`[{section}]`]({_PAGES.get(section, section)}.md)" if section else "none"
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
