"""Code that moves in the usual order: first into its new file, then out of the old one.

The first half looks like a copy. It is let through, and is a breach only if both files still have it at the next
commit or finish.
"""

import os
from collections.abc import Iterator

from toldonce.checks.rules import Area, Breach
from toldonce.checks.work import Fact, Work, digest
from toldonce.text.lines import lines_of, read_text

_RUN = 3  # how many lines in a row must be the same
_MOST_SOURCES = 8


def as_copy(breach: Breach, work: Work, now: int) -> Fact | None:
    """Return the fact to keep in place of a breach that comes, with its neighbours, from a file that was read."""
    edit, rule = breach.edit, breach.rule
    if not (edit and edit.added and not breach.is_late) or rule.check.verb == "never_remove":
        return None
    added = _filled(edit.added)
    whole, quoted = _filled(lines_of(edit.after)) or added, breach.quote.strip().partition("\n")[0]
    places = [at for at, line in enumerate(whole) if quoted in line and line in added][:1]
    runs = [whole[max(start, 0) : start + _RUN] for at in places for start in range(at - _RUN + 1, at + 1)]
    runs = [run for run in runs if (len(run) == _RUN or edit.source) and set(run) <= set(added)]
    seen = sorted([*work.of("read", breach.root), *work.of("changed", breach.root)], key=lambda fact: -fact.at)
    # Not `relpath`, which raises for a source on another drive.
    origin, inside = os.path.realpath(edit.source) if edit.source else "", os.path.join(breach.root, "")
    copied = [origin.removeprefix(inside).replace(os.sep, "/")] if origin.startswith(inside) else []
    sources = [path for path in dict.fromkeys([*copied, *(fact.subject for fact in seen)]) if path != breach.path]
    for source in [path for path in sources if rule.counts(path) and not path.startswith("..")][:_MOST_SOURCES]:
        text = "\n".join(["", *_filled(lines_of(read_text(os.path.join(breach.root, source)))), ""]) if runs else ""
        if any("\n".join(["", *run, ""]) in text for run in runs):
            work.added.append(Fact("read", breach.root, source, now))
            subject = f"{rule.key} {_short(whole[places[0]])} {digest(breach.path)} {digest(source)}"
            return Fact("copied", breach.root, subject, now)
    return None


def left_in_both(area: Area, work: Work) -> Iterator[Breach]:
    """Yield a breach for each such line that was not taken out of its old file after all."""
    if not (copies := work.of("copied", area.root)):
        return
    rules = {rule.key: rule for rule in area.in_force(area.rulebook.with_verb("never_write", "never_code"))}
    paths = {
        digest(fact.subject): fact.subject for fact in (*work.of("read", area.root), *work.of("changed", area.root))
    }
    for copy in copies:
        key, line, *files = copy.subject.split(" ")
        path, source = (paths.get(file) for file in files)
        if (
            key in rules
            and path
            and source
            and _find(area.root, source, line)
            and (found := _find(area.root, path, line))
        ):
            yield Breach(rules[key], area.root, copy.subject, path, *found, is_late=True)


def _find(root: str, path: str, line: str) -> tuple[int, str] | None:
    numbered = enumerate(lines_of(read_text(os.path.join(root, path))), 1)
    return next(((number, text) for number, text in numbered if _short(text.strip()) == line), None)


def _short(line: str) -> str:
    """Return too little of a hash to guess a secret from."""
    return digest(line)[:5]


def _filled(lines: tuple[str, ...] | list[str]) -> list[str]:
    return list(filter(None, map(str.strip, lines)))
