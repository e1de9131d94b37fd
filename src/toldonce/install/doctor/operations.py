"""Checking the whole installation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.install.doctor.finding import Finding
from toldonce.store.checkout import find_checkout
from toldonce.text.display import counted

_MARKS = {"ok": "ok", "warning": "warn", "fault": "FAULT"}


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    repaired: list[str]
    exit_code: int  # 1 if there is a fault

    def render(self) -> str:
        width = max(len(each.check) for each in self.findings)
        lines = [*self.repaired, ""] if self.repaired else []
        for each in self.findings:
            lines.append(f"{_MARKS[each.level]:<6} {each.check:<{width}}  {each.text}")
            lines += [f"{'':<{width + 9}}{each.remedy}"] if each.remedy else []
        levels = [each.level for each in self.findings]
        counts = [counted(levels.count(level), level) for level in ("fault", "warning") if level in levels]
        return "\n".join([*lines, "", f"{', '.join(counts) or 'All is well'}."])


def doctor(
    caller: Caller, repair: Annotated[bool, "first rebuild all that is derived, and fetch a damaged model"] = False
) -> Diagnosis:
    """Try the store, the model, the daemon and each agent's hook and MCP commands, and say how to mend what fails."""
    from toldonce.install.doctor.examine import examine, mend

    repaired = mend(caller.runtime, caller.progress) if repair else []
    checkout = find_checkout(caller.folder) if caller.folder else None
    root = checkout.root if checkout else caller.folder
    findings = examine(caller.runtime, caller.folder, Path(root) if root else None)
    return Diagnosis(findings, repaired, int(any(each.level == "fault" for each in findings)))
