"""The entries that a model is told of, so that it makes no twin of one, and brings back none that was rejected."""

from toldonce.history.quotes import quotes_of
from toldonce.model.entry import Entry, checks_of, is_learned
from toldonce.model.project import Project, visible_from
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.text.terms import content_terms

KINDS = ("rule", "rejection", "gotcha", "decision")
_LISTED_CHARACTERS = 8000
_TEXT_CHARACTERS = 300


def known_entries(store: Store, project: Project) -> list[Entry]:
    """Return those in force, those that wait in Review, and the learned ones that have ended."""
    entries = store.entries.select(visible_from(project), kinds=KINDS, statuses=None)
    return [entry for entry in entries if entry.accepted and (entry.status == "active" or is_learned(entry))]


def listed(store: Store, project: Project, material: str) -> list[list[str]]:
    """Return a row for each. Of more than fit, the learned come first, then those that share most with the material."""
    terms = set(content_terms(material))

    def rank(entry: Entry) -> tuple[bool, float]:
        own = set(content_terms(entry.text[:_TEXT_CHARACTERS]))
        return not is_learned(entry), -len(own & terms) / (len(own) + 3)

    rows, room = [], _LISTED_CHARACTERS
    for entry in sorted((each for each in known_entries(store, project) if each.status != "replaced"), key=rank):
        row = [entry.name, clip(redact(entry.text), _TEXT_CHARACTERS), *_marks(store, entry)]
        if (room := room - sum(len(cell) + 4 for cell in row)) < 0:
            break
        rows.append(row)
    return sorted(rows)


def _marks(store: Store, entry: Entry) -> list[str]:
    if entry.status == "archived":
        return ["rejected"]
    said = len(quotes_of(store.db, entry.id))
    verbs = dict.fromkeys(check.verb for check in checks_of(entry))
    return [*[f"said {said}x"] * bool(said), *["pinned"] * entry.pinned, *verbs]
