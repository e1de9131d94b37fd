"""The line of a failed command's output that says most."""

import re

from toldonce.text.display import clip

_READ_CHARACTERS = 10_000
_HEAD, _TAIL = 900, 1900  # a stored transcript keeps these too, so both copies of a failure give one error line
_COLOURS = re.compile(r"\x1b\[[\d;]*\w")
_BOILERPLATE = re.compile(
    r"\W*(?:exit (?:code|status):? \d+|traceback .*|.*complete log of this run.*|\d+ \w+.* in [\d.]+s.*)?\W*", re.I
)
# Quoted source, and a task runner's summary.
_UNINFORMATIVE = re.compile(r"^\W*\d+ \||exited with|(?:task|command) failed|\*\*\* \[|\b0 (?:errors|fail)", re.I)
_NAMED_ERROR = re.compile(r"\b\w*(?:Error|Exception)\b: |\b(?:fatal|panic|error|ERROR|ERR!)(?:\[\w+\]| TS\d+)?[: ]")
_TROUBLE = re.compile(r"error|fail|not found|no such|denied|refused|cannot|can't|unable|missing|invalid|unknown", re.I)


def both_ends(output: str) -> str:
    """Return as much of an output as is read. Redact that before it is cut further."""
    is_long = len(output) > 2 * _READ_CHARACTERS
    return f"{output[:_READ_CHARACTERS]}\n{output[-_READ_CHARACTERS:]}" if is_long else output


def error_line(output: str) -> str:
    """Return the line of an output that best names the cause."""
    text = _COLOURS.sub("", output if len(output) < _HEAD + _TAIL else f"{output[:_HEAD]}\n{output[-_TAIL:]}")
    lines = [line for line in text.splitlines() if not _BOILERPLATE.fullmatch(line[:200])]
    # Python ends with the cause; compilers and most other tools begin with it.
    ordered = lines[::-1] if "Traceback" in text else lines
    for pattern in (_NAMED_ERROR, _TROUBLE):
        for line in ordered:
            if pattern.search(line[:400]) and not _UNINFORMATIVE.search(line[:400]):
                return clip(line, 240)
    return clip(lines[-1], 240) if lines else ""
