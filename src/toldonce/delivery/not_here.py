"""Applying the exceptions that "not here" has made. Every route of delivery leaves out what is in `hook.unwanted`.

An exception holds for the rest of the turn, or the entry would only come a step later. One for a file or a command
gives way at another that the entry's own cues name.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

from toldonce.calls.hook_context import HookContext
from toldonce.calls.lines import line_of
from toldonce.delivery.moments import locate
from toldonce.delivery.triggers import as_compared
from toldonce.model import events
from toldonce.model.not_here import AND, TEXT_CHARACTERS, NotHere, is_of_one_folder
from toldonce.model.project import visible_from
from toldonce.text.command_gist import gist_of, main_commands
from toldonce.text.globs import matching_glob
from toldonce.text.shell import related_cue
from toldonce.text.similarity import Phrase, PhraseEmbedder, phrase_of, similarity
from toldonce.text.small_talk import has_substance

_SIMILAR = 0.5
_MOST_FILES = 20


def mark_unwanted(hook: HookContext, event: events.Event, exceptions: Sequence[NotHere]) -> None:
    """Work out which entries are not to arrive at this event."""
    notes = hook.notes
    cued: set[str] = set()
    match event:
        case events.Prompted(text, by_human):
            if by_human and has_substance(text):  # "go on" carries on with the same request
                notes.not_this_turn, notes.not_this_work = [], []
            text = text if by_human else event.from_teammate or text
            notes.not_this_turn = sorted({*notes.not_this_turn, *_at_prompt(hook, text, exceptions)})
        case events.FileTouched(path):
            cued = _at_action(hook, exceptions, [path], "")
        case events.CommandProposed() | events.CommandRan():
            _, steps = line_of(hook, event)
            paths = (path for step in steps for path in (*(write.path for write in step.writes), *step.reads))
            cued = _at_action(hook, exceptions, list(islice(paths, _MOST_FILES)), event.command)
    standing = {exception.entry for exception in exceptions}  # one may have been undone since the turn began
    hook.unwanted = standing & {*notes.not_this_turn, *(set(notes.not_this_work) - cued)}


def _at_prompt(hook: HookContext, text: str, exceptions: Sequence[NotHere]) -> set[str]:
    """Return the entries with an exception that the text is like, and more so than it is like their cues or text."""
    if not (exceptions := [each for each in exceptions if each.kind == "prompt" and each.project in hook.visible]):
        return set()
    embedder, said, found = hook.runtime.index.embedder, as_compared(text), set()
    phrase = phrase_of(said, embedder)
    for exception in exceptions:
        if said.casefold() == exception.text.casefold():
            found.add(exception.entry)
        elif (score := similarity(phrase, _phrase(exception.text, embedder))) >= _SIMILAR:
            entry = hook.store.entries.get(exception.entry)
            own = (*entry.when, entry.text[:TEXT_CHARACTERS])
            if all(similarity(phrase, _phrase(each, embedder)) <= score for each in own):
                found.add(exception.entry)
    return found


@lru_cache(maxsize=512)
def _phrase(text: str, embedder: PhraseEmbedder | None) -> Phrase:
    return phrase_of(text, embedder)


def _at_action(hook: HookContext, exceptions: Sequence[NotHere], paths: Sequence[str], line: str) -> set[str]:
    """Note the entries with an exception for this action. Return those whose cues name a part of it that has none."""
    notes, cued = hook.notes, set()
    for_actions = [exception for exception in exceptions if exception.kind in ("file", "files", "command")]
    if not for_actions:
        return set()
    files = [locate(hook, path) for path in paths]
    commands = main_commands(line) if line else []
    places = {*hook.visible, *(id_ for project, _ in files for id_ in visible_from(project))}
    for entry in hook.store.entries.many({exception.entry for exception in for_actions}):
        own = [exception for exception in for_actions if exception.entry == entry.id and exception.project in places]
        gists = {gist for exception in own if exception.kind == "command" for gist in exception.text.split(AND)}
        other_commands = [command for command in commands if gist_of(command) not in gists]
        other_paths = [
            path
            for project, path in files
            if not any(each.project in visible_from(project) and _covers(each, path) for each in own)
        ]
        if len(other_commands) + len(other_paths) < len(commands) + len(files):
            notes.not_this_work = sorted({*notes.not_this_work, entry.id})
        # An exception for `git push` leaves a cue `git push --force` its own command.
        narrower = [cue for cue in entry.commands if _says_more(cue, gists)]
        is_cued = related_cue(entry.commands, other_commands) or related_cue(narrower, commands)
        if is_cued or any(matching_glob(entry.paths, path) for path in other_paths):
            cued.add(entry.id)
    return cued


def _says_more(cue: str, gists: set[str]) -> bool:
    return any(cue.startswith(f"{gist} ") for gist in gists) and cue not in gists


def _covers(exception: NotHere, path: str) -> bool:
    if exception.kind != "files":
        return exception.kind == "file" and path == exception.text
    if not is_of_one_folder(exception.text):
        return bool(matching_glob([exception.text], path.lstrip("/")))
    start, _, ending = exception.text.rpartition("*")
    return path.startswith(start) and path.endswith(ending) and "/" not in path[len(start) :]
