"""Every table of `memory.db` and `sessions.db`: the package that owns it, and how a purge reaches its text.

Only a table's owner names it in SQL. A test holds this list to the schema, so a new table must say both.

Some stored names differ from the code's: `surprises` are incidents, `noted` is what is pending to be learned,
`remarks` is the log of prompts, `heard` and `sent` are pulled and pushed records, and a `mark` is a hash.
"""

from typing import Literal, NamedTuple

# none: it holds no words of a user or an agent, only ids, hashes, counts, paths and settings.
# cascade: its foreign keys delete each row with the entry, conversation or session that the words came from.
# cache: nothing says where its words came from, so every purge empties it.
# quotes: a cache that shows written entries under their names. A purge of those alone takes the rows that name one.
TextKind = Literal["none", "cascade", "cache", "quotes"]


class Table(NamedTuple):
    owner: str
    text: TextKind


def _tables(owner: str, **names: str) -> dict[str, Table]:
    kinds: tuple[TextKind, ...] = ("none", "cascade", "cache", "quotes")
    return {name: Table(owner, kind) for kind in kinds for name in names.get(kind, "").split()}


MEMORY_TABLES = {
    **_tables(
        "store",
        cascade="entries versions stamps forbidden effects merged_entries exceptions",
        none="projects aliases pauses purged_places links tombstones doubts notices flags changes "
        "checked openings checkouts folders entry_places merges followed readings muted published",
    ),
    **_tables(
        "history",
        cascade="conversations steps turn_index turn_vectors turn_words quotes",
        none="transcripts prompt_owners",
    ),
    **_tables("ingest", cache="rejected_lines"),
    **_tables("lessons", cascade="lesson_vectors rendered", none="surprises remarks sections lessons_seen"),
    **_tables("upkeep", cascade="findings proposals"),
    **_tables("learn", none="learn_jobs learn_read"),
    **_tables("sleep", cache="reports"),
    **_tables(
        "share",
        cascade="waiting_changes",
        none="identity peers disclosed choices chosen_kinds feeds sent heard stances waiting_links membership "
        "standing_trust peer_roles owners",
    ),
}
SESSION_TABLES = {
    **_tables("store", cascade="sessions deliveries triggers activity noted", none="jobs"),
    **_tables("history", cascade="breaches"),
    **_tables("delivery", none="fits"),
    **_tables("holds", cascade="work"),
    **_tables("upkeep", cache="commit_changes", none="groundings"),
    **_tables("proxy", quotes="proxy_insertions", none="proxy_marks proxy_thinking"),
}
