"""No entry holds a `<private>` span, whoever writes it, and one that mentions the tag keeps its text."""

import pytest

from tests.support import UV_RULE, files_holding
from toldonce.store.redact import redact

SPAN = "<private>Impala</private>"


@pytest.mark.parametrize("field", ["text", "why", "how", "name", "when", "tags"])
def test_a_span_is_stored_in_no_field_and_the_writer_is_told(agent, home, field):
    value = f"ask {SPAN} first"
    saved = agent.tool("remember", **UV_RULE | {field: [value, "ask"] if field in ("when", "tags") else value})
    assert "Left out 1 span between `<private>` tags." in saved.render() and "secret" not in saved.render()
    assert files_holding(home, "Impala") + files_holding(home, "impala") == []


def test_nor_in_an_edit_or_a_reason(memory, home):
    memory.remember(**UV_RULE)
    assert memory.revise(name="uv-not-pip", text=f"Ask {SPAN} first.").entry.text == "Ask [REDACTED:private] first."
    memory.forget(name="uv-not-pip", reason=SPAN)
    assert files_holding(home, "Impala") == []


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <PRIVATE>one\ntwo</Private> b <private> three </private> c", "a … b … c"),
        ("The owner is <private>Impala, and more", "The owner is …"),
        ("Notes:\n<private>\nImpala", "Notes:\n…"),
        (f"Use `<private>` tags, as for {SPAN}.", "Use `<private>` tags, as for …."),
        (f"Use <private> tags, as for {SPAN}.", "Use <private> tags, as for …."),
        (f'Say "{SPAN}".', 'Say "…".'),
        ("<private>tags of Impala</private>", "…"),
    ],
)
def test_what_counts_as_a_span(text, kept):
    assert redact(text) == kept.replace("…", "[REDACTED:private]") == redact(redact(text))


@pytest.mark.parametrize(
    "text",
    [
        "Wrap secrets in `<private>` tags before you paste them.",
        "Wrap secrets in <private> tags, and close them with </private> again.",
        "Put names between `<private>` and `</private>`, always.",
        "Put names between <private> and </private>, always.",
        "Write <private>…</private> around a client's name.",
        "The system log prints <private> in place of each value.",
    ],
)
def test_a_mention_of_the_tag_keeps_its_text(memory, text):
    saved = memory.remember(kind="rule", text=text)
    assert (saved.entry.text, saved.notes) == (text, [])
