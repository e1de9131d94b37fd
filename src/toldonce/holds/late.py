"""Judging at the next commit or finish what could not be told beforehand: what commands wrote unseen, and moves."""

import os
from dataclasses import replace

from toldonce.calls.hook_context import HookContext
from toldonce.checks import moves, unread
from toldonce.checks.code import NotChecked
from toldonce.checks.edits import Edit
from toldonce.checks.judge import Judge
from toldonce.checks.rules import Area, Breach
from toldonce.checks.unread import Window
from toldonce.checks.work import Fact, digest
from toldonce.model import times
from toldonce.store.checkout import find_checkout
from toldonce.text.lines import read_text

_LONGEST_COMMAND_MINUTES = 10


def late_breaches(hook: HookContext, judge: Judge, area: Area) -> list[Breach]:
    """Return what those changes break, and bring the work up to date with the disk."""
    breaches = [*_of_unread_writes(hook, judge, area), *moves.left_in_both(area, judge.work)]
    for fact in judge.work.of("original", area.root)[: unread.MOST_FILES]:
        state, _, path = fact.subject.partition(" ")
        original, _, written_at = state.partition(":")
        file = os.path.join(area.root, path)
        # A file that was never written says nothing: the edit went to a sandbox's copy, or to an editor's buffer.
        text = read_text(file) if str(unread.changed_at(file)) != written_at else None
        if text is not None and digest(text) == original:
            judge.work.added.append(Fact("withdrawn", area.root, path, judge.now - 1))
    return breaches


def may_be_generated(judge: Judge, breach: Breach) -> bool:
    """Return whether a protected file may be one that a command has just made, such as a new migration."""
    if breach.rule.check.verb != "never_edit" or breach.is_late:
        return False
    at = unread.changed_at(os.path.join(breach.root, breach.path))
    return any(Window.of(fact).covers(at) for fact in judge.work.of("unread", breach.root))


def _of_unread_writes(hook: HookContext, judge: Judge, area: Area) -> list[Breach]:
    windows, checkout = list(map(Window.of, judge.work.of("unread", area.root))), find_checkout(area.root)
    if not (windows and checkout):
        return []
    try:
        made = unread.edits_made(area.root, windows, checkout.commit)
    except NotChecked as error:
        rule = next(rule for rule in area.rulebook.rules if rule.is_about_files)
        judge.unchecked.append(Breach(rule, area.root, str(windows[0].start), ".", quote=str(error)))
        return []
    now, breaches = judge.now, []
    for window in dict.fromkeys(window for window, _ in made):
        # Without what an earlier look at this window found.
        known = {fact.subject: fact.at for fact in judge.work.of("changed", area.root) if fact.at != window.end}
        edits = [_as_far_as_unjudged(judge, area, edit, known) for each, edit in made if each == window]
        judge.now, noted = window.end, len(judge.work.added)
        is_sure = not _had_company(hook, area.root, window)
        for breach in judge.edits(edits):
            # Where the line named the file, that much was judged before it ran.
            is_by_path = breach.rule.check.verb in ("never_edit", "never_create") and not breach.rule.reads_text
            if not (is_by_path and known.get(breach.path, 0) >= window.start):
                breaches.append(replace(breach, is_sure=is_sure))
        judge.work.added[noted:] = [fact._replace(is_sure=is_sure) for fact in judge.work.added[noted:]]
    judge.now = now
    return breaches


def _as_far_as_unjudged(judge: Judge, area: Area, edit: Edit, known: dict[str, int]) -> Edit:
    """Git compares with the last commit, and so also shows what the agent did to the file in plain sight."""
    path = edit.path[len(area.root) + 1 :].replace("\\", "/")
    if judge.work.has("created", area.root, path) or judge.work.has("dirty", area.root, digest(path)):
        edit = replace(edit, is_new=False)
    return replace(edit, added=(), removed=(), after=None) if path in known and not edit.by_hand else edit


def _had_company(hook: HookContext, root: str, window: Window) -> bool:
    """Return whether another session was at work in the same tree."""
    start, end = times.from_microseconds(window.start), times.from_microseconds(window.end)
    own = hook.call.session.parent_key
    for other in hook.store.sessions.select(active_after=times.shifted(start, minutes=-_LONGEST_COMMAND_MINUTES)):
        is_other = not f"{other.key}/".startswith(f"{own}/") and other.started <= end
        if is_other and (other.active >= start or other.notes.proposed):
            checkout = find_checkout(other.folder) if other.folder else None
            if checkout and checkout.root == root:
                return True
    return False
