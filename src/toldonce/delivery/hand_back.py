"""Memory first: what memory already says, when the agent hands a question back to the human."""

from toldonce.calls.hook_context import NOT_CONSENT, HookContext
from toldonce.delivery.moments import choose, situation_of
from toldonce.model import events
from toldonce.text.hand_backs import classify

_HEADING = (
    f"Before you ask: these saved notes may bear on your question. {NOT_CONSENT} "
    "If they settle it, go on and say which you relied on; if not, ask the user again."
)
_SHORT_REQUEST = 60
_LEAD_IN_CHARACTERS = 400


def answer_from_memory(hook: HookContext, event: events.Event) -> None:
    """Send the agent back with the entries that bear on its question, and note whether any handler has done so."""
    if isinstance(event, events.HandingBack):
        if hook.may_send_back(event) and (question := _question(event)):
            picks = choose(hook, situation_of(hook, "hand_back", question))
            hook.reply.continuation = hook.compose("hand_back", picks, _HEADING)
        hook.notes.sent_back = bool(hook.reply.continuation)
    elif isinstance(event, events.Prompted) and event.by_human:
        hook.notes.sent_back = False


def _question(event: events.HandingBack) -> str | None:
    """Return what the agent asks, unless it asks for permission, which only the human can give."""
    found = classify(event.text)
    if found.permission or not (found.kind == "asks" or event.through_tool):
        return None
    # "Which do you prefer?" names nothing: its subject is in the lines before it, or in the options.
    if event.through_tool or len(found.request) < _SHORT_REQUEST:
        return event.text.rstrip()[-(len(found.request) + _LEAD_IN_CHARACTERS) :]
    return found.request
