"""The geometry of a bar chart by day. A template draws it as SVG, in percent of its frame."""

import math
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from toldonce.measure.report import Day

_MOST_BARS = 45
_MOST_DAYS = 366


class Bar(NamedTuple):
    first: str
    total: int
    part: int  # the share of the total that is set off


class Chart(NamedTuple):
    bars: list[Bar]
    top: int
    days_a_bar: int


def chart(days: Sequence[Day], total: str, part: str | None = None) -> Chart:
    """`total` and `part` name fields of a day. Days without a session keep their place; many become weeks."""
    last = date.fromisoformat(days[-1].date)
    span = min(max((last - date.fromisoformat(days[0].date)).days + 1, 14), _MOST_DAYS)
    width = 1 if span <= _MOST_BARS else 7
    sums = [[0, 0] for _ in range(math.ceil(span / width))]
    for day in days:
        if (back := (last - date.fromisoformat(day.date)).days // width) < len(sums):
            sums[back][0] += getattr(day, total)
            sums[back][1] += getattr(day, part) if part else 0
    bars = [Bar(str(last - timedelta((back + 1) * width - 1)), *each) for back, each in enumerate(sums)]
    return Chart(bars[::-1], _round_above(max(bar.total for bar in bars)), width)


def _round_above(value: int) -> int:
    """Even, so that the line at half of it has a whole number."""
    unit = 10 ** (len(str(value)) - 1)
    return max(2, math.ceil(value / unit / 2) * 2 if unit == 1 else math.ceil(value / unit) * unit)
