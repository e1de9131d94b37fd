"""Whether the checks of entries can be checked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from toldonce.checks.code import is_installed
from toldonce.history.breaches import Breaches, LoggedBreach
from toldonce.install.doctor.checks import Finding
from toldonce.model import times
from toldonce.model.checks import Check
from toldonce.model.entry import GLOBAL, checks_of, has_expired
from toldonce.repository.summary import folder_state
from toldonce.runtime import Runtime
from toldonce.text.display import clip, counted, first_few

_REPORTED_DAYS = 7
_MOST_REASONS = 5


def check_rules(runtime: Runtime) -> Iterator[Finding]:
    store = runtime.store
    ids = [entry for entry, _ in store.entries.checked([project.id for project in store.projects.all()] + [GLOBAL])]
    entries = [entry for entry in store.entries.many(ids) if not has_expired(entry)]
    findings = []
    if unread := [entry.name for entry in entries if not all(map(Check.from_stored, entry.checks))]:
        text = f"This version cannot read a check of {_names(unread)}, and passes over it."
        findings.append(Finding("checks", "warning", text, "Upgrade toldonce. `toldonce read NAME` shows the check."))
    about_code = [entry.name for entry in entries if any(check.verb == "never_code" for check in checks_of(entry))]
    if about_code and not is_installed():
        text = f"ast-grep-py is not installed, so never_code is not checked for {_names(about_code)}."
        remedy = "Install ast-grep-py beside toldonce. Where it has no wheel, write the check with never_write."
        findings.append(Finding("checks", "warning", text, remedy))
    findings += _not_checked(runtime)
    if entries and not findings:
        yield Finding("checks", "ok", f"{counted(len(entries), 'entry', 'entries')} with checks")
    yield from findings


def check_repository(runtime: Runtime, root: Path | None) -> Iterator[Finding]:
    if root and (state := folder_state(runtime, runtime.store.projects.find(str(root)), str(root))):
        yield Finding("repository", "ok", str(state))
        yield from (Finding("repository", "warning", fault) for fault in state.faults)


def _not_checked(runtime: Runtime) -> Iterator[Finding]:
    since = times.shifted(times.now(), days=-_REPORTED_DAYS)
    by_reason: defaultdict[str, list[tuple[str, LoggedBreach]]] = defaultdict(list)
    for logged in Breaches(runtime.store.sessions.db).select(outcomes=["not checked"], after=since):
        path, _, reason = logged.place.partition(": ")
        by_reason[reason].append((path, logged))
    for reason, found in sorted(by_reason.items(), key=lambda item: -len(item[1]))[:_MOST_REASONS]:
        path, latest = found[-1]
        text = (
            f"{_names(logged.name for _, logged in found)} could not be checked {counted(len(found), 'time')} in the "
            f"last {_REPORTED_DAYS} days, last in {clip(latest.folder if path == '.' else path, 100)}: "
            f"{clip(reason, 200)}."
        )
        remedy = "Those changes went through unchecked. `not_in` takes a large or generated file out of a check."
        yield Finding("checks", "warning", text, remedy if path != "." else "Those changes went through unchecked.")


def _names(names: Iterable[str]) -> str:
    return first_few([f"[{name}]" for name in dict.fromkeys(names)], 3)
