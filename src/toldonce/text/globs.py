"""Path cues: gitignore-style globs from the project's root, with `{ts,tsx}` braces."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

_MOST_ALTERNATIVES = 256
_WILD = re.compile(r"[*?\[\\]")


def matching_glob(globs: Sequence[str], path: str) -> str | None:
    """Return the most specific glob that matches the path, unless a later `!glob` takes the path out again."""
    matched: list[str] = []
    for glob in globs:
        if _is_match(glob, path):
            matched = [] if glob.startswith("!") else [*matched, glob]
    if len(matched) < 2:
        return matched[0] if matched else None
    return max(matched, key=lambda glob: len(_WILD.sub("", glob)))


@lru_cache(maxsize=256)  # many rules have the same globs, and meet one path after another
def _is_match(glob: str, path: str) -> bool:
    names = path.split("/")
    return any(_matches(choice, names) for choice in alternatives(glob.removeprefix("!")))


@lru_cache(maxsize=4096)
def alternatives(glob: str) -> tuple[str, ...]:
    """Return the glob with its braces expanded."""
    expanded = [glob]
    if "{" in glob:
        import bracex

        try:
            expanded = bracex.expand(glob, keep_escapes=True, limit=_MOST_ALTERNATIVES)
        except bracex.ExpansionLimitException:
            return ()
    return tuple(choice.strip().removeprefix(".") if choice.startswith("./") else choice.strip() for choice in expanded)


def glob_keys(glob: str) -> set[str]:
    """Return the glob's keys in the index. Any path that it matches has one of them among its `path_keys`."""
    return set() if glob.startswith("!") else {_key(choice) for choice in alternatives(glob)}


def path_keys(path: str) -> set[str]:
    names = path.split("/")[:64]
    keys: set[str] = set()
    for depth, name in enumerate(names):
        for ending in ("", name, *(name[dot.start() :] for dot in re.finditer(r"\.", name))):
            keys.update(f"{'/'.join(names[:length])}|{ending}" for length in range(depth + 2))
    return keys


def _key(glob: str) -> str:
    """Return the folders that it starts with, and a whole name or an extension that it needs further down."""
    names = glob.strip("/").split("/")
    fixed = 0
    while "/" in glob.rstrip("/") and fixed < len(names) and not _WILD.search(names[fixed]):
        fixed += 1
    whole = [name for name in names[fixed:] if not _WILD.search(name)]
    extension = re.search(r"\.[^*?\[\]\\]*$", names[-1]) if names[fixed:] else None
    return f"{'/'.join(names[:fixed])}|{whole[-1] if whole else extension[0] if extension else ''}"


def _matches(glob: str, names: list[str]) -> bool:
    """Match name by name, as one regular expression for a glob of many stars would take for ever to fail."""
    parts = glob.strip("/").split("/")
    if "/" not in glob.rstrip("/"):
        return any(_name_matches(parts[0], name) for name in names)
    depths = [0]  # how many names the parts so far can take up
    for position, part in enumerate(parts):
        if part == "**":
            depths = list(range(depths[0] + (position == len(parts) - 1), len(names) + 1))
        else:
            depths = [depth + 1 for depth in depths if depth < len(names) and _name_matches(part, names[depth])]
        if not depths:
            return False
    return True  # what is left of the path lies in the folder that matched


def _name_matches(part: str, name: str) -> bool:
    # Equality comes first, for routes such as `app/[id]/page.tsx`.
    if part == name or not _WILD.search(part):
        return part == name
    if part[0] == "*" and not _WILD.search(part, 1):
        return name.endswith(part[1:])
    return fnmatchcase(name, re.sub(r"\\(.)", r"[\1]", part).replace("[^", "[!"))
