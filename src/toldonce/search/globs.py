"""Path cues: gitignore-style globs from the project's root, with `{ts,tsx}` braces."""

import re
from collections.abc import Sequence
from functools import lru_cache

_MOST_ALTERNATIVES = 256
_WILD = re.compile(r"[*?\[\\]")


def matching_glob(globs: Sequence[str], path: str) -> str | None:
    """The most specific glob that matches the path, unless a later `!glob` takes the path out again."""
    matched: list[str] = []
    for glob in globs:
        if any(_matches(each, path) for each in alternatives(glob.removeprefix("!"))):
            matched = [] if glob.startswith("!") else [*matched, glob]
    return max(matched, key=lambda glob: len(_WILD.sub("", glob)), default=None)


@lru_cache(maxsize=4096)
def alternatives(glob: str) -> tuple[str, ...]:
    """The glob with its braces expanded."""
    expanded = [glob]
    if "{" in glob:
        import bracex

        try:
            expanded = bracex.expand(glob, keep_escapes=True, limit=_MOST_ALTERNATIVES)
        except bracex.ExpansionLimitException:
            return ()
    return tuple(each.strip().removeprefix(".") if each.startswith("./") else each.strip() for each in expanded)


def glob_keys(glob: str) -> set[str]:
    """Whatever path the glob matches has one of these among its `path_keys`, so that no query tries every glob."""
    return set() if glob.startswith("!") else {_key(each) for each in alternatives(glob)}


def path_keys(path: str) -> set[str]:
    names = path.split("/")[:64]
    keys: set[str] = set()
    for depth, name in enumerate(names):
        for ending in ("", name, *(name[dot.start() :] for dot in re.finditer(r"\.", name))):
            keys.update(f"{'/'.join(names[:length])}|{ending}" for length in range(depth + 2))
    return keys


def _key(glob: str) -> str:
    """The folders that it starts with, and a whole name or an extension that it needs further down."""
    names = glob.strip("/").split("/")
    fixed = 0
    while "/" in glob.rstrip("/") and fixed < len(names) and not _WILD.search(names[fixed]):
        fixed += 1
    whole = [name for name in names[fixed:] if not _WILD.search(name)]
    extension = re.search(r"\.[^*?\[\]\\]*$", names[-1]) if names[fixed:] else None
    return f"{'/'.join(names[:fixed])}|{whole[-1] if whole else extension[0] if extension else ''}"


def _matches(glob: str, path: str) -> bool:
    if not _WILD.search(glob):
        # Most cues name a file or a folder, and so never load the library.
        where, name = f"/{path}/", f"/{glob.strip('/')}/"
        return where.startswith(name) if "/" in glob.rstrip("/") else name in where
    pattern = _compiled(glob)
    return bool(pattern and pattern.search(path))


@lru_cache(maxsize=4096)
def _compiled(glob: str) -> re.Pattern[str] | None:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        # Runs of stars inside a name mean one star, and each would multiply the matcher's backtracking.
        pattern = GitIgnoreSpecPattern(re.sub(r"(?<=[^/*])\*{2,}|\*{2,}(?=[^/*])", "*", glob)).regex
    except (ValueError, re.error):
        return None
    return pattern if isinstance(pattern, re.Pattern) else None
