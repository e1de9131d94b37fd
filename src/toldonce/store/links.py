"""Links, and what follows from them: what rests on an entry, and which contradictions are open."""

import json
from collections.abc import Sequence
from typing import Any, get_args

from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.model.entry import Actor
from toldonce.model.evidence import LEAST_DECISIVE
from toldonce.model.link import Link, LinkType
from toldonce.store.sqlite.database import IN_JSON, Database, placeholders
from toldonce.store.sqlite.files import new_id
from toldonce.store.validate import checked_weight

_FIELDS = ("id", "source", "type", "target", "weight", "author", "origin", "created", "removed")
# SQL about a row of `entries`. Finished work is no debt, whatever becomes of what it was done for.
MAY_BE_DOUBTED = "status = 'active' AND coalesce(progress, '') NOT IN ('done', 'dropped')"
_ENTRY = "JOIN entries {0} ON {0}.id = {1} JOIN versions {0}_now ON {0}_now.id = {0}.head"
# One row for each way in which a conclusion rests on a ground:
# - It grew from it. A hypothesis that was ruled out rests on nothing but its disproof; what was seen or confirmed
#   stands whatever becomes of the hypothesis that led to it; and so does an observation that led to the entry ?2.
# - The ground is decisive evidence about it.
# - It is a chain, or a later step of one. A hypothesis that was never confirmed is only a side track, unless it is the
#   chain's last one standing and the later step names no ground of its own.
_RESTING_ON = f"""
    WITH RECURSIVE resting (id, kind, is_guess) AS (
        SELECT e.id, e.kind, {{is_guess}} FROM entries e WHERE e.id = ?1
        UNION SELECT e.id, e.kind, {{is_guess}} FROM resting ground
              JOIN links l ON l.target = ground.id AND l.type = 'grew_from' AND l.removed IS NULL
              {_ENTRY.format("e", "l.source")}
              WHERE e.id != ?2 AND e_now.content ->> 'verdict' IS NOT 'disproven'
              AND NOT (ground.kind = 'hypothesis'
                       AND (e.kind = 'observation' OR e_now.content ->> 'verdict' IS 'confirmed'))
              AND NOT (e.kind = 'observation' AND e.id IN (
                       SELECT target FROM links WHERE source = ?2 AND type = 'grew_from' AND removed IS NULL))
        UNION SELECT e.id, e.kind, {{is_guess}} FROM resting ground
              JOIN links l ON l.source = ground.id AND l.removed IS NULL JOIN entries e ON e.id = l.target
              WHERE e.id != ?2 AND (l.type IN ('confirms', 'disproves') AND l.weight >= {LEAST_DECISIVE}
                                    OR l.type = 'part_of' AND e.kind = 'chain' AND NOT ground.is_guess)
        UNION SELECT e.id, e.kind, {{is_guess}} FROM resting ground
              JOIN links l ON l.source = ground.id AND l.type = 'part_of' AND l.removed IS NULL
              {_ENTRY.format("chain", "l.target")}
              JOIN json_each(chain_now.content, '$.step_ids') own ON own.value = ground.id
              JOIN json_each(chain_now.content, '$.step_ids') later ON later.key > own.key
              {_ENTRY.format("e", "later.value")}
              WHERE chain.status = 'active' AND e.id != ?2 AND e.kind NOT IN ('observation', 'question', 'goal')
              AND e_now.content ->> 'verdict' IS NOT 'disproven'
              AND NOT (ground.kind = 'hypothesis' AND e.kind = 'hypothesis')
              AND NOT (ground.is_guess AND (
                  EXISTS (SELECT 1 FROM links WHERE source = e.id AND type = 'grew_from' AND removed IS NULL)
                  OR EXISTS (SELECT 1 FROM json_each(chain_now.content, '$.step_ids') step
                             {_ENTRY.format("other", "step.value")}
                             WHERE other.id != ground.id AND other.status = 'active'
                             AND other_now.content ->> 'verdict' != 'disproven')))
    )
    SELECT id FROM resting JOIN entries e USING (id)
    WHERE id != ?1 AND {MAY_BE_DOUBTED} AND e.kind NOT IN ('episode', 'correction', 'failure') ORDER BY number
""".format(
    is_guess="""e.kind = 'hypothesis'
                AND NOT EXISTS (SELECT 1 FROM versions WHERE entry = e.id AND content ->> 'verdict' = 'confirmed')"""
)


class Links:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _where(self, condition: str, *parameters: Any) -> list[Link]:
        """Return the links for SQL over `links l`."""
        columns = ", ".join(f"l.{field}" for field in _FIELDS)
        rows = self._db.rows(f"SELECT {columns} FROM links l WHERE {condition}", *parameters)
        return [Link(**dict(zip(_FIELDS, row, strict=True))) for row in rows]

    def select(
        self,
        *,
        source: str | None = None,
        target: str | None = None,
        type: LinkType | None = None,
        removed: bool = False,
    ) -> list[Link]:
        """Return the links that match all that is given, oldest first. `removed` includes those that were removed."""
        given = {column: value for column, value in (("source", source), ("target", target), ("type", type)) if value}
        conditions = [f"l.{column} = ?" for column in given] + ([] if removed else ["l.removed IS NULL"])
        return self._where(f"{' AND '.join(conditions) or 1} ORDER BY l.rowid", *given.values())

    def around(self, entry_id: str, at: str | None = None) -> list[Link]:
        """Return the links from and to an entry, now or as they were at a time."""
        existing = "l.created <= ?2 AND (l.removed IS NULL OR l.removed > ?2)"
        return self._where(f"(l.source = ?1 OR l.target = ?1) AND {existing} ORDER BY l.created", entry_id, at or "9")

    def of_reasoning(self, entry_id: str, limit: int) -> list[Link]:
        """Return its strongest links, without those of episodes, of which an old entry has hundreds."""
        return self._where(
            """(l.source = ?1 OR l.target = ?1) AND l.removed IS NULL
               AND (SELECT kind FROM entries WHERE id = iif(l.source = ?1, l.target, l.source)) != 'episode'
               ORDER BY l.weight DESC, l.rowid LIMIT ?2""",
            entry_id,
            limit,
        )

    def blocking(self, targets: Sequence[str]) -> list[Link]:
        condition = f"l.target {IN_JSON} AND l.type = 'blocks' AND l.removed IS NULL ORDER BY l.rowid"
        return self._where(condition, json.dumps(list(targets)))

    def add(self, source: str, link_type: LinkType, target: str, weight: float, *, author: Actor) -> Link:
        """Add a link. Linking again changes nothing, unless the weight differs."""
        if source == target:
            raise BadInput("An entry cannot be linked to itself.")
        with self._db.transaction():
            same = "l.source = ? AND l.type = ? AND l.target = ? AND l.removed IS NULL"
            for existing in self._where(same, source, link_type, target):
                if existing.weight == weight:
                    return existing
                self.remove(existing.id)
            link = Link(
                id=new_id(),
                source=source,
                type=link_type,
                target=target,
                weight=weight,
                author=author,
                origin=None,
                created=times.now(),
            )
            self.receive(link)
            return link

    def receive(self, link: Link) -> bool:
        """Store a link as it is. Removal wins over presence. Return whether anything changed."""
        if link.type not in get_args(LinkType):
            raise BadInput(f"A link's type cannot be {link.type!r}. Use one of: {', '.join(get_args(LinkType))}.")
        checked_weight(link.weight)
        return bool(
            self._db.run(
                f"""INSERT INTO links VALUES ({placeholders(_FIELDS)}) ON CONFLICT (id)
                    DO UPDATE SET removed = excluded.removed WHERE excluded.removed < coalesce(removed, '9')""",
                *(getattr(link, field) for field in _FIELDS),
            )
        )

    def remove(self, link_id: str) -> None:
        self._db.run(
            "UPDATE links SET removed = max(?, created) WHERE id = ? AND removed IS NULL", times.now(), link_id
        )

    def resting_on(self, entry_id: str, *, not_through: str = "") -> list[str]:
        """Return the ids of every active conclusion that rests on the entry, through any number of links."""
        return self._db.column(_RESTING_ON, entry_id, not_through)

    def rival_of(self, entry_id: str, projects: Sequence[str]) -> str | None:
        """Return the name of an active entry in the projects that has an open contradiction with this one."""
        sql = f"""SELECT e.name FROM links l CROSS JOIN entries e ON e.id = iif(l.source = ?1, l.target, l.source)
                  WHERE (l.source = ?1 OR l.target = ?1) AND l.type = 'contradicts' AND l.removed IS NULL
                  AND e.status = 'active' AND e.project IN ({placeholders(projects)}) LIMIT 1"""
        name: str | None = self._db.value(sql, entry_id, *projects)
        return name and name.partition("@")[0]

    def open_contradictions(self, projects: Sequence[str], limit: int = -1) -> list[Link]:
        """Return the contradictions whose sides are both active, and both in the projects. Oldest first."""
        return self._where(
            f"""l.type = 'contradicts' AND l.removed IS NULL AND EXISTS (
                    SELECT 1 FROM entries a, entries b WHERE a.id = l.source AND b.id = l.target
                    AND a.status = 'active' AND b.status = 'active'
                    AND a.project IN ({placeholders(projects)}) AND b.project IN ({placeholders(projects)})
                ) ORDER BY l.created LIMIT ?""",
            *projects,
            *projects,
            limit,
        )
