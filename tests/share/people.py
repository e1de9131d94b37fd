"""Several memories on one machine, each with a home and a clone of its own."""

import zlib

import pyrage
import pytest

from tests.support import Agent, git
from toldonce.api import dispatch, registry
from toldonce.calls.caller import Caller
from toldonce.model.entry import Content
from toldonce.runtime import Runtime
from toldonce.share.identity import label, own_identity

SECRET = "ghp_" + "a1B2" * 9


class Person:
    """Any operation is a method: `alice.share_sync(folder=...)`."""

    def __init__(self, name, root, repository):
        self.name, self.root = name, root
        self.home, self.folder, self.card = root / "home", root / f"clone-of-{name}", root / "card.json"
        self.home.mkdir(parents=True)
        (self.home / "config.toml").write_text('[search]\nmodel = "none"\n')
        git(root, "clone", "-q", repository, self.folder)
        self.runtime = Runtime(self.home)
        self.store = self.runtime.store
        self.id = self.whoami(name=name).id
        self.label = label(name, self.id)
        self.peer_card(out=self.card)

    def __getattr__(self, operation):
        def call(**arguments):
            caller = Caller(runtime=self.runtime, folder=str(self.folder))
            return dispatch.invoke(caller, registry.find(operation), arguments)

        return call

    @property
    def identity(self):
        return own_identity(self.store)

    @property
    def project(self):
        return self.store.projects.ensure(str(self.folder))

    def agent(self):
        return Agent(self.runtime, self.folder)

    def entry(self, name):
        return self.read(name=name).entry

    def names(self):
        return sorted(entry.name for entry in self.list().entries)

    def state(self):
        """All that must be the same everywhere."""
        entries = self.list(status="any").entries
        links = sorted(self.store.links.select(removed=True), key=lambda link: link.id)
        return (
            sorted((e.id, e.version_id, e.text, e.why, e.status, e.progress, sorted(e.tags)) for e in entries),
            [(link.id, link.source, link.target, link.removed) for link in links],
        )

    def note(self, name, text=None, **fields):
        return self.remember(**{"kind": "decision", "name": name, "text": text or f"About {name}."} | fields).entry

    def offer(self, name, text=None, **fields):
        self.share_allow()
        entry = self.note(name, text, **fields)
        self.share_add(name=[name])
        return entry

    def learn(self, name, of):
        learning = {"of": of, "signature": "abc", "first": "2026-01-01T00:00:00Z", "last": "2026-01-02T00:00:00Z"}
        lesson = Content(kind="lesson", name=name, text=f"A lesson from a {of}.", details={"learning": learning})
        return self.store.write.add(self.project.id, lesson, author="toldonce")

    def sync(self, folder, **options):
        return self.share_sync(folder=folder, **options).reports[0]

    def hand_to(self, other, **options):
        """Returns the pack."""
        self.share_allow()
        self.peer_send(to=[str(other.card)], out=self.root / "work.pack", yes=True, **options)
        other.peer_open(pack=self.root / "work.pack", yes=True)
        return self.root / "work.pack"


@pytest.fixture
def person(tmp_path, project):
    made = []

    def make(name, trusting=()):
        made.append(Person(name, tmp_path / name, project))
        for other in trusting:
            made[-1].trust(peer=str(other.card))
            other.trust(peer=str(made[-1].card))
        return made[-1]

    yield make
    for member in made:
        member.runtime.close()


@pytest.fixture
def alice(person):
    return person("alice")


@pytest.fixture
def bob(person):
    return person("bob")


def unsealed(person, pack):
    return zlib.decompress(pyrage.decrypt(pack.read_bytes(), [person.identity.age_key])).decode()


def plant(person, name, text, field="text"):
    """Put text into a stored entry behind the redactor's back, as a store from an older toldonce may have it."""
    planted = "UPDATE versions SET content = json_set(content, ?, ?) WHERE id = ?"
    person.store.db.run(planted, f"$.{field}", text, person.entry(name).version_id)
