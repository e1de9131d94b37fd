"""The process that runs ast-grep, which can crash, and holds the GIL for as long as a rule takes. `code.py` owns it.

It answers a request on stdin step by step: its process id, None once the text is parsed, and for each pattern its
matches, or why it is not valid. Each comes with the processor time so far, which shows what was slow if a deadline
passes. It ends with its stdin.
"""

import faulthandler
import marshal
import os
import re
import sys
import time
from bisect import bisect_left, bisect_right
from functools import lru_cache
from typing import Any

from ast_grep_py import SgNode, SgRoot

from toldonce.checks.code_rules import config_for

_MOST_MATCHED = 20_000_000  # characters. Matches can hold each other, so they can be far longer than the file
_MOST_PARTS = 3  # a search compiles its rule anew, so more parts than this cost as much as the whole


def main() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the user's code
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        seconds, language, text, patterns, lines = marshal.load(sys.stdin.buffer)
        # This timer needs no GIL. It ends a search whose owner was killed before it could.
        faulthandler.dump_traceback_later(seconds + 1, exit=True)
        _send(os.getpid())
        root = _parsed(text, language)
        _send(None)
        parts = _parts(root, lines) if lines else [root]
        for pattern in patterns:
            _send(_matches(parts if isinstance(pattern, str) else [root], pattern, language, lines))
        faulthandler.cancel_dump_traceback_later()


def _parts(root: SgNode, lines: set[int]) -> list[SgNode]:
    """Return the top nodes from the first of the lines to the last, or the root if they are many."""
    nodes = root.children()
    start = bisect_left(nodes, min(lines), key=lambda node: _lines(node)[1])
    end = bisect_right(nodes, max(lines), key=lambda node: _lines(node)[0])
    return nodes[start:end] if end - start <= _MOST_PARTS else [root]


def _send(answer: Any) -> None:
    sys.stdout.buffer.write(marshal.dumps((time.process_time(), answer)))
    sys.stdout.buffer.flush()


@lru_cache(maxsize=2)  # what one edit leaves is what the next one finds
def _parsed(text: str, language: str) -> SgNode:
    return SgRoot(text, language).root()


@lru_cache(maxsize=4096)
def _config(pattern: bytes, language: str) -> Any:
    return config_for(marshal.loads(pattern), language)


def _matches(parts: list[SgNode], pattern: Any, language: str, lines: set[int] | None) -> object:
    """Return the matches, or why the pattern is not valid, or None if it matches too much."""
    try:
        config = _config(marshal.dumps(pattern, 2), language)  # version 2 gives equal values equal bytes
        nodes = [node for part in parts for node in part.find_all(config)]
    except BaseException as error:  # a panic in Rust is no Exception
        return re.split(r"\n +\d+: ", str(error).partition("\n\nStack")[0])[-1].strip()[:300]
    matches, size = [], 0
    for node in nodes:
        if not lines or _touches(node, lines):
            matches.append((node.text(), *_lines(node)))
            if (size := size + len(matches[-1][0])) > _MOST_MATCHED:
                return None
    return matches


def _lines(node: SgNode) -> tuple[int, int]:
    place = node.range()
    first, end = place.start.line + 1, place.end
    return first, max(first, end.line + (end.column > 0))


def _touches(node: SgNode, lines: set[int]) -> bool:
    first, last = _lines(node)
    return not lines.isdisjoint(range(first, last + 1))


if __name__ == "__main__":
    main()
