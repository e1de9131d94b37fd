"""Telling a program's output, pasted with no fence around it, from the words that a person typed beside it."""

import re

from toldonce.text.pasted import LEFT_OUT

FAILURE_LEFT_OUT = "[pasted output of a failure]"
_READ_CHARACTERS = 20_000
_OF_A_PROGRAM = re.compile(
    r"""\s*(?:[$❯➜⎿⏺✓✔✗✘×│┌└├]\s|[-=*_]{3}|Traceback\ \(|File\ ".*",\ line\ \d|at\ \S.*:\d+\)?$
        |npm\ (?:ERR|WARN|error)
        |\[?\d{4}[-/]\d\d[-/]\d\d[T\ ]\d\d:|\[?\d\d:\d\d:\d\d
        |\[?(?:FAIL|FAILED|PASS|ERROR|WARN|WARNING|INFO|DEBUG)\b
        |(?:[\w.]*(?:Error|Exception)|error(?:\[\w+\])?|fatal|panic|remote|warning|hint):[ ]
        |[\w./-]+\.\w+:\d+(?::\d+)?:\ )""",
    re.VERBOSE,
)
_FAILS = re.compile(r"(?i)fail|error|exception|traceback|panic|fatal|[✗✘×]")


def without_output(message: str) -> str:
    """Return it with a mark in place of each run of output: from a line that looks so to the next empty one."""
    paragraphs: list[str] = []
    in_output = False
    for paragraph in re.split(r"\n\s*\n", message[:_READ_CHARACTERS]):
        lines = paragraph.split("\n")
        first = next((at for at, line in enumerate(lines) if _OF_A_PROGRAM.match(line[:300])), None)
        if in_output and (first is not None or paragraph[:1].isspace()):
            continue
        # One line may as well be typed, as in "error: you forgot the tests", and three dashes may be a rule.
        in_output = first is not None and sum(bool(line.strip("-=*_ ")) for line in lines[first:]) > 1
        if in_output and first is not None:
            mark = FAILURE_LEFT_OUT if _FAILS.search(message[:_READ_CHARACTERS]) else LEFT_OUT
            paragraph = "\n".join([*lines[:first], mark])
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)
