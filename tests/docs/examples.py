"""The examples in the user docs: every command, in a block or in prose, and every other fenced block."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(page for page in ROOT.glob("docs/*.md") if page.name != "architecture.md")]
_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
_PROMPT = re.compile(r"^\w*\$ +")
_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?:^|\s+)#.*""")
_OPTIONAL = re.compile(r" \[[^\]]*\]")
_CALLS_US = re.compile(r"(?:^|\$\()(?:\w+=\S+ )*toldonce(?:-hook)? ")


def examples_in(page):
    """Return a page's examples. A command is one line; any other block starts with its fence and language."""
    found = []
    for language, text in _FENCED.findall(page):
        if language == "console":
            found += _commands("\n".join(filter(_PROMPT.match, text.splitlines())))
        elif language in ("sh", "bash", "shell") or (not language and _CALLS_US.match(text)):
            found += _commands(text)
        else:
            found.append(f"```{language}\n{_without_comments(text) if language == 'toml' else text}")
    spans = (" ".join(span.split()) for span in re.findall(r"`([^`]+)`", _FENCED.sub("", page)))
    # In prose, brackets mark what a synopsis leaves optional.
    return found + [_OPTIONAL.sub("", span) for span in spans if _CALLS_US.search(span)]


def documented():
    """Return each example with the name of a page that has it."""
    return {example: page.name for page in PAGES for example in examples_in(page.read_text(encoding="utf-8"))}


def is_covered(example, run):
    """Whether an example is among those that are run. A command's bare name is covered by any use of it."""
    is_a_name = re.fullmatch(r"toldonce( [a-z]+){1,2}", example)
    return example in run or bool(is_a_name and any(each.startswith(f"{example} ") for each in run))


def filled(example, values):
    """Put values in place of an example's placeholders, hosts and paths."""
    for placeholder in values:
        assert placeholder in example, f"{example!r} has no {placeholder!r}"
    if not values:
        return example
    quote = str if example.startswith("```") else shlex.quote
    longest_first = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: quote(str(values[found[0]])), example)


def _without_comments(text):
    return "".join(f"{code}\n" for line in text.splitlines() if (code := _COMMENT.sub(r"\1", line).rstrip()))


def _commands(text):
    lines = _without_comments(text.replace("\\\n", " ")).splitlines()
    return [" ".join(_PROMPT.sub("", line.strip()).split()) for line in lines]
