"""Replay a repository's history with planted facts, and count the flags.

    python -m bench.grounding REPOSITORY [--facts 3000] [--seed 1] [--padding 100000] [--misses]

Facts about files, functions and values are written at commits all along the history, in varied wording. Whether each
still holds at the end is decided apart from the product: by `ast`, `tomllib`, `json` and git's own rename detection.
A young history outdates little, so `--edits` further commits delete, rename, move and change things in a clone.
"""

import argparse
import ast
import json
import random
import re
import subprocess
import tempfile
import time
import tomllib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from toldonce.model.entry import Content
from toldonce.runtime import Runtime
from toldonce.upkeep.grounding.check import ground
from toldonce.upkeep.grounding.repository import Repository

WORDINGS = {
    "file": ["Read {path} before changing how that works.", "`{path}` is sensitive to import order.", "See {path}."],
    "function": [
        "Always go through `{name}()`.",
        "{name}() in {path} is not thread-safe.",
        "The {name} helper is slow.",
    ],
    "value": [
        "`{name}` is {value}, and that is deliberate.",
        "The {words} setting is {value}.",
        "In {stem} we keep {words} at {value}.",
        "{value} is the agreed figure for {words} in {path}.",
    ],
}
CONSTANT = re.compile(r"([A-Z_]+) = (\d[\d.]*)")


class Fact(NamedTuple):
    kind: str
    path: str
    name: str = ""
    value: str = ""


class Clone:
    def __init__(self, source: Path, folder: Path) -> None:
        self.folder = folder
        self._facts: dict[tuple[str, str], list[Fact]] = {}
        subprocess.run(["git", "clone", "-q", source, folder], check=True)
        self.blobs = Repository(str(folder))
        self.git("checkout", "-q", "-B", "main")

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True).stdout.decode(errors="replace")

    def facts_at(self, commit: str) -> list[Fact]:
        facts = []
        for row in self.git("ls-tree", "-r", "-z", commit).split("\0")[:-1]:
            about, path = row.split("\t")
            if (key := (path, about.split()[2])) not in self._facts:
                is_read = path.endswith((".py", ".toml", "package.json"))
                self._facts[key] = facts_in(path, (self.blobs.text(key[1]) or "") if is_read else "")
            facts += self._facts[key]
        return facts

    def renames_since(self, commit: str) -> dict[str, str]:
        places: dict[str, str] = {}
        log = self.git("log", "--reverse", "--format=", "--name-status", "-M", "--diff-filter=R", f"{commit}..HEAD")
        for _, old, new in (line.split("\t") for line in log.splitlines() if line):
            places = {old: new} | {first: new if now == old else now for first, now in places.items()}
        return places


def facts_in(path: str, text: str) -> list[Fact]:
    facts = [Fact("file", path)] if "." in Path(path).name else []
    with suppress(SyntaxError, ValueError):
        if path.endswith(".py"):
            facts += python_facts(path, ast.parse(text))
        elif text:
            tables = [tomllib.loads(text) if path.endswith(".toml") else json.loads(text)]
            for table in tables:
                tables += [value for value in table.values() if isinstance(value, dict)]
                facts += [Fact("value", path, key, str(value)) for key, value in table.items() if type(value) is int]
    return facts


def python_facts(path: str, module: ast.Module) -> list[Fact]:
    """A function that has become a method, a class or a module's variable is still defined."""
    facts = [Fact("function", path, node.name) for node in module.body if isinstance(node, ast.FunctionDef)]
    facts += [Fact("defined", path, ast.unparse(node.targets[0])) for node in module.body if type(node) is ast.Assign]
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            facts.append(Fact("defined", path, node.name))
        elif isinstance(node, ast.Assign) and (constant := CONSTANT.fullmatch(ast.unparse(node))):
            facts.append(Fact("value", path, *constant.groups()))
    return facts


def edit(clone: Clone, chance: random.Random) -> None:
    """One commit of the kinds that a project sees, half of which outdate nothing."""
    action = chance.choice(["delete", "rename function", "change value", "rename file", "move function", "edit nearby"])
    kind = {"rename function": "function", "move function": "function", "change value": "value"}.get(action, "file")
    fact = chance.choice([fact for fact in clone.facts_at("HEAD") if fact.kind == kind and fact.path.endswith(".py")])
    path, suffix = clone.folder / fact.path, chance.randrange(10**6)
    text = path.read_text()
    if action == "delete":
        path.unlink()
    elif action == "rename function":
        path.write_text(text.replace(f"def {fact.name}(", f"def {fact.name}_{suffix}("))
    elif action == "change value":
        path.write_text(re.sub(rf"(?m)^({fact.name} = )\S+", rf"\g<1>{int(float(fact.value)) * 2 + 7}", text))
    elif action == "rename file":
        path.rename(path.with_stem(f"renamed_{suffix}"))
    elif action == "move function":
        node = next(node for node in ast.parse(text).body if getattr(node, "name", "") == fact.name)
        source = ast.get_source_segment(text, node) or ""
        path.with_stem(f"split_{suffix}").write_text(source + "\n")
        path.write_text(text.replace(source, "def _nothing(): ..."))
    else:
        path.write_text(f"# Reviewed.\n{text}\nEXTRA_{suffix} = 3\n")
    clone.git("add", "-A")
    clone.git("commit", "-q", "--allow-empty", "-m", action)


def is_outdated(fact: Fact, text: str, renames: dict[str, str], final: set[Fact], defined: set[str]) -> bool:
    if fact.path in text and final.isdisjoint(Fact("file", path) for path in (fact.path, renames.get(fact.path))):
        return True
    if fact.kind != "value":
        return fact.kind == "function" and fact.name not in defined
    here = [other for other in final if other[:3] == ("value", renames.get(fact.path, fact.path), fact.name)]
    return not any(other[2:] == fact[2:] for other in here or final)


def worded(fact: Fact, chance: random.Random) -> str:
    words = re.sub(r"[_-]+", " ", fact.name).strip().lower()
    return chance.choice(WORDINGS[fact.kind]).format(**fact._asdict(), words=words, stem=Path(fact.path).stem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--facts", type=int, default=3000)
    parser.add_argument("--edits", type=int, default=120)
    parser.add_argument("--padding", type=int, default=0, help="more entries, to time a large store")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="print each wrong verdict")
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch, Runtime(Path(scratch, "home")) as runtime:
        clone, store = Clone(options.repository.resolve(), Path(scratch, "clone")), runtime.store
        commits = clone.git("rev-list", "--first-parent", "HEAD").split()
        project = store.projects.ensure(str(clone.folder))
        sampled = {commit: clone.facts_at(commit) for commit in chance.sample(commits, min(len(commits), 40))}
        pool = [(commit, fact) for commit, facts in sampled.items() for fact in facts]
        planted = {}
        with store.transaction():
            for kind in WORDINGS:
                of_kind = [(commit, fact) for commit, fact in pool if fact.kind == kind]
                for commit, fact in chance.sample(of_kind, min(len(of_kind), options.facts // len(WORDINGS))):
                    content = Content(kind="observation", text=worded(fact, chance), commit=commit, branch="main")
                    planted[store.write.add(project.id, content, author="person").id] = commit, fact
            for commit, fact in chance.choices([pair for pair in pool if pair[1].kind in WORDINGS], k=options.padding):
                content = Content(kind="observation", text=worded(fact, chance), commit=commit, branch="main")
                store.write.add(project.id, content, author="person")
        print(f"{len(commits)} commits, {len(planted):,} facts, {options.padding:,} more entries")
        for edits in sorted({0, options.edits}):
            title = f"with {edits} scripted commits" if edits else "the real history"
            for _ in range(edits):
                edit(clone, chance)
            started = time.process_time()
            ground(store, project)
            print(f"\n{title}: checked in {time.process_time() - started:.2f} s of CPU")
            renames = {commit: clone.renames_since(commit) for commit in sampled}
            report(runtime, planted, renames, set(clone.facts_at("HEAD")), options.misses)
        for title, only_if_moved in (("again", False), ("at a session's start, with no new commit", True)):
            started = time.process_time()
            ground(store, project, only_if_moved=only_if_moved)
            print(f"{title}: {time.process_time() - started:.3f} s of CPU")


def report(runtime, planted, renames, final, show_misses) -> None:
    defined = {fact.name for fact in final if fact.kind == "defined"}
    counts: Counter[tuple[str, bool, bool]] = Counter()
    for entry in runtime.store.entries.many(planted):
        commit, fact = planted[entry.id]
        outdated = is_outdated(fact, entry.text, renames[commit], final, defined)
        counts.update((kind, outdated, bool(entry.stale)) for kind in (fact.kind, "all"))
        if show_misses and outdated != bool(entry.stale):
            print(f"  {'missed' if outdated else 'false'}: {entry.text} {fact.path} {entry.stale or ''}")
    for kind in (*WORDINGS, "all"):
        shares = []
        for outdated in (True, False):
            flagged, total = counts[kind, outdated, True], counts[kind, outdated, True] + counts[kind, outdated, False]
            shares.append(f"{flagged}/{total} = {flagged / max(total, 1):.3f}")
        print(f"  {kind:<9} outdated and flagged {shares[0]:<20} others flagged {shares[1]}")


if __name__ == "__main__":
    main()
