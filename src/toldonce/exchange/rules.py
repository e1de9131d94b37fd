"""An agent's instruction file (AGENTS.md, CLAUDE.md, GEMINI.md, a Cursor rule) as one entry for each rule."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from toldonce import limits
from toldonce.errors import TooLarge
from toldonce.exchange.cues import Cues, infer_cues
from toldonce.exchange.documents import Document
from toldonce.exchange.drafts import Draft, draft
from toldonce.exchange.passages import Passage, passages
from toldonce.model.entry import Content
from toldonce.store.validate import with_its_flag
from toldonce.text.display import clip, slug

MOST_CHARACTERS = 1_000_000
INCLUDE = re.compile(r"^@(\S+\.md)[ \t]*$", re.MULTILINE)
_NAMES = ("agents.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md", ".cursorrules")
_FOLDERS = re.compile(r"(?:^|/)(?:\.(?:cursor|claude)/rules/|\.github/(?:copilot-instructions\.md|instructions/))")
_SAYS_NOTHING = re.compile(r"(?i)(?:key |general |other |important )?(?:rules|guidelines|notes|instructions|overview)")
_ABOUT_THE_FILE = re.compile(r"This (?:file|document|guide) (?:provides|gives|contains) (?:guidance|context)[^\n]*")
_INDEX_LINE = re.compile(r"\[[^\]]+\]\([^):]+\.md\)|`?[\w./-]+\.md`?\s*[-—–:]")
_NEGATIVE = re.compile(r"(?i)\b(?:never|not|don['’]ts?|avoid|forbidden)(?: (?:to )?(?:do|use))?\W*$")
_LEFT_OUT_OF_NAMES = frozenset(
    """a an the is are was be been to of in on for and or we i you it its that this these those with as at by our your
    their from always should must please can will may all any each make sure ensure use using via into there has have do
    when if e g eg etc also only just very them they so than then such which important note""".split()  # noqa: SIM905
)
_MOST_CUES_OF_A_DESCRIPTION = 3


def is_rules_file(path: str) -> bool:
    name = PurePosixPath(path).name.lower()
    return name in _NAMES or name.endswith(".mdc") or bool(_FOLDERS.search(path) and name.endswith(".md"))


def rules_in(document: Document) -> Iterator[Draft]:
    if len(document.body) > MOST_CHARACTERS:
        raise TooLarge(f"{document.shown} has more than {MOST_CHARACTERS:,} characters, too many for a file of rules.")
    always = document.flag("alwaysapply")
    globs = [] if always else [each for key in ("globs", "paths", "applyto") for each in document.items(key)]
    globs = [each for each in globs if each.strip("*/")]
    when = [clip(description, limits.ITEM_CHARACTERS)] if (description := document.text("description")) else []
    folder = _folder_of(document.file)
    is_index = PurePosixPath(document.file).name.lower() == "memory.md"
    for passage in passages(INCLUDE.sub("", document.prose)):
        if _ABOUT_THE_FILE.fullmatch(passage.text) or (is_index and _INDEX_LINE.match(passage.text)):
            continue
        text = _in_context(passage)
        cues = _scoped(cues_of(text, is_rule=passage.is_rule), folder, globs)
        content = Content(
            kind="rule" if passage.is_rule else "observation",
            name=short_name(_title(passage)),
            text=text,
            tags=[tag for heading in passage.headings[-2:] if (tag := slug(heading))],
            when=when,
            pinned=always and passage.is_rule and not folder,
            weight=0.5 if passage.is_rule else 0.3,
            **cues._asdict(),
        )
        yield draft(content, document.file, document.at(passage.line), "made")


def cues_of(text: str, *, is_rule: bool) -> Cues:
    """A map of the repository, or a list of its commands, would come up at every step."""
    cues = infer_cues(text)
    if is_rule:
        return cues
    paths, commands = (each if len(each) <= _MOST_CUES_OF_A_DESCRIPTION else [] for each in cues[:2])
    return Cues(paths, commands, cues.forbids)


def short_name(text: str) -> str:
    """The first few telling words. Empty when there are none."""
    text = re.sub(r"(?i)\b(?:do not|don['’]t|must not)\b", "never", re.sub(r"\]\([^)]*\)|https?://\S+", "", text[:400]))
    text = re.sub(r"`[^`\s]*/([^`\s/*]+)[/*]*`", r"\1", text.partition("```")[0])
    words: list[str] = []
    for clause in re.split(r"[.;:!?](?:\*\*)?\s|\s(?:[—–(]|-+\s)\s?|(?<=`),? or ", text):
        words += [word for word in slug(re.sub(r"['’]", "", clause)).split("-") if word not in _LEFT_OUT_OF_NAMES]
        if len(words := list(dict.fromkeys(filter(None, words)))) >= 3:
            break
    words = words[:5]
    while len(words) > 1 and (
        len("-".join(words)) > 40 or words[-1] in ("not", "never", "instead", "rather", "before")
    ):
        words.pop()
    return with_its_flag("-".join(words)[:40], clause)


def _title(passage: Passage) -> str:
    context = passage.lead.strip() or "".join(passage.headings[-1:])
    if _NEGATIVE.search(context) and not re.match(r"(?i)\W*(?:never|do not|don['’]t|no|avoid)\b", passage.text):
        return f"never {passage.text}"
    return passage.text if passage.is_rule else f"{''.join(passage.headings[-1:])}: {passage.text}"


def _in_context(passage: Passage) -> str:
    telling = [heading for heading in passage.headings if heading and not _SAYS_NOTHING.fullmatch(heading)]
    context = " ".join(filter(None, [f"{telling[-1]}:" if telling else "", passage.lead]))
    starts_a_line = passage.text.startswith(("```", "~~~", "|", "- ", ">"))
    return f"{context}{chr(10) if starts_a_line else ' '}{passage.text}" if context else passage.text


def _folder_of(file: str) -> str:
    """The folder of the project to which a nested file applies."""
    if file.startswith(("/", "~")) or not is_rules_file(file):
        return ""
    folders = PurePosixPath(file).parts[:-1]
    visible = next((position for position, name in enumerate(folders) if name.startswith(".")), len(folders))
    return "".join(re.sub(r"([\[\]{}*?!#])", r"\\\1", name) + "/" for name in folders[:visible])


def _scoped(cues: Cues, folder: str, globs: list[str]) -> Cues:
    paths = globs or cues.paths
    if folder:
        paths = [_below(folder, each) for each in paths] or [f"/{folder}"]
    # A hold knows no folder, so a rule for one part of the project only comes as context.
    if folder or any("/" in each.removeprefix("**/") for each in globs):
        return Cues(paths, cues.commands + cues.forbids, [])
    return Cues(paths, cues.commands, cues.forbids)


def _below(folder: str, glob: str) -> str:
    if glob.lstrip("/").startswith(folder):
        return glob
    return folder + (glob.lstrip("/") if "/" in glob.rstrip("/") else f"**/{glob}")
