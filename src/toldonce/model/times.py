"""Times are ISO 8601 strings in UTC with microseconds, so they sort as text. Dates are `YYYY-MM-DD`."""

import re
from datetime import UTC, date, datetime, time, timedelta

from toldonce.errors import BadInput

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_RELATIVE_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DAYS_IN = {"d": 1, "w": 7, "m": 30, "y": 365}
_SPAN = r"(?:(?:the )?(?:last|past) |an? )?(\d{1,4})? ?(d|days?|w|weeks?|months?|y|years?)(?: ago)?"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def stamp(moment: datetime) -> str:
    """Return the time in our format. One without a zone is taken as local."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def now() -> str:
    return stamp(datetime.now(UTC))


def microseconds() -> int:
    """Return the time since the epoch, to compare with that of a file."""
    return round(datetime.now(UTC).timestamp() * 1e6)


def from_microseconds(count: int) -> str:
    return stamp(datetime.fromtimestamp(count / 1e6, UTC))


def today() -> str:
    return date.today().isoformat()


def local_day(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().date().isoformat()


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%H:%M}"


def shifted(moment: str, **span: float) -> str:
    """Return `moment` moved by the arguments of a `timedelta`."""
    return stamp(datetime.fromisoformat(moment) + timedelta(**span))


def days_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later).timestamp() - datetime.fromisoformat(earlier).timestamp()) / 86400


def parse_date(text: str, field: str) -> str:
    return _parse(text, field, time.min).date().isoformat()


def parse_time(text: str, field: str, *, end_of_day: bool = False) -> str:
    """Parse a time. A bare date means the start of that local day, or for its end."""
    moment = _parse(text, field, time.max if end_of_day else time.min)
    try:
        return stamp(moment)
    except (OverflowError, ValueError):
        raise BadInput(f"{field}: {text!r} is out of range") from None


def parse_since(since: str) -> str:
    """Return the start of the day that is meant. "Last week" begins on the Monday before this week's."""
    words, today = " ".join(since.lower().split()), date.today()
    if words in ("last week", "this week"):
        days = today.weekday() + 7 * (words == "last week")
    elif (weekday := words.removeprefix("last ")) in _WEEKDAYS:
        days = (today.weekday() - _WEEKDAYS.index(weekday)) % 7 or 7 * (weekday != words)
    elif span := re.fullmatch(_SPAN, words):
        days = min(int(span[1] or 1) * _DAYS_IN[span[2][0]], (today - date(1971, 1, 1)).days)
    else:
        try:
            return parse_time(since, "since")
        except BadInput as error:
            raise BadInput(f"{error} A weekday also serves, or a span such as 3d or 2 weeks.") from None
    return parse_time((today - timedelta(days=days)).isoformat(), "since")


def age(since: str) -> str:
    days = int(days_between(since, now()))
    if days < 1:
        return "today"
    if days < 60:
        return f"{days}d ago"
    return f"{days // 30}mo ago" if days < 730 else f"{days // 365}y ago"


def _parse(text: str, field: str, default_time: time) -> datetime:
    text = text.strip()
    if text.lower() in _RELATIVE_DAYS:
        return datetime.combine(date.today() + timedelta(days=_RELATIVE_DAYS[text.lower()]), default_time)
    try:
        if _ISO_DATE.fullmatch(text):
            return datetime.combine(date.fromisoformat(text), default_time)
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_spelled(text, field, default_time)


def _parse_spelled(text: str, field: str, default_time: time) -> datetime:
    from dateutil import parser

    # Two readings under different guesses agree only when the text gives the whole date, and one way.
    year_leads = bool(re.match(r"\d{4}\D", text))
    try:
        first = parser.parse(text[:80], default=datetime.combine(date(2000, 1, 1), default_time))
        second = parser.parse(
            text[:80], default=datetime.combine(date(2004, 3, 3), default_time), dayfirst=not year_leads
        )
    except (ValueError, OverflowError):
        raise BadInput(f"{field}: {text[:80]!r} is not a date. Write it as YYYY-MM-DD.") from None
    if first.date() != second.date():
        raise BadInput(f"{field}: the date {text!r} is ambiguous or incomplete. Write it as YYYY-MM-DD.")
    return first
