"""Noting what a session does, and queueing the background work that it calls for."""

import os
import re
import zlib

from toldonce.calls.exposure import is_clean, may_name, saw_nothing_withheld
from toldonce.calls.hook_context import HookContext
from toldonce.calls.whereabouts import place_of_action, place_of_words
from toldonce.delivery.moments import locate
from toldonce.delivery.working_state import UNNAMED_FILES, closing_parts
from toldonce.model import events
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact
from toldonce.system.per_call import real_path
from toldonce.text.display import clip, encodable
from toldonce.text.error_line import both_ends, error_line
from toldonce.text.pasted import own_words
from toldonce.text.sentences import sentences

IDLE_SECONDS = 30 * 60
_GROUNDING_DELAY_SECONDS = 20
_MOVES_HEAD = re.compile(r"\bgit (?:commit|merge|pull|rebase|revert)\b")
_SHIPS = r"\b(?:git (?:commit|push|merge|tag)|gh (?:pr|release) (?:create|merge))(?![\w-])"
_SUMMARY_CHARACTERS = 60_000
_REPLY_CHARACTERS = 20_000
_DEFINITION = r"""(?mx)^[ \t]*(?:(?:export|default|async|static|public|private|abstract|pub(?:\(\w+\))?)\ )*
    (?:(?:def|class|function|func(?:\ \([^)]*\))?|fn|interface|struct|enum|trait|type)[ \t]+([A-Za-z_]\w{2,60})
    |(?!(?:for|while|switch|catch|function)\b)([A-Za-z_]\w{2,60})\([^()\n]*\)\ \{$)"""
_PROSE = ("", ".md", ".mdx", ".rst", ".txt", ".adoc")


def record(hook: HookContext, event: events.Event) -> None:
    """Note the event in the session's activity. At a pause in the work, queue its episode and its transcript."""
    notes = hook.notes
    notes.is_clean = saw_nothing_withheld(hook) and not _touches_paused_project(hook, event)
    notes.began_clean |= notes.is_clean
    keeps_words = notes.is_clean and is_clean(hook)
    if not notes.is_clean:
        notes.trail.terms = []
    if not hook.call.session.tools:
        return
    if isinstance(event, events.CommandRan) and not event.failed:
        _note_recovery(hook, event.command)
    match event:
        case events.Prompted(text, by_human=True) if not hook.is_subagent:
            kind, words = ("script", text) if hook.call.session.is_scripted else ("prompt", own_words(text[:20_000]))
            _note(hook, kind, text=_short(words, 500), branch=_branch(hook, place_of_words(hook)), resumes=hook.resumes)
        case events.Answered():
            _note(hook, "answered")
        case events.FileTouched(edits=True, done=True):
            _note_edit(hook, event, keeps_words=keeps_words)
        case events.FileTouched(path, edits=True) if not notes.is_clean:
            may_name(hook, _whole(hook, path), is_file=True)  # while the file still has its old time
        case events.CommandRan(failed=True) if keeps_words:
            _note_failure(hook, event)
        case events.CommandRan(command, failed=False) if re.search(_SHIPS, command[:2000]):
            _note(hook, "shipped")
        case events.HandingBack(text, through_tool) if not hook.is_subagent:
            if keeps_words:
                parts = closing_parts(redact(text[: _REPLY_CHARACTERS * 2])[:_REPLY_CHARACTERS])
                steps = len(notes.actions)
                checkout = find_checkout(place_of_words(hook)) if steps else None
                detail = {"parts": parts, "steps": steps, "root": checkout and checkout.root}
                _note(hook, "reply", text=_short(text, 600), through_tool=through_tool, **detail)
                if question := _closing_question(text):
                    _note(hook, "question", text=question, through_tool=through_tool)
            elif not through_tool:
                _note(hook, "stopped")
            _close_episode(hook, after=IDLE_SECONDS)
        case events.Compacted(summary):
            kept = redact(summary[: _SUMMARY_CHARACTERS * 2])[:_SUMMARY_CHARACTERS] if summary and keeps_words else None
            _note(hook, "compacted", summary=kept)
            _close_episode(hook)
        case events.Started("compact"):
            # The summary may follow in an event of its own.
            _note(hook, "compacted", summary=None)
            _close_episode(hook, after=5)
        case events.Started():
            _branch(hook, hook.session.folder)  # known before the first prompt, which may be private
        case events.Ended():
            _note(hook, "ended")
            _close_episode(hook)


def queue_grounding(hook: HookContext, event: events.Event) -> None:
    """Queue a check of the entries against the repository, which a pull or a commit may have outdated."""
    starts = isinstance(event, events.Started) and event.source == "startup"
    moves = isinstance(event, events.CommandRan) and _MOVES_HEAD.search(event.command[:2000])
    if hook.project and (starts or moves):
        hook.queue_job("ground", {}, delay=_GROUNDING_DELAY_SECONDS)


def _touches_paused_project(hook: HookContext, event: events.Event) -> bool:
    project = locate(hook, event.path)[0] if isinstance(event, events.FileTouched) else None
    return bool(project and project.paused)


def _note(hook: HookContext, kind: str, **detail: object) -> None:
    hook.activity.append((kind, {"place": place_of_words(hook)} | detail))


def _note_failure(hook: HookContext, ran: events.CommandRan) -> None:
    """A look-up's failure and a subagent's have no gists, and so are never handed on."""
    gists = [] if hook.is_subagent else _gists(ran.command)
    hook.notes.unpassed = list(dict.fromkeys([*hook.notes.unpassed, *gists]))
    error = clip(error_line(redact(both_ends(ran.output))), 130) if gists else ""
    _note(hook, "failed", command=_short(ran.command, 160), error=error, gists=gists, place=place_of_action(hook))


def _note_recovery(hook: HookContext, command: str) -> None:
    parent = hook.store.sessions.find(hook.call.session.parent_key) if hook.is_subagent else None
    unpassed = (parent or hook.session).notes.unpassed
    if unpassed and (passed := [gist for gist in _gists(command) if gist in unpassed]):
        hook.notes.unpassed = [gist for gist in hook.notes.unpassed if gist not in passed]
        _note(hook, "recovered", gists=passed, place=place_of_action(hook))


def _gists(command: str) -> list[int]:
    from toldonce.text.command_gist import gists_of_work  # the shell's parser, which a prompt does without

    return [zlib.crc32(encodable(gist).encode()) for gist in gists_of_work(command[:2000])]


def _note_edit(hook: HookContext, edit: events.FileTouched, *, keeps_words: bool) -> None:
    project, relative = locate(hook, edit.path)
    if project and project.paused:
        return
    whole = _whole(hook, edit.path)
    place = place_of_action(hook, os.path.dirname(whole))
    is_named, real = may_name(hook, whole, is_file=True), real_path(whole)
    # Git can speak only of a file that is on this disk, as one in an agent's container is not.
    checkout = find_checkout(os.path.dirname(real)) if is_named and (edit.deletes or os.path.exists(real)) else None
    checkout = checkout if checkout and os.path.normpath(os.path.join(checkout.root, relative)) == real else None
    _note(
        hook,
        "edit",
        path=relative if is_named else UNNAMED_FILES,
        root=checkout and checkout.root,
        commit=checkout and checkout.commit,
        added=edit.added,
        removed=edit.removed,
        symbols=_symbols(edit) if keeps_words else [],
        branch=_branch(hook, place),
        place=place,
    )


def _symbols(edit: events.FileTouched) -> list[str]:
    """Return the definition that an edit of code lies in, and those that it writes."""
    if os.path.splitext(edit.path)[1].lower() in _PROSE:
        return []
    lines = [_enclosing_line(edit.before, edit.after)] if edit.before and edit.after else []
    return ["".join(names) for names in re.findall(_DEFINITION, "\n".join([*lines, edit.text[:20_000]]))][:10]


def _enclosing_line(before: str, after: str) -> str:
    lines = after.split("\n")
    changed = (index for index, (old, new) in enumerate(zip(before.split("\n"), lines, strict=False)) if old != new)
    depth = None
    for line in filter(str.strip, lines[next(changed, 0) :: -1]):
        indent = len(line) - len(line.lstrip())
        if (depth is None or indent < depth) and not line.lstrip().startswith(")"):
            if re.match(_DEFINITION, line[:300]):
                return line[:300]
            depth = indent
    return ""


def _whole(hook: HookContext, path: str) -> str:
    return os.path.join(hook.session.folder, os.path.expanduser(encodable(path).replace("\0", "")))


def _closing_question(message: str) -> str | None:
    last = "".join(sentences(redact(message[-4000:])[-600:])[-1:]).rstrip(")*_\"'” ")
    return clip(last, 200) if last.endswith(("?", "？")) and 8 < len(last) <= 300 else None


def _short(text: str, characters: int) -> str:
    return clip(redact(text[:20_000]), characters)


def _branch(hook: HookContext, place: str) -> str | None:
    """Return the branch of the place, or of its worktree that the agent is in."""
    here = hook.session.folder
    checkout = find_checkout(here) if place_of_action(hook) == place else None
    checkout = checkout or (find_checkout(place) if place != here else None)
    branch = checkout and checkout.branch
    return branch if branch and may_name(hook, branch) else None


def _close_episode(hook: HookContext, after: float = 0) -> None:
    if not hook.is_subagent:
        hook.queue_job("close_session", {"session": hook.session.key}, delay=after)
        if hook.session.transcript:
            hook.queue_job("ingest_transcript", {"path": hook.session.transcript}, delay=after)
