"""Memory first: what memory already says, when the agent hands a question back to the human."""

from toldonce.calls.hook_context import HookContext
from toldonce.delivery.ranking import judge
from toldonce.model import events
from toldonce.text.hand_backs import classify

NOT_CONSENT = "This is not the user's answer, and it approves nothing."
_HEADING = (
    f"Before you ask: these saved notes may bear on your question. {NOT_CONSENT} "
    "If they settle it, go on and say which you relied on; if not, ask the user again."
)
_SENT_BACK = "sent_back"  # a session note: the latest hand-back did not reach the human
_SHORT_REQUEST = 60
_LEAD_IN_CHARACTERS = 400


def on_event(hook: HookContext, event: events.Event) -> None:
    """It runs after every other listener that may send the agent back, and keeps the count for all."""
    if isinstance(event, events.HandingBack):
        if may_carry_on(hook, event):
            hook.reply.carry_on = _what_memory_says(hook, event)
        hook.session.notes[_SENT_BACK] = bool(hook.reply.carry_on)
    elif isinstance(event, events.Prompted) and event.by_human:
        hook.session.notes.pop(_SENT_BACK, None)


def may_carry_on(hook: HookContext, event: events.HandingBack) -> bool:
    """Whether the agent may be sent back to work now."""
    setting = hook.runtime.settings.general.hand_back
    is_on = setting == "always" or (setting == "auto" and not hook.call.carry_on_looks_like_error)
    just_was = event.continued or hook.session.notes.get(_SENT_BACK) or hook.reply.carry_on
    return is_on and not (just_was or hook.call.session.plan_mode or hook.call.session.agent)


def _what_memory_says(hook: HookContext, event: events.HandingBack) -> str | None:
    asking = classify(event.text)
    if asking.permission or not (asking.kind == "asks" or event.through_tool):
        return None
    question = asking.request
    # "Which do you prefer?" names nothing: its subject stands in the lines before it, or in the options.
    if event.through_tool or len(question) < _SHORT_REQUEST:
        question = event.text.rstrip()[-(len(question) + _LEAD_IN_CHARACTERS) :]
    situation = hook.situation("hand_back", question)
    hook.situations.append(situation)
    picks = hook.picks(judge(hook.runtime, situation, hook.seen), "hand_back")
    return hook.compose("hand_back", picks, _HEADING)
