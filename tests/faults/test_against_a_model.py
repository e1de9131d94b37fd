"""Random sequences of operations, checked against a dict that does what the manual says."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tests.support import Agent
from toldonce import Memory
from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.runtime import Runtime

CAP = 2
names = st.sampled_from(["ant", "bee", "cat", "dog"])
words = st.sampled_from(["walnut", "copper", "violin"])


class Operations(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.project = Path(self.scratch.name)
        home = self.project / "home"
        home.mkdir()
        (home / "config.toml").write_text(f'pinned_cap = {CAP}\n[search]\nmodel = "none"')
        self.memory, self.runtime = Memory(home, self.project), Runtime(home)
        self.model = {}
        self.grew_from = set()
        self.successors = {}
        self.past = []

    def teardown(self):
        self.memory.close()
        self.runtime.close()
        self.scratch.cleanup()

    def attempt(self, allowed, operation, **arguments):
        if allowed:
            return self.memory.call(operation, **arguments)
        with pytest.raises(BadInput):
            self.memory.call(operation, **arguments)
        return None

    def active(self):
        return {name: entry for name, entry in self.model.items() if entry["status"] == "active"}

    def has_room(self):
        return sum(entry["pinned"] for entry in self.active().values()) < CAP

    @rule(name=names, word=words, pinned=st.booleans())
    def remember(self, name, word, pinned):
        allowed = name not in self.model and (not pinned or self.has_room())
        if self.attempt(allowed, "remember", kind="rule", name=name, text=word, pinned=pinned, forbids=[name]):
            self.model[name] = {"text": word, "status": "active", "pinned": pinned}
            self.past.append((times.now(), name, word))

    @rule(name=names, word=words)
    def revise(self, name, word):
        if self.attempt(name in self.active(), "revise", name=name, text=word):
            self.model[name]["text"] = word
            self.past.append((times.now(), name, word))

    @rule(name=names)
    def forget(self, name):
        if self.attempt(name in self.model and name not in self.successors, "forget", name=name):
            self.model[name]["status"] = "archived"

    @rule(name=names, to=names)
    def link(self, name, to):
        if self.attempt(
            name != to and {name, to} <= set(self.model), "link", name=name, type="grew_from", to=to, weight=1
        ):
            self.grew_from.add((name, to))

    @rule(old=names, new=names)
    def replace(self, old, new):
        allowed = old != new and old in self.model and new in self.active() and self.successors.get(old, new) == new
        if replaced := self.attempt(allowed, "replace", old=old, new=new):
            self.successors[old] = new
            self.model[new]["pinned"] |= old in self.active() and self.model[old]["pinned"]
            self.model[old]["status"] = "replaced"
            resting = {old}
            for _ in self.model:
                resting |= {name for name, to in self.grew_from if to in resting and name != new}
            assert {entry.name for entry in replaced.dependents} == resting & set(self.active())

    @invariant()
    def the_list_search_holds_and_history_agree_with_the_model(self):
        listed = self.memory.list(status="any").entries
        assert {e.name: {"text": e.text, "status": e.status, "pinned": e.pinned} for e in listed} == self.model
        saying = {name for name, entry in self.model.items() if entry["text"] == "walnut"}
        for _ in self.model:  # what finds a replaced entry finds its successor
            saying |= {self.successors[name] for name in saying if name in self.successors}
        expected = saying & set(self.active())
        assert {hit.name for hit in self.memory.recall(query="walnut").hits} == expected
        assert Agent(self.runtime, self.project).is_held("cat x") == ("cat" in self.active())
        for time, name, word in self.past[-3:]:
            assert self.memory.read(name, at=time).entry.text == word


TestOperations = Operations.TestCase
TestOperations.settings = settings(max_examples=25, stateful_step_count=25)
