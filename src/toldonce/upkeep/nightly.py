"""What sleep does to keep one project's memory true."""

from collections.abc import Iterator
from contextlib import suppress

from toldonce.errors import Unavailable
from toldonce.model.entry import LESSON_KEY, REPOSITORY, has_expired
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import counted, first_few
from toldonce.upkeep.grounding.check import ground
from toldonce.upkeep.layers import move_layers
from toldonce.upkeep.review.comparing import certain_suggestions
from toldonce.upkeep.review.obsolete import already_in_repository, noisy_cues, resting_on_disproven
from toldonce.upkeep.review.overridden import propose_overridden
from toldonce.upkeep.review.proposals import Proposals, Suggestion

_NAMES_SHOWN = 5


def run_upkeep(runtime: Runtime, project: Project) -> list[str]:
    """Archive what has ended, ground the rest, move layers and propose changes. Return the morning report's lines."""
    lines = [*_archive_expired(runtime.store, project), *_ground(runtime, project)]
    move_layers(runtime.store, project.id)
    return [*lines, *_review(runtime, project)]


def _archive_expired(store: Store, project: Project) -> Iterator[str]:
    names = []
    for entry in store.entries.expired(project.id):
        with store.lifecycle.change("forget", "toldonce"):
            # Another person's entry is theirs to archive: they may yet move its day.
            if entry.accepted and entry.origin != REPOSITORY and has_expired(store.entries.get(entry.id)):
                store.write.revise(entry.id, {"status": "archived"}, author="toldonce", note=f"ended {entry.until}")
                names.append(entry.name)
    if names:
        yield f"Archived, as their last day has passed: {first_few(names, _NAMES_SHOWN)}."


def _ground(runtime: Runtime, project: Project) -> Iterator[str]:
    try:
        grounded = ground(runtime.store, project)
    except Unavailable as error:
        yield f"Not checked against the repository: {error}"
        return
    for heading, names in (
        ("Outdated by the repository", grounded.flagged),
        ("No longer stale", grounded.lifted),
        ("Followed a renamed file", grounded.renamed),
    ):
        if names:
            yield f"{heading}: {first_few(names, _NAMES_SHOWN)}."


def _review(runtime: Runtime, project: Project) -> Iterator[str]:
    store, proposals = runtime.store, Proposals(runtime.store)
    proposals.drop_lapsed(project.id)
    proposals.add(list(certain_suggestions(store, project.id)))
    suggestions = [*resting_on_disproven(store, project.id), *noisy_cues(store, project.id)]
    suggestions += _global_rules(store, project.id)
    with suppress(Unavailable):  # grounding has reported why git fails
        suggestions += already_in_repository(store, project)
    proposals.add(suggestions)
    propose_overridden(store)
    if waiting := len(proposals.select([project.id])):
        yield f"{counted(waiting, 'proposal awaits', 'proposals await')} your decision: run `toldonce review`."


def _global_rules(store: Store, project: str) -> Iterator[Suggestion]:
    """Suggest the wording that sleep has left in a lesson which another project has too."""
    evidence = ["You said much the same in another project. Only these words would leave this one."]
    for lesson in store.entries.select([project], kinds=["lesson"]):
        details = lesson.details.get(LESSON_KEY)
        wording = details.get("global_rule") if isinstance(details, dict) and not lesson.origin else None
        if wording and isinstance(wording, str):
            yield Suggestion("global_rule", lesson, evidence, cue=wording)
