"""`toldonce check`."""

import os
from collections.abc import Iterator, Sequence, Set
from contextlib import closing
from functools import cache
from typing import Annotated

from toldonce.checks.code import patient_search
from toldonce.checks.rules import Breach
from toldonce.ci.git import GitTree
from toldonce.ci.judging import DiffJudge
from toldonce.ci.report import CheckReport, RuleFinding, UnjudgedCheck, reason_of, shown
from toldonce.ci.rules import RuleReader, RuleSet, for_range, weakened
from toldonce.errors import BadInput
from toldonce.home import Home
from toldonce.repository.place import FOLDER, name_of
from toldonce.repository.rule_file import FileFault
from toldonce.text.display import encodable, slug

_CODE_SECONDS = 20  # for the patterns of one file. Nobody's prompt waits, and a CI machine may be slow


def check(
    caller: object,
    staged: Annotated[bool, "check what is staged, by the staged rules"] = False,
    base: Annotated[str | None, "check the commits since HEAD left this branch or commit"] = None,
    branch: Annotated[str | None, "the branch that `branches` are compared with; by default, this one"] = None,
    allow: Annotated[list[str] | None, "a rule whose breaches were reviewed: they are shown, and pass"] = None,
) -> CheckReport:
    """Check the working tree's changes against the rules in `.toldonce/`. Exits with 1 at a breach."""
    if staged and base is not None:
        raise BadInput("Give --staged or --base, not both.")
    with closing(GitTree(os.getcwd())) as tree, patient_search(_CODE_SECONDS):
        if base is None:
            since = tree.staged if staged else tree.uncommitted
            changes, words = since(tree.commit("HEAD")), "the staged changes" if staged else "the working tree"
        else:
            tip, fork = tree.fork(base)
            changes, words = tree.committed(fork), f"the commits since {shown(base)}"
        changed = {encodable(change.path) for change in changes}
        reader, found = RuleReader(tree, str(Home.locate().root), changed), []
        if base is None:
            rules = reader.in_git(None) if staged else reader.on_disk()
        else:
            target = reader.in_git(tip)
            touches_rules = any(path.startswith(f"{FOLDER}/") for path in changed)
            before, own = (reader.in_git(commit) if touches_rules else RuleSet() for commit in (fork, "HEAD"))
            rules = for_range(target, own, changed)
            for rule, reason in weakened(before, own, target):
                found.append(RuleFinding(rule.content.name, rule.path, 1, "weakened", shown(rule.content.text), reason))
        # For a pull request, GitHub checks out a merge commit that is on no branch.
        branch = branch or tree.branch() or os.environ.get("GITHUB_HEAD_REF") or None
        judge = DiffJudge(tree, [rule.content for rule in rules.rules], branch, is_range=base is not None)
        breaches = judge.breaches(changes)
        if breaches and base is None and (merged := tree.commit("MERGE_HEAD")):
            # What a merge brings was checked on its own branch, so only what is new to both sides counts.
            new_there = set(map(_identity, judge.breaches(since(merged))))
            breaches = [breach for breach in breaches if _identity(breach) in new_there]
    report = CheckReport(words, len(changes), len({rule.content.name for rule in rules.rules}))
    _add_findings(report, found, breaches, set(map(slug, allow or ())))
    _add_faults(report, rules, judge, changed)
    return report


def _identity(breach: Breach) -> tuple[str, str, str]:
    return breach.rule.key, "" if breach.files else breach.path, breach.quote


def _add_findings(report: CheckReport, found: list[RuleFinding], breaches: Sequence[Breach], allowed: Set[str]) -> None:
    # Two versions of a rule, or two of its checks, may find the same.
    only_told = {(each.name, each.path, each.line, each.verb): (each, False) for each in found}
    text_of = cache(shown)
    for breach in sorted(breaches, key=lambda breach: breach.rule.entry.enforce == "tell"):
        entry, verb = breach.rule.entry, breach.rule.check.verb
        place = (entry.name, encodable(breach.path), breach.line or 1, verb)
        if place not in only_told:
            only_told[place] = RuleFinding(*place, text_of(entry.text), reason_of(breach)), entry.enforce == "tell"
    for _, (finding, is_told) in sorted(only_told.items()):
        (report.allowed if finding.name in allowed else report.told if is_told else report.breaches).append(finding)


def _add_faults(report: CheckReport, rules: RuleSet, judge: DiffJudge, changed: Set[str]) -> None:
    # A file that was broken before must not fail everyone's unrelated work.
    report.broken.extend(_of_files([fault for fault in rules.broken if fault.path in changed]))
    report.warnings.extend(_of_files([fault for fault in rules.broken if fault.path not in changed]))
    report.warnings.extend(_of_files([fault for rule in rules.rules for fault in rule.skipped]))
    unchecked = (
        RuleFinding(
            each.rule.entry.name, encodable(each.path), 1, each.rule.check.verb, "", f"Not checked: {each.quote}."
        )
        for each in sorted(judge.unchecked, key=lambda each: each.rule.entry.name)
    )
    report.warnings.extend(dict.fromkeys(unchecked))
    unjudged = (UnjudgedCheck(rule.entry.name, rule.check.verb, reason) for rule, reason in judge.unjudged)
    report.not_judged.extend(dict.fromkeys(unjudged))


def _of_files(faults: Sequence[FileFault]) -> Iterator[RuleFinding]:
    for path, line, reason in dict.fromkeys(faults):
        yield RuleFinding(name_of(path), encodable(path), line, "file", "", shown(reason, 600))
