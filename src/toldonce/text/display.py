"""Making text fit to show: names, safe characters, cuts and counts."""

import os
import re
import unicodedata
from collections.abc import Sequence

from toldonce import limits
from toldonce.text.hidden import without_hidden

# Terminal escapes can make shown text read as something else.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Clients wrap hook text and messages in tags such as <system-reminder>; stored text must not close or open one.
_WRAPPER_TAG = re.compile(
    r"<(?=\s{0,8}/?\s{0,8}(?:system[-_](?:reminder|message|notification)|[\w-]{0,40}[-_]hook|untrusted[-_]\w+"
    r"|hook[-_](?:context|prompt|output|feedback)|toldonce[\w-]*|function_results|tool_(?:result|response|use_error)"
    r"|user_(?:instructions|query)|(?:environment|session|loaded|project)_context|(?-i:INSTRUCTIONS))"
    r"(?:\s[^<>]{0,200})?/?>)",
    re.IGNORECASE,
)
_QUOTED_OR_SPACE = r"""((?<!\w)(?:(["'`])[\S \t]{0,200}?\2|[“„«][\S \t]{0,200}?[”“»])(?!\w))|\s+"""


def slug(text: str) -> str:
    """Return it in kebab-case, in any alphabet: safe as a file name, and empty if it has no letter or digit."""
    name = kebab_case(text)
    # An emoji leaves its variation selector behind, which counts as a mark.
    return name if name.isascii() else kebab_case(without_hidden(name))


def kebab_case(text: str) -> str:
    """Return what `slug` does, but with hidden marks. Stored digests of imported entries are made of this."""
    folded = unicodedata.normalize("NFKC", text[: limits.NAME_CHARACTERS * 4]).lower()
    kept = "".join(letter if unicodedata.category(letter)[0] in "LNM" else " " for letter in folded)
    return "-".join(kept.split())[: limits.NAME_CHARACTERS].rstrip("-")


def printable(text: str) -> str:
    """Return the text without control codes and hidden characters, which what was stored earlier may hold."""
    return without_hidden(_CONTROLS.sub("", text))


def one_line(text: str) -> str:
    """Collapse white space, except the spaces and tabs in a quotation or in code, which may be the point."""
    if "  " not in text and "\t" not in text:
        return " ".join(text.split())
    return re.sub(_QUOTED_OR_SPACE, lambda found: found[1] or " ", text).strip()


def clip(text: str, characters: int) -> str:
    """Return one line of at most that many characters."""
    line = one_line(printable(text[: characters * 4]))
    return line if len(line) <= characters and len(text) <= characters * 4 else line[: characters - 1].rstrip() + "…"


def for_model(text: str) -> str:
    return _WRAPPER_TAG.sub("‹", printable(text))


def encodable(text: str) -> str:
    """Replace halves of surrogate pairs, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def possible_path(text: str) -> str:
    """Return the text without what no path can hold, on which the system's calls raise."""
    try:
        os.fsencode(text)
    except UnicodeError:
        text = encodable(text)
    return text.replace("\0", "")


def comma_separated(text: str) -> list[str]:
    """Split at commas, except inside braces, which belong to a glob."""
    return [item.strip() for item in re.split(r",(?![^{}]{0,200}\})", text) if item.strip()]


def counted(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """Return a list such as `a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def name_or_count(names: Sequence[str], singular: str) -> str:
    return names[0] if len(names) == 1 else counted(len(names), singular)


_CODE = re.compile(r"```.*?(?:```|$)|`[^`\n]*`|https?://\S+|\[Image[^\]]*\]", re.DOTALL)


def plain_words(text: str) -> str:
    """Return the text in lower case, without code, links and apostrophes."""
    return re.sub(r"['’]", "", _CODE.sub(" code ", encodable(text))).lower().strip()
