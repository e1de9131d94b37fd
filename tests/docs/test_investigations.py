"""The guide to an investigation across sessions."""

from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/investigations.md"


def test_an_investigation(reader):
    reader.without_the_model()
    with reader.memory() as memory:

        def save(kind, name, text, ground, **fields):
            memory.remember(kind, text, name=name, links=[{"type": "grew_from", "to": ground, "weight": 1}], **fields)

        symptom = "The export fetches page 1 again and again, since the upgrade to httpx 0.28."
        cleared = {"verdict": "disproven", "evidence": "It loops against a local server too."}
        steps = [
            {"name": "export-loops", "kind": "observation", "text": symptom},
            {"name": "stale-cache", "kind": "hypothesis", "text": "A cache serves a stale next link.", **cleared},
            {
                "name": "query-dropped",
                "kind": "hypothesis",
                "text": "httpx drops the query of a URL when params is given.",
            },
        ]
        memory.chain("export-hunt", "Why the export never finishes.", steps)
        assert set(memory.context().text.splitlines()) <= set(GUIDE.read_text(encoding="utf-8").splitlines())
        steps = [
            {"name": "query-dropped", "verdict": "confirmed", "evidence": "The logged URL has no cursor."},
            {
                "name": "pin-httpx",
                "kind": "decision",
                "text": "Pin httpx below 0.28.",
                "why": "It is the smallest change.",
            },
        ]
        memory.chain("export-hunt", steps=steps)
        fix = "Merge params into the URL in fetch()."
        save("decision", "merge-params", fix, "query-dropped", why="It works with any version.")
        memory.replace("pin-httpx", "merge-params", "the SDK needs httpx 0.28")
    assert reader.types("toldonce why merge-params") in GUIDE.read_text(encoding="utf-8")
    assert reader.asks("toldonce why NAME …", {"…": "params"}, NAME="merge")["ruled_out"][0]["name"] == "stale-cache"
    saved = reader.asks('toldonce remember "The export of 3 May is missing pages 2 to 9."')["entry"]
    assert saved["kind"] == "observation"
    assert reader.asks("toldonce remember TEXT", TEXT="Never pin httpx.")["entry"]["kind"] == "rule"
    assert saved["name"] in reader.types("toldonce search export pages")
