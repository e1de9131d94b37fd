import json

import pytest

from tests.ingest.transcripts import Claude


class Past:
    """A project's recorded sessions, and a model that answers jobs about them."""

    def __init__(self, memory, project, user_home):
        self.memory, self.project, self.user_home, self.count = memory, project, user_home, 0

    def begin(self):
        self.count += 1
        return Claude(self.project, f"s{self.count}")

    def record(self, session):
        self.memory.ingest([session.save(self.user_home)])
        return session

    def said(self, *messages):
        session = self.begin()
        for message in messages:
            session.user(message).agent("That is done.")
        return self.record(session)

    def job(self):
        return self.memory.learn(print=True)

    def answer(self, *entries, job=None, yes=True):
        return self.apply(json.dumps({"job": job or self.job().job, "entries": entries}), yes=yes)

    def apply(self, answer, yes=True):
        path = self.user_home / "answer.json"
        path.write_bytes(answer if isinstance(answer, bytes) else answer.encode())
        return self.memory.learn(apply=path, yes=yes)

    def entry(self, name):
        return self.memory.read(name).entry

    def proposals(self):
        return self.memory.review().proposals


@pytest.fixture
def past(memory, project, user_home, home):
    home.mkdir(exist_ok=True)
    return Past(memory, project, user_home)
