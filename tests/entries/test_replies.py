"""A refusal names every fault, and a save names only the similar entries that are news."""

import pytest

from toldonce.errors import BadInput

NOWHERE = [{"type": "grew_from", "to": "nowhere", "weight": 3}]
BAD_STEPS = [
    {"name": "a", "kind": "hunch", "text": "A.", "paths": ["{a,b}" * 20]},
    {"name": "b", "kind": "decision", "text": "B.", "links": [{"type": "grew_from", "to": "a", "weight": 1}]},
    {"name": "dns", "verdict": "disproven", "colour": "red"},
    "missing",
]


@pytest.mark.parametrize(
    ("tool", "arguments", "faults"),
    [
        (
            "remember",
            {"kind": "task", "name": "renew", "text": "Renew.", "remind_from": "soon"},
            ["needs due", "not a date", "both or neither"],
        ),
        (
            "remember",
            {"kind": "rule", "name": "dns", "text": " ", "weight": "high", "verdict": "open", "links": NOWHERE,
             "checks": [{"never_write": "("}, {"never_edit": ["a/"]}, {"never": "x"}]},
            ["weight: ", "needs why", "text is empty", "Only a hypothesis", "Check 1", "Check 3", "is taken",
             "weight cannot be 3", "nowhere"],
        ),
        ("remember", {"kind": "hunch", "name": "x", "text": "X.", "until": "soon"}, ["kind: ", "not a date"]),
        ("remember", {"kind": "decision", "name": "x", "text": "X.", "why": [], "weight": 2}, ["why: ", "0 to 1"]),
        ("revise", {"name": "dns", "due": "soon", "progress": "done", "hue": 1}, ["'hue'", "Only a task", "a date"]),
        ("link", {"name": "one", "type": "confirms", "to": "two"}, ["one", "two", "weight is required"]),
        ("resolve", {"name": "one", "outcome": "maybe"}, ["outcome: ", "one"]),
        ("replace", {"old": "one", "new": "two"}, ["one", "two", "give a reason"]),
        (
            "chain",
            {"name": "hunt", "steps": BAD_STEPS},
            ["steps.0.kind", "needs a summary", "Step a: The", "Step b: Not", "Step dns: ", "missing"],
        ),
    ],
)  # fmt: skip
def test_a_refusal_names_all_faults_and_no_others(memory, add, without_similar, tool, arguments, faults):
    add("hypothesis", "dns")
    heading, *lines = memory.tool(tool, arguments).splitlines()
    assert heading.startswith("Nothing changed")
    assert len(lines) == len(faults), lines
    assert all(fault in line for fault, line in zip(faults, lines, strict=True)), lines
    assert [(entry.name, entry.version) for entry in memory.list(status="any").entries] == [("dns", 1)]


def test_one_fault_is_said_plainly(memory):
    with pytest.raises(BadInput, match=r"^weight cannot be 2\.0\. Give a number from 0 to 1\.$"):
        memory.remember("rule", "Fine.", weight=2)


def test_the_parts_of_one_investigation_are_no_news_to_each_other(memory):
    saves = [
        ("observation", "The export job loops on page 1 of the orders API."),
        ("hypothesis", "The export job loops on page 1 because the orders API is cached."),
        ("hypothesis", "The export job loops on page 1 because the cursor is dropped from the URL."),
        ("question", "Since when does the export job loop on page 1 of the orders API?"),
        ("task", "Log the URL that the export job sends to the orders API."),
    ]
    for number, (kind, text) in enumerate(saves):
        state = {"hypothesis": {"verdict": "open"}, "task": {"due": "none"}}.get(kind, {})
        assert "Similar" not in memory.tool("remember", {"kind": kind, "name": f"n{number}", "text": text} | state)
    again = {"kind": "hypothesis", "name": "again", "text": saves[1][1].replace("because", "as"), "verdict": "open"}
    assert "[n1]" in memory.tool("remember", again)


def test_what_a_save_links_is_no_news_but_a_rival_decision_and_an_old_dead_end_are(memory, add):
    add("decision", "redis", text="Queue the background jobs in Redis.")
    add("hypothesis", "dns", text="Slow DNS lookups cause the checkout timeouts.", verdict="disproven")
    assert add("decision", "streams", "redis", text="Queue the background jobs in Redis streams.").similar == []
    rival = {"kind": "decision", "name": "kafka", "text": "Queue the background jobs in Kafka.", "why": "Durable."}
    assert "[redis]" in memory.tool("remember", rival)
    step = {"name": "lookup", "kind": "hypothesis", "text": "Checkout times out while it waits for DNS."}
    assert "[dns] (hypothesis, disproven" in memory.tool(
        "chain", {"name": "c", "summary": "Timeouts.", "steps": [step]}
    )
