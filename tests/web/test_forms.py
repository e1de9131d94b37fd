"""The form that adds, edits and replaces an entry."""

import html
import re

import pytest

from tests.web.signed_in import text_of
from toldonce import limits
from toldonce.model.entry import FIELDS, LIST_FIELDS, Content, check_fields


def form_on(visitor, path):
    """Return what a browser sends for a form that nobody touches."""
    return form_in(visitor.get(path))


def form_in(page):
    page = re.sub(r"<template.*?</template>", "", page.partition("<main")[2], flags=re.DOTALL)
    fields = re.findall(r'<textarea [^>]*name="(\w+)"[^>]*>\n(.*?)</textarea>', page, re.DOTALL)
    fields += re.findall(r'<input [^>]*name="(\w+)"[^>]*value="([^"]*)"', page)
    fields += re.findall(
        r'<select name="(kind|enforce|\w+_verb)".*?<option value="(\w+)"[^>]* selected>', page, re.DOTALL
    )
    return {name: html.unescape(value).replace("\n", "\r\n") for name, value in fields}


def add(runtime, project, content):
    return runtime.store.write.add(runtime.store.projects.ensure(str(project)).id, content, author="person")


def test_writing_an_entry(visitor, memory, rule):
    form = {"kind": "gotcha", "text": "Yen has no cents.", "when": "add a currency, or two\r\n\r\nformat a price"}
    refused = visitor.post("entries/new", 409, **form, name="uv-not-pip", into=rule.project)
    assert "is taken" in refused and "Yen has no cents." in refused
    visitor.post("entries/new", **form, name="yen", into=rule.project)
    assert memory.read(name="yen").entry.when == ["add a currency, or two", "format a price"]


def test_an_edit_writes_only_what_was_changed(visitor, memory, rule):
    path, form = f"entry/{rule.id}/edit", {"version": rule.version_id, "text": rule.text, "why": rule.why}
    memory.revise(name=rule.name, why="an agent's reason")
    visitor.post(path, **form | {"text": "Use uv.\r\nAlways.", "forbids": ""})
    entry = memory.read(name=rule.name).entry
    assert (entry.text, entry.why, entry.forbids, entry.when) == (
        "Use uv.\nAlways.",
        "an agent's reason",
        [],
        rule.when,
    )

    clash = visitor.post(path, 409, **form | {"why": "my reason"})
    assert "someone else changed “why”" in clash and "my reason" in clash
    assert "weight cannot be" in visitor.post(path, 400, **form | {"weight": "7"})
    assert memory.read(name=rule.name).entry == entry


@pytest.mark.parametrize("name", FIELDS)
def test_every_field_of_the_table_is_edited_shown_and_carried_over(visitor, memory, name):
    spec = FIELDS[name]
    entry = memory.remember(kind=spec.kind or "rule", name="old", text="The old text.").entry
    edit, rewrite = f"entry/{entry.id}/edit", f"entry/{entry.id}/rewrite"
    assert spec.label in visitor.get(edit) and spec.hint in visitor.get(edit)
    assert (name in form_on(visitor, "entries/new")) == (spec.kind is None)

    shown = text_of(visitor.post(edit, **form_on(visitor, edit) | {name: "zebra crossing"}))
    assert re.search(f"{spec.label}\\s*zebra crossing", shown)

    visitor.post(rewrite, **form_on(visitor, rewrite) | {"name": "new", "text": "The new text."})
    new = memory.read(name="new").entry
    assert getattr(new, name) == (["zebra crossing"] if name in LIST_FIELDS else "zebra crossing")

    visitor.post(f"entry/{new.id}/edit", version=new.version_id, **{name: ""})
    assert not getattr(memory.read(name="new").entry, name)


def test_a_document_of_the_greatest_length_can_be_written(visitor, memory, rule):
    text = "word " * (limits.DOCUMENT_CHARACTERS // 5)
    visitor.post("entries/new", kind="document", name="long", text=text, into=rule.project)
    assert memory.read(name="long").entry.text == text


@pytest.mark.parametrize("forbids", ["pip install", ""])
def test_the_person_decides_whether_a_replacement_still_forbids(visitor, memory, rule, agent, forbids):
    path = f"entry/{rule.id}/rewrite"
    assert "The old entry forbids <code>pip install</code>" in visitor.get(path)
    form = form_on(visitor, path)
    assert (form["text"], form["forbids"]) == ("", "pip install")
    visitor.post(path, **form | {"text": "Install with pixi.", "forbids": forbids, "reason": "we moved"})
    old = memory.read(name=rule.name)
    assert (old.entry.status, old.history[-1].note) == ("replaced", "we moved")
    assert agent.is_held("pip install httpx") == bool(forbids)


def test_a_replacement_takes_over_untouched_fields_exactly_and_names_what_it_leaves(visitor, memory, runtime, project):
    kept = {"kind": "task", "due": "2031-01-02", "weight": 0.9, "pinned": True, "happened": "2026-01-02"}
    kept |= {"remind_from": "2026-02-03", "remind_days": 4, "when": ["one cue\nin two lines"], "how": "\x1b[1mbold"}
    old = add(runtime, project, Content(text="Ship it.", progress="doing", unknown={"mood": "calm"}, **kept))
    path = f"entry/{old.id}/rewrite"
    assert "It does not take over: progress, mood." in visitor.get(path)
    form = form_on(visitor, path)
    memory.revise(name=old.name, why="written meanwhile")
    visitor.post(path, **form | {"name": "new", "text": "Ship it in parts."})
    new = memory.read(name="new").entry
    assert {name: getattr(new, name) for name in kept} == kept
    assert new.why == "written meanwhile"


def test_a_global_entry_is_replaced_by_a_global_one(visitor, memory):
    old = memory.remember(kind="rule", text="Be brief.", scope="global").entry
    visitor.post(f"entry/{old.id}/rewrite?project=global", name="new", text="Be very brief.")
    assert memory.read(name="new").entry.scope == "global"


def test_a_refused_replacement_saves_nothing_and_keeps_what_was_typed(visitor, memory, rule):
    reason = "x" * (limits.NOTE_CHARACTERS + 1)
    page = visitor.post(f"entry/{rule.id}/rewrite", 413, text="Install with pixi.", forbids="", reason=reason)
    assert "Install with pixi." in page and reason in page and "\npip install</textarea>" not in page
    assert memory.list(status="any").entries == [rule]


def test_the_entry_after_a_refused_replacement_is_found(visitor, memory, rule):
    """The index must not take in the entry that was rolled back, or it skips the next one."""
    visitor.post(f"entry/{rule.id}/rewrite", 413, text="Install with pixi.", reason="x" * (limits.NOTE_CHARACTERS + 1))
    memory.remember(kind="gotcha", name="yen", text="Yen has no cents.")
    assert "yen" in [hit.name for hit in memory.recall("yen").hits]


def test_a_replacement_that_is_sent_twice_is_saved_once(visitor, memory, rule):
    visitor.post(f"entry/{rule.id}/rewrite", text="Install with pixi.")
    assert "already replaced" in visitor.post(f"entry/{rule.id}/rewrite", 409, text="Install with pixi.")
    assert len(memory.list().entries) == 1


def test_an_answer_is_not_dropped_when_the_replacement_is_no_question(visitor, memory):
    old = memory.remember(kind="question", name="old", text="Which queue?").entry
    memory.resolve(name="old", outcome="answered", note="Redis.")
    form = {"kind": "decision", "name": "new", "text": "The queue is Redis."}
    assert "Only a question" in visitor.post(f"entry/{old.id}/rewrite", 400, **form)
    visitor.post(f"entry/{old.id}/rewrite", **form, answer="")
    assert memory.read(name="old").entry.status == "replaced"


def test_an_edit_keeps_the_fields_of_a_newer_version(visitor, memory, runtime, project):
    entry = add(runtime, project, Content(kind="rule", text="Be brief.", unknown={"mood": "calm"}))
    visitor.post(f"entry/{entry.id}/edit", version=entry.version_id, text="Be very brief.")
    assert memory.read(name=entry.name).entry.unknown == {"mood": "calm"}


def test_an_edit_and_a_replacement_keep_the_checks_and_a_block_is_lifted_here(visitor, memory, runtime):
    fields = {"checks": [{"never_edit": ["db/"]}], "enforce": "block", "until": "2999-01-01", "branches": ["main"]}
    old = memory.remember("rule", "Never edit old migrations.", name="old", **fields).entry
    for path, form in ((f"entry/{old.id}/edit", {"why": "They ran."}), (f"entry/{old.id}/rewrite", {"name": "new"})):
        visitor.post(path, **form_on(visitor, path) | {"text": "Leave old migrations."} | form)
    new = memory.read("new").entry
    assert (memory.read("old").entry.status, check_fields(new), new.why) == ("replaced", fields, "They ran.")
    visitor.post(f"entry/{new.id}/forget")
    assert memory.read("new").entry.status == "archived"
    assert runtime.store.lifecycle.notices.waiting(None) == []


def test_a_refusal_names_a_button_and_no_command(visitor, memory, rule):
    form = form_on(visitor, f"entry/{rule.id}/edit")
    memory.forget(name=rule.name)
    refused = text_of(visitor.post(f"entry/{rule.id}/edit", 409, **form | {"text": "Use uv."}))
    assert "Restoring version 1" in refused and "toldonce undo" not in refused
