"""The files, names, scripts and values that an entry relies on."""

import re
from dataclasses import dataclass
from functools import cached_property

from toldonce.model.entry import CUE_FIELDS, FIELDS, WRITTEN_KINDS
from toldonce.store import scans
from toldonce.store.store import Store
from toldonce.text.globs import alternatives
from toldonce.upkeep.grounding.outline import file_type_of
from toldonce.upkeep.values import setting_terms, tokens_in

TEXT_CHARACTERS = 4000  # of each field
# An instruction goes out of date with the repository. Other notes explain the past, and stay true.
CHECKED_NOTES = ("how",)
PATH_FIELDS = tuple(name for name in CUE_FIELDS if FIELDS[name].matches == "path")
COMMAND_FIELDS = tuple(name for name in CUE_FIELDS if FIELDS[name].matches == "command")
# An entry does not rely on a command that it forbids.
_CHECKED_COMMANDS = tuple(name for name in COMMAND_FIELDS if name != "forbids")
_CHECKED_KINDS = (*WRITTEN_KINDS, "lesson")
_GONE = r"removed|deleted|dropped|replaced|renamed|retired"
# "We removed legacy.py" is confirmed by the deletion, which is often committed after the entry is written.
_REPORTED_GONE = re.compile(
    rf"\b(?:(?:{_GONE}|instead of|rather than|formerly|used to be|replaces|no longer \w+|moved (?:away )?from)"
    r"(?: (?:the|our|old|legacy|file|function|class|script|port))* \S+"
    rf"|(?<!\S)\S+(?: (?:file|function|class|script|target))? (?:was|is|has been|got) (?:now )?(?:{_GONE}|gone)\b)",
    re.IGNORECASE,
)
# A quick test before the slow pattern above.
_MAY_REPORT_GONE = re.compile(rf"{_GONE}|gone|instead|rather|formerly|used to|replaces|no longer|moved", re.IGNORECASE)
_ATOM = re.compile(r"[\w@$./:+-]*[\w/]", re.ASCII)
_FOLDERS_OF_FILE = re.compile(r"(?<![\w./:-])[\w./-]+/(?=[\w-]+\.[a-z])", re.ASCII)
_IDENTIFIER = re.compile(r"[\w$]+", re.ASCII)
_CODE_SPAN = re.compile(r"`[^`\n]+`")
_NOUNS = r"(?:function|method|class|helper|fixture|type|interface|constant|variable|table|hook)"
_CONFIG_NOUNS = r"(?:setting|option|flag|key|variable)"
_RUN_BY = {
    "make": r"g?make(?: -C \S+| -\S+| \w+=\S+)*",
    "npm": r"(?:npm|pnpm|yarn|bun|turbo|deno)(?: (?:--filter|-w|workspace) \S+| -\S+)*(?: run| run-script| task)?",
    "composer": r"composer(?: run)?",
    "python": r"(?:(?:uv|poetry|pdm|hatch|pipenv|rye) run|poe|pdm|task|tox -e)",
}
_ANY_RUNNER = "|".join([*_RUN_BY.values(), "just", "rake"])


@dataclass(slots=True)
class Claim:
    """As much of an entry as grounding reads."""

    id: str
    version_id: str
    name: str
    kind: str
    text: str
    paths: list[str]
    commands: list[str]
    commit: str | None
    branch: str | None
    written: int  # in seconds since 1970


def claims_of(store: Store, project: str) -> list[Claim]:
    """Return the project's entries that are in force and that a commit can outdate."""
    texts = ("text", *CHECKED_NOTES)
    names = (*texts, *PATH_FIELDS, *_CHECKED_COMMANDS, "commit", "branch")
    claims = []
    for entry in scans.fields_in_force(store.db, project, _CHECKED_KINDS, names):
        fields = entry.fields
        text = "\n".join((fields[name] or "")[:TEXT_CHARACTERS] for name in texts)
        claim = Claim(
            id=entry.id,
            version_id=entry.version_id,
            name=entry.name,
            kind=entry.kind,
            text="" if entry.kind == "document" else text,
            paths=[cue for name in PATH_FIELDS for cue in fields[name] or ()],
            commands=[cue for name in _CHECKED_COMMANDS for cue in fields[name] or ()],
            commit=fields["commit"],
            branch=fields["branch"],
            written=entry.at_commit_since,
        )
        claims.append(claim)
    return claims


class Mentions:
    """What one entry names, parsed as far as it is asked for."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        # What a rejection names was turned down, so its absence outdates nothing.
        text = "" if claim.kind == "rejection" else "\n".join([claim.text, *claim.commands])
        self.text = _REPORTED_GONE.sub(" ", text) if _MAY_REPORT_GONE.search(text) else text
        self.atoms = set(_ATOM.findall(self.text))
        self.identifiers = self.atoms.union(_IDENTIFIER.findall(self.text))
        self._prose = _FOLDERS_OF_FILE.sub("", self.text) if "/" in self.text else self.text
        self.tokens = tokens_in(self._prose)

    @cached_property
    def terms(self) -> set[str]:
        return setting_terms(f"{self.claim.name} {self._prose}")

    @cached_property
    def files_in_text(self) -> set[str]:
        """Paths, or ends of paths. A folder's has a slash in it or after it."""
        bare = (atom.partition(":")[0].removeprefix("./") for atom in self.atoms)
        return {atom for atom in bare if "." in atom or "/" in atom or (atom.endswith("file") and atom[0].isupper())}

    @cached_property
    def files_in_cues(self) -> set[str]:
        """The path cues; of a glob, the folder that it starts with."""
        return {fixed for cue in self.claim.paths for glob in alternatives(cue) if (fixed := fixed_part(glob))}

    def names_file(self, path: str) -> bool:
        return any(is_end_of(mention, path) for mention in self.files_in_text | self.files_in_cues)

    def names_symbol(self, name: str, path: str) -> bool:
        """Return whether the entry names the symbol. A plain word such as `charge` must be written as code."""
        if is_shaped_like_code(name):
            return True
        word = rf"(?<![\w$-]){re.escape(name)}(?![\w$/-]|\.(?:py|[jt]sx?|go|rs|rb)\b)"
        nouns = _CONFIG_NOUNS if file_type_of(path) == "config" else _NOUNS
        as_code = rf"{word}(?:\(| {nouns}\b)|\b{nouns} {word}|\b[A-Z]\w+(?:\.|::|#){word}|`{word}`"
        if re.search(as_code, self.text):
            return True
        is_in_backticks = any(re.search(word, span) for span in _CODE_SPAN.findall(self.text))
        is_proper_noun = bool(name[0].isupper() and re.search(rf"[\w,] {word}", self.text))
        return self.names_file(path) and (is_in_backticks or is_proper_noun)

    def names_script(self, name: str, runner: str) -> bool:
        """Return whether the entry names the script, and not as that of another runner."""
        word = rf"(?<![\w:/.-]){re.escape(name)}(?![\w/-]|[:.]\w)"
        if re.search(rf"\b{_RUN_BY.get(runner, runner)} {word}", self.text):
            return True
        if re.search(rf"\b(?:{_ANY_RUNNER}) {word}", self.text):
            return False
        alone = rf"`{word}[ `]|{word}`? (?:script|target|recipe)\b|\b(?:script|target|recipe) `?{word}"
        is_command = any(command.partition(" ")[0] == name for command in self.claim.commands)
        return is_command or bool(re.search(word if re.search("[:_-]", name) else alone, self.text))


def is_shaped_like_code(name: str) -> bool:
    return bool(re.search(r"_|[a-z\d][A-Z]|^--", name))


def fixed_part(glob: str) -> str:
    """Return a glob up to the last slash before its first wildcard, or all of it if it has none."""
    if glob.startswith("!"):
        return ""
    wild = re.search(r"[*?\[{]", glob)
    return (glob[: glob.rfind("/", 0, wild.start()) + 1] if wild else glob).lstrip("/")


def is_end_of(mention: str, path: str) -> bool:
    return f"/{path}".endswith(f"/{mention.rstrip('/')}")
