"""Errors that a caller can act on. Raise them anywhere; each surface translates them once."""


class ToldonceError(Exception):
    """The message names the cause and, where there is one, the next step."""

    code = "failed"
    exit_code = 1
    http_status = 500


class BadInput(ToldonceError):
    """The request is wrong, and nothing was changed."""

    code = "bad_input"
    exit_code = 2
    http_status = 400


class NotFound(BadInput):
    code = "not_found"
    http_status = 404


class Conflict(BadInput):
    code = "conflict"
    http_status = 409


class TooLarge(BadInput):
    code = "too_large"
    http_status = 413


class Refused(BadInput):
    """The request is well formed, but not allowed."""

    code = "refused"
    http_status = 403


class BlockStands(Refused):
    """The change would lift a `block`, which takes a person in the web UI or at a terminal."""


class Unavailable(ToldonceError):
    """The store, the disk or a server cannot be used right now."""

    code = "unavailable"
    http_status = 503


class Unauthorized(ToldonceError):
    code = "unauthorized"
    http_status = 401
