import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toldonce.errors import TooLarge
from toldonce.search import pairing
from toldonce.text.similarity import Phrase, similarity

NOUNS = ["invoice", "ledger", "router", "parser", "bucket", "widget", "kernel", "socket"]


@pytest.mark.parametrize("rules", [3, 501])
@pytest.mark.parametrize("verb", ["Never edit", "Never change"], ids=["renamed heading", "and reworded"])
def test_rules_are_followed_at_any_size(memory, write, rules, verb):
    def file(heading, verb):
        return f"## {heading}\n" + "".join(f"- {verb} module{n} without table{n}.\n" for n in range(rules))

    added = memory.import_(path=write("AGENTS.md", file("Billing", "Never edit"))).changes
    memory.revise(name=added[1].name, forbids=["make wipe"])
    report = memory.import_(path=write("AGENTS.md", file("Payments", verb)))
    assert (report.added, report.changed, report.archived) == (0, rules, 0)
    entry = memory.read(name=added[1].name).entry
    assert (entry.text, entry.forbids) == (f"Payments: {verb} module1 without table1.", ["make wipe"])


def test_a_short_rule_is_followed_under_a_long_new_heading():
    old = ["Tools: Use uv.", "Tools: Use ruff.", "Pin versions."]
    heading = "Packaging, linting and release conventions"
    assert pairing.pair_edits(old, [f"{heading}: Pin versions.", f"{heading}: Use ruff.", "Use uv."]) == {
        0: 2,
        1: 1,
        2: 0,
    }


texts = st.lists(st.lists(st.sampled_from(NOUNS), min_size=1, max_size=5).map(" ".join), max_size=8)


@given(texts, texts)
def test_the_most_similar_pairs_are_taken_first(old, new):
    new = [f"{text}." for text in new]
    scores = {
        (one, other): similarity(Phrase(old[one]), Phrase(new[other]))
        for one, other in itertools.product(range(len(old)), range(len(new)))
    }
    expected = {}
    for (one, other), score in sorted(scores.items(), key=lambda pair: -pair[1]):
        if score >= 0.55 and one not in expected and other not in expected.values():
            expected[one] = other
    assert pairing.pair_edits(old, new) == expected


def test_past_the_limit_the_import_is_refused_and_nothing_is_archived(memory, write, monkeypatch):
    monkeypatch.setattr(pairing, "MOST_REWORDED", 1)
    added = memory.import_(path=write("AGENTS.md", "- Never edit the ledger.\n- Never edit the router.\n")).changes
    with pytest.raises(TooLarge, match=r"AGENTS\.md: more than 1 of its entries"):
        memory.import_(path=write("AGENTS.md", "- Never change the ledger.\n- Never change the router.\n"))
    assert memory.read(name=added[0].name).entry.status == "active"


def test_a_hold_that_leaves_the_file_goes_and_the_persons_own_stays(memory, write):
    def imported(rule):
        name = memory.import_(path=write("AGENTS.md", f"- Keep the shared history of the team: {rule}")).changes[0].name
        return memory.read(name=name).entry

    entry = imported("never run `git rebase`.")
    memory.revise(name=entry.name, forbids=[*entry.forbids, "git filter-repo"])
    assert imported("never run `git stash`.").forbids == ["git stash", "git filter-repo"]
    assert imported("avoid `git stash`.").forbids == ["git filter-repo"]
