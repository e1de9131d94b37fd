"""Separate memories that pass graphs to each other."""

import json

from toldonce.api import dispatch, registry
from toldonce.calls.caller import Caller
from toldonce.model.entry import Content
from toldonce.runtime import Runtime
from toldonce.store.graph.collect import collect
from toldonce.store.graph.merge import merge
from toldonce.store.graph.plain import from_plain, to_plain


class Copy:
    def __init__(self, home, name="shop"):
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text('[search]\nmodel = "none"\n')
        self.runtime = Runtime(home)
        self.store = self.runtime.store
        self.store.db.connection.pragma("synchronous", "off")
        self.project = self.store.projects.create(name)

    def call(self, operation, /, **arguments):
        caller = Caller(runtime=self.runtime, project_name=self.project.name)
        return dispatch.invoke(caller, registry.find(operation), arguments)

    def add(self, name, text, kind="rule", **fields):
        return self.store.write.add(
            self.project.id, Content(kind=kind, name=name, text=text, **fields), author="person"
        )

    def entries(self, statuses=None):
        return self.store.entries.select([self.project.id], statuses=statuses)

    def get(self, name):
        return self.store.entries.named(self.project.id, name)

    def plain(self, past=True):
        return json.loads(json.dumps(to_plain(collect(self.store, self.entries(), past=past))))

    def take(self, other, origin="colleague", accepted=True):
        plain = other.plain() if isinstance(other, Copy) else other
        return merge(self.store, from_plain(plain), self.project.id, origin=origin, accepted=accepted)

    def holds(self):
        return self.store.db.column("SELECT cue FROM forbidden ORDER BY cue")

    def contradictions(self):
        links = self.store.links.open_contradictions([self.project.id])
        return sorted(sorted(self.store.entries.get(end).text for end in (link.source, link.target)) for link in links)

    def state(self):
        """All that two copies must agree on."""
        active = {entry.id: (entry.version_id, entry.content()) for entry in self.entries(["active"])}
        return active, self.contradictions()
