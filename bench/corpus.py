"""Varied entries, prompts and commands in any number, for the benchmarks of speed.

The words are sentences of this Python's own docstrings, so they are real technical prose and need no data file.
"""

import ast
import random
import re
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_KINDS = ["rule"] * 4 + ["gotcha"] * 2 + ["decision"] * 2 + ["rejection", "observation"]
_VERBS = ["add", "fix", "change", "remove", "rename", "test", "speed up", "document", "migrate", "debug", "review"]
_PROGRAMS = ["git", "make", "npm", "docker", "kubectl", "cargo", "pytest", "terraform", "go", "psql", "gh", "uv"]
_SUFFIXES = ["py", "ts", "go", "sql", "md", "rs", "yaml"]


@cache
def _prose() -> tuple[list[str], list[str]]:
    """Sentences, and the words of which names are made."""
    sentences = set()
    library = Path(sysconfig.get_path("stdlib"))
    for path in [*library.glob("*.py"), *library.glob("*/*.py")]:
        if path.parent.name in ("test", "site-packages", "encodings"):
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                text = " ".join((ast.get_docstring(node) or "").split())
                sentences.update(re.findall(r"\b[A-Z][a-z][\w ,'()-]{30,130}\.(?= |$)", text))
    return sorted(sentences), sorted({word for each in sentences for word in re.findall(r"\b[a-z]{5,11}\b", each)})


class Corpus:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._sentences, self._words = _prose()

    def entries(self, count: int) -> Iterator[dict[str, Any]]:
        """Arguments for `remember`: most with `when` cues, four in ten with paths, some with commands."""
        pick = self._random
        for number in range(count):
            subject, sentence = self._subject(), pick.choice(self._sentences)
            entry: dict[str, Any] = {
                "kind": pick.choice(_KINDS),
                "name": f"{subject} {number}",
                "text": f"In the {subject}: {sentence}",
                "why": pick.choice(self._sentences),
            }
            if entry["kind"] in ("rule", "gotcha", "rejection"):
                entry["when"] = [
                    f"{pick.choice(_VERBS)} the {subject}",
                    self._request(sentence),
                    self._request(sentence),
                ]
            if pick.random() < 0.4:
                folder, _, name = self.path().rpartition("/")
                entry["paths"] = [
                    pick.choice([f"{folder}/", f"{folder}/{name}", f"{folder}/**/*.{name.split('.')[1]}"])
                ]
            if pick.random() < 0.15:
                entry["forbids" if pick.random() < 0.1 else "commands"] = [self.command()]
            yield entry

    def prompt(self) -> str:
        return (
            f"{self._request(self._random.choice(self._sentences))} in the {self._subject()}, and keep the tests green"
        )

    def path(self) -> str:
        folders = [self._random.choice(self._words[::step]) for step in (200, 20, 1)]
        return f"src/{'/'.join(folders)}.{self._random.choice(_SUFFIXES)}"

    def command(self) -> str:
        return f"{self._random.choice(_PROGRAMS)} {self._random.choice(self._words[::10])}"

    def sentence(self) -> str:
        return self._random.choice(self._sentences)

    def _subject(self) -> str:
        return " ".join(self._random.sample(self._words, 2))

    def _request(self, sentence: str) -> str:
        words = sentence.rstrip(".").lower().split()
        start = self._random.randrange(max(1, len(words) - 4))
        return " ".join([self._random.choice(_VERBS), *words[start : start + 4]])
