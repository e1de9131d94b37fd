"""What every feature may know of a lesson's details. The rest of them belongs to `lessons`."""

from toldonce.model.entry import Content

LESSON_KEY = "learning"  # in an entry's details


def quotes_the_user(entry: Content) -> bool:
    """Return whether a lesson may hold the user's own words, as all do but those about a failure."""
    details = entry.details.get(LESSON_KEY)
    return not (isinstance(details, dict) and details.get("of") == "failure")


def has_faded(entry: Content) -> bool:
    """Return whether it is a lesson that was archived for lack of use, and not by a veto."""
    details = entry.details.get(LESSON_KEY)
    return entry.kind == "lesson" and isinstance(details, dict) and details.get("faded") is True
