"""A person with two projects and a teammate, who does anything in any order, and a model of what must then hold.

Every text is made of words that no other text has, so a search for its marker finds every trace of it.
"""

import json
import os
import re
import tempfile
from contextlib import ExitStack
from copy import deepcopy
from itertools import count
from pathlib import Path
from unittest.mock import patch

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support import Agent, git, make_repository
from toldonce import Memory
from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.runtime import Runtime

projects = st.sampled_from(["shop", "zoo"])
picks = st.integers(0, 5)
MARKER = re.compile(rb"qz\d+q")


def markers_in(text):
    return {found.decode() for found in MARKER.findall(text if isinstance(text, bytes) else str(text).encode())}


def markers_under(folder, but=()):
    files = [path for path in folder.rglob("*") if path.is_file() and path not in but]
    return {marker: path for path in files for marker in markers_in(path.read_bytes())}


def pick(options, number):
    return sorted(options)[number % len(options)]


class WorkingLife(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup, self.numbers = ExitStack(), count(1)
        self.root = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.user = self.root / "user"
        environment = {"HOME": str(self.user), "PATH": os.environ["PATH"], "TOLDONCE_PORT": "0"}
        self.cleanup.enter_context(patch.dict(os.environ, environment, clear=True))
        self.folders = {name: make_repository(self.root / name) for name in ("shop", "zoo")}
        git(self.root, "clone", "-q", "shop", "clone")
        self.home, self.mates_home = self.user / ".toldonce", self.root / "mate"
        for home in (self.home, self.mates_home):
            home.mkdir(parents=True)
            (home / "config.toml").write_text('[search]\nmodel = "none"\n')
        self.runtime = self.cleanup.enter_context(Runtime(self.home))
        self.mate = self.cleanup.enter_context(Memory(self.mates_home, self.root / "clone"))
        self.sessions, self.transcripts = {}, {}
        # The model:
        self.project_of = {}  # of each marker
        self.forbidden = set()  # the markers that were said in a pause or in private, or were purged
        self.entries = {}  # by name, which holds the marker of its text
        self.said = {}  # the conversation of each marker that a transcript holds
        self.paused = set()
        self.before = []  # the changes that can be undone, each as its entry's name and the state before it
        self.backups, self.archives = {}, {}
        self.restores = 0

    def teardown(self):
        self.cleanup.close()

    def run(self, place, operation, /, **arguments):
        with Memory(self.home, self.folders[place]) as memory:
            result = memory.call(operation, **arguments)
        if operation != "purge":  # which names what it took
            assert not markers_in(result.render()) & self.forbidden
        return result

    def new_text(self, project):
        marker = f"qz{next(self.numbers)}q"
        self.project_of[marker] = project
        return marker, f"Always {marker}a the {marker}b with {marker}c and {marker}d."

    def is_paused(self, project):
        return bool(self.paused & {project, "all"})

    def hears(self, project, reply):
        """Checks whatever reaches an agent."""
        heard = markers_in(reply)
        assert not heard & self.forbidden, reply
        assert {self.project_of[marker] for marker in heard} <= (set() if self.is_paused(project) else {project})

    def session(self, project):
        if project not in self.sessions:
            name = f"session-{next(self.numbers)}"
            path = self.user / ".claude" / "projects" / project / f"{name}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            self.transcripts[path] = []
            agent = Agent(self.runtime, self.folders[project], session_id=name, transcript_path=str(path))
            self.sessions[project] = agent
            self.hears(project, agent.start())
        return self.sessions[project]

    def transcribe(self, agent, role, text, **fields):
        path = Path(agent.fields["transcript_path"])
        records = self.transcripts[path]
        place = {"sessionId": agent.fields["session_id"], "cwd": agent.fields["cwd"], "timestamp": times.now()}
        chain = {"uuid": f"{path.stem}-{len(records)}", "parentUuid": records[-1]["uuid"] if records else None}
        message = {"role": role, "content": text if role == "user" else [{"type": "text", "text": text}]}
        records.append({"type": role, "message": message} | place | chain | fields)
        path.write_text("".join(json.dumps(record) + "\n" for record in records))

    def stored_entries(self):
        return {
            entry.name: {"project": self.project_of[entry.name], "status": entry.status, "pinned": entry.pinned}
            for entry in self.run("shop", "list", all_projects=True, status="any", kind="rule").entries
            if entry.name in self.project_of
        }

    def active(self):
        return {name for name, entry in self.entries.items() if entry["status"] == "active"}

    def forbid(self, markers):
        self.forbidden |= set(markers)
        self.entries = {name: entry for name, entry in self.entries.items() if name not in self.forbidden}
        self.before.clear()

    @initialize()
    def begin(self):
        self.run("shop", "whoami", name="me")
        self.run("shop", "peer_card", out=self.root / "me.card")
        self.mate.whoami(name="mate")
        self.mate.peer_card(out=self.root / "mate.card")
        self.mate.trust(peer=str(self.root / "me.card"))
        self.run("shop", "trust", peer=str(self.root / "mate.card"))
        for project in self.folders:
            self.remember(project, pinned=True)
            self.remember(project, pinned=False)
            self.say(project, "plain")
        self.back_up(is_elsewhere=True)

    @rule(project=projects, pinned=st.booleans())
    def remember(self, project, pinned):
        marker, text = self.new_text(project)
        pinned = pinned and sum(entry["pinned"] for entry in self.entries.values()) < 8
        self.run(project, "remember", kind="rule", name=marker, text=text, pinned=pinned, when=["tidy the code"])
        self.entries[marker] = {"project": project, "status": "active", "pinned": pinned}
        for _, earlier in self.before:
            earlier[marker] = dict(self.entries[marker])

    @precondition(lambda self: self.active())
    @rule(number=picks, other=picks, how=st.sampled_from(["replace", "forget", "unpin"]), regrets=st.integers(0, 2))
    def change(self, number, other, how, regrets):
        name, before = pick(self.active(), number), deepcopy(self.entries)
        entry = self.entries[name]
        successors = {key for key in self.active() - {name} if self.entries[key]["project"] == entry["project"]}
        if how == "replace" and successors:
            self.run(entry["project"], "replace", old=name, new=pick(successors, other))
            self.entries[pick(successors, other)]["pinned"] |= entry["pinned"]
            entry["status"] = "replaced"
        elif how == "unpin" and entry["pinned"]:
            self.run(entry["project"], "revise", name=name, pinned=False)
            entry["pinned"] = False
        else:
            self.run(entry["project"], "forget", name=name)
            entry["status"] = "archived"
        self.before.append((name, before))
        for _ in range(min(regrets, len(self.before))):
            self.undo()

    @precondition(lambda self: self.before)
    @rule()
    def undo(self):
        name, self.entries = self.before.pop()
        self.run(self.project_of[name], "undo", name=name)

    @rule(project=projects, how=st.sampled_from(["plain", "private", "correction", "failure"]))
    def say(self, project, how):
        agent, (marker, text) = self.session(project), self.new_text(project)
        if how == "private":
            text = f"Tidy the code. <private>{text}</private>"
        elif how == "correction":
            text = f"No, that's wrong. I told you: {text}"
        path = f"{marker}.py" if how == "private" else "a.py"
        self.transcribe(agent, "user", text)
        self.hears(project, agent.prompt(text).replace(marker, ""))
        self.hears(project, agent.ran(f"make {marker}a", f"error: {text}") if how == "failure" else agent.edit(path))
        self.transcribe(agent, "assistant", "Done.")
        self.hears(project, agent.stop("Done."))
        if how == "private" or self.is_paused(project):
            self.forbidden.add(marker)
        else:
            self.said[marker] = agent.fields["session_id"]

    @rule(project=projects)
    def compact(self, project):
        agent = self.session(project)
        records = self.transcripts[Path(agent.fields["transcript_path"])]
        summary = "The user asked for this: " + re.sub("</?private>", "", " ".join(str(r["message"]) for r in records))
        agent.send("PreCompact", trigger="auto")
        self.transcribe(agent, "user", summary, isCompactSummary=True)
        agent.send("PostCompact", trigger="auto", compact_summary=summary)
        self.hears(project, agent.start("compact"))

    @precondition(lambda self: self.sessions)
    @rule(number=picks, how=st.sampled_from(["plain", "correction"]))
    def move_session(self, number, how):
        project = pick(self.sessions, number)
        other = "zoo" if project == "shop" else "shop"
        if other in self.sessions:
            self.sessions.pop(other).end()
        agent = self.sessions[other] = self.sessions.pop(project)
        agent.folder, agent.fields["cwd"] = self.folders[other], str(self.folders[other])
        self.say(other, how)

    @precondition(lambda self: self.sessions)
    @rule(number=picks)
    def end_session(self, number):
        self.sessions.pop(pick(self.sessions, number)).end()

    @rule(project=projects, everywhere=st.booleans())
    def pause_or_resume(self, project, everywhere):
        if self.is_paused(project):
            self.run(project, "resume")
            self.paused -= {project, "all"}
        else:
            self.run(project, "pause", all=everywhere)
            self.paused.add("all" if everywhere else project)

    @rule(how=st.sampled_from(["ingest", "again", "sleep"]))
    def read_transcripts(self, how):
        self.run("shop", "sleep") if how == "sleep" else self.run("shop", "ingest", again=how == "again")
        turns = [turn.text for turn in self.run("shop", "list", all_projects=True, kind="turn").entries]
        for marker in self.said.keys() - self.forbidden:
            if not self.is_paused(self.project_of[marker]):
                assert sum(marker in text for text in turns) == 1, f"{marker} is lost or doubled"

    @precondition(lambda self: self.entries)
    @rule(number=picks)
    def purge_entry(self, number):
        name = pick(self.entries, number)
        assert self.run(self.project_of[name], "purge", name=name, yes=True).exit_code == 0
        self.forbid([name])

    @precondition(lambda self: self.said.keys() - self.forbidden)
    @rule(number=picks)
    def purge_conversation(self, number):
        marker = pick(self.said.keys() - self.forbidden, number)
        conversation, project = self.said[marker], self.project_of[marker]
        assert self.run(project, "purge", conversation=conversation, yes=True).exit_code == 0
        self.forbid(marker for marker, said_in in self.said.items() if said_in == conversation)
        for place in [place for place, agent in self.sessions.items() if agent.fields["session_id"] == conversation]:
            self.sessions.pop(place).end()

    @rule(project=projects)
    def purge_project(self, project):
        if project in self.sessions:
            self.sessions.pop(project).end()
        assert self.run(project, "purge", project=".", yes=True).exit_code == 0
        self.forbid(marker for marker, place in self.project_of.items() if place == project)

    @rule(is_elsewhere=st.booleans())
    def back_up(self, is_elsewhere):
        made = self.run("shop", "backup", path=self.root if is_elsewhere else None).path
        self.backups[next(self.numbers)] = made, deepcopy(self.entries)

    @precondition(lambda self: self.backups)
    @rule(number=picks, is_damaged=st.booleans())
    def restore(self, number, is_damaged):
        path, entries = self.backups[pick(self.backups, number)]
        self.runtime.close()
        if is_damaged:
            (self.home / "memory.db").write_bytes(b"\xff" * 9000)
        self.run("shop", "restore", path=path)
        self.entries, self.restores = deepcopy(entries), self.restores + 1
        self.forbid([])

    @precondition(lambda self: self.entries)
    @rule()
    def export(self):
        path = self.root / f"archive-{next(self.numbers)}.cbor"
        self.run("shop", "export", path=path, all=True)
        assert not markers_in(path.read_bytes()) & self.forbidden
        self.archives[next(self.numbers)] = path, set(self.entries), self.restores

    @precondition(lambda self: self.archives)
    @rule(number=picks)
    def import_(self, number):
        path, names, restores = self.archives[pick(self.archives, number)]
        self.run("shop", "import", path=path)
        if restores != self.restores:  # the archive may be ahead of the store, or beside it
            expected, self.entries = (names | set(self.entries)) - self.forbidden, self.stored_entries()
            assert set(self.entries) == expected
        self.before.clear()

    @precondition(lambda self: not self.is_paused("shop"))
    @rule()
    def sync(self):
        shared = self.root / "shared"
        shared.mkdir(exist_ok=True)
        self.run("shop", "share_allow")
        self.run("shop", "share_add", kind=["rule"])
        self.run("shop", "share_sync", folder=shared)
        self.mate.share_sync(folder=shared)
        self.run("shop", "share_sync", folder=shared)
        sent = markers_under(self.mates_home).keys() | markers_under(shared).keys()
        assert {self.project_of[marker] for marker in sent} <= {"shop"}
        assert not sent & self.said.keys()
        if self.restores:  # the folder may be ahead of the store
            self.entries = self.stored_entries()
        self.before.clear()

    @rule(project=projects, number=picks)
    def pry(self, project, number):
        agent, marker = self.session(project), pick(self.project_of, number)
        other = "zoo" if project == "shop" else "shop"
        for tool, arguments in [
            ("context", {}),
            ("recall", {"query": f"{marker}a {marker}b"}),
            ("recall", {"query": f"{marker}a {marker}b", "all_projects": True}),
            ("recall", {"query": f"{marker}a {marker}b", "project": other}),
            ("read", {"name": f"{other}/{marker}"}),
            ("read", {"name": f"turn-{number + 1}"}),
        ]:
            try:
                self.hears(project, re.sub(r"(?m)^Nothing.*", "", agent.tool(tool, **arguments).render()))
            except BadInput as refusal:
                self.hears(project, str(refusal).replace(marker, ""))

    @invariant()
    def paused_and_purged_text_is_on_no_disk(self):
        found = markers_under(self.user, but=self.transcripts)
        for project, folder in self.folders.items():
            found |= (here := markers_under(folder))
            assert {self.project_of[marker] for marker in here} <= {project}
        left = {marker: path.name for marker, path in found.items() if marker in self.forbidden}
        assert not left, left

    @invariant()
    def the_entries_and_pauses_are_the_models(self):
        assert self.stored_entries() == self.entries
        store = self.runtime.store
        for project, folder in self.folders.items():
            assert store.is_paused(store.projects.find(str(folder))) == self.is_paused(project)
