"""What one check found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """A warning is something that toldonce works around, or that has not been seen to work yet."""

    check: str
    level: Literal["ok", "warning", "fault"]
    text: str
    remedy: str | None = None
