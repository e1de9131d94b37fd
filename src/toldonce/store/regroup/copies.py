"""Parting copies of a starter, with nobody there to ask. What cannot be told apart is given to none of them."""

from collections.abc import Callable

from toldonce.model.project import Project
from toldonce.store.checkout import Checkout
from toldonce.store.flags import Flags
from toldonce.store.jobs import Jobs
from toldonce.store.regroup.sorting import sort
from toldonce.store.regroup.split import hand_over, split, unsorted_name
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import Database
from toldonce.text.display import encodable


def part_copies(
    db: Database, sessions: Sessions, project: Project, leaving: Callable[[], list[list[Checkout]]]
) -> None:
    """Give each group of clones a project. `leaving` is asked under the lock, as another process may be first."""
    parted = []
    with db.transaction():
        for group in leaving():
            known = set(db.column("SELECT alias FROM aliases WHERE project = ?", project.id))
            places = {encodable(f"git:{each.common_dir}") for each in group}
            places |= known.intersection(f"path:{each.main_root}" for each in group)
            sorting = sort(db, sessions, project.id, places, None)
            parted.append((sorting, split(db, sorting, group[0].main_root, is_asked=False)))
        if parted:
            aside = db.value("SELECT id FROM projects WHERE name = ? AND root IS NULL", unsorted_name(project.name))
            for each in (project.id, *(target for _, target in parted)):
                Flags(db).set(f"parted:{each}", {"unsorted": aside})
    for sorting, target in parted:
        hand_over(sessions, sorting, target)
    Jobs(sessions.db).add("learn_noted", {"cause": "split"})  # which also renews the lessons in the clients' files
