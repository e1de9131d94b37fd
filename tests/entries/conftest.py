import pytest


@pytest.fixture
def add(memory):
    """Save an entry that grew from the named ones."""

    def add(kind, name, *grounds, **fields):
        links = [{"type": "grew_from", "to": ground, "weight": 1} for ground in grounds]
        return memory.remember(kind, fields.pop("text", f"About {name}."), name=name, links=links, **fields)

    return add


@pytest.fixture
def without_similar(monkeypatch):
    monkeypatch.setattr("toldonce.search.index.Index.similar", lambda *_, k: [])  # embedding is most of the time
