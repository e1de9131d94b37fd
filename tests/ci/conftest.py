import json

import pytest

from tests.support import git
from toldonce.cli.main import main

RULES = {
    "no-log": "never_write: 'console\\.log\\('\nin: [src/]\nexample: console.log(x)",
    "frozen": "never_edit: [db/]",
}


class Repository:
    """A repository with two rules on `main`, checked in this process."""

    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys

    def git(self, *arguments):
        return git(self.root, *arguments)

    def write(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    def rule(self, name, header, text=None):
        self.write(f".toldonce/{name}.md", f"---\n{header}\n---\n{text or f'The rule {name}.'}\n")

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")

    def run(self, *options, expect):
        code = main(["check", *options])
        printed = self._capsys.readouterr()
        assert code == expect, printed
        return printed.out + printed.err

    def report(self, *options):
        code = main(["check", "--json", *options])
        report = json.loads(self._capsys.readouterr().out)
        assert code == (1 if report["breaches"] else 2 if report["broken"] else 0)
        return report

    def breaches(self, *options):
        return [(each["name"], each["path"], each["line"]) for each in self.report(*options)["breaches"]]

    def in_every_mode(self):
        """Return the breaches of the working tree, which must be the same once it is staged, and once committed."""
        found = self.breaches()
        self.git("add", "-A")
        assert self.breaches("--staged") == found
        self.commit()
        assert self.breaches("--base", "HEAD~1") == found
        return found


@pytest.fixture
def repo(project, capsys, monkeypatch):
    monkeypatch.chdir(project)
    made = Repository(project, capsys)
    for name, header in RULES.items():
        made.rule(name, header)
    made.write("src/a.js", "one\nconsole.log(old)\nthree\n")
    made.write("db/1.sql", "create\ntable\n")
    made.commit()
    return made
