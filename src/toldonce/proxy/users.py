"""Which of an app's end users a request is for, by the APIs' own fields."""

import json
import re
from contextlib import suppress

from toldonce.errors import BadInput
from toldonce.proxy.formats import Json

# Claude Code, and the clients that copy it, describe their own session in `metadata.user_id`, in one of two forms.
_CODING_CLIENT = re.compile(r"user_[0-9a-f]+_account_[0-9a-f-]*_session_[0-9a-f-]+")
_CODING_CLIENT_KEYS = {"device_id", "account_uuid"}


def user_in(body: Json) -> str | None:
    """Return the end user's id, or None for a request of the owner's own."""
    metadata = body.get("metadata")
    named = (body.get("safety_identifier"), body.get("user"), isinstance(metadata, dict) and metadata.get("user_id"))
    given = [value for value in named if value is not None and value is not False]
    if not given:
        return None
    user = next(filter(lambda value: value != "", given), "")
    if type(user) not in (str, int) or user == "":
        raise BadInput("A request's user is empty, or is no string.")
    return _without_session(str(user))


def _without_session(user: str) -> str | None:
    if _CODING_CLIENT.fullmatch(user):
        return None
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(user), dict) and "session_id" in fields:
            lasting = {key: value for key, value in fields.items() if not key.endswith("session_id")}
            return None if lasting.keys() <= _CODING_CLIENT_KEYS else json.dumps(lasting, sort_keys=True)
    return user
