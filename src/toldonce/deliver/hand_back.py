"""Memory first: what memory already says, when the agent hands a question back to the human."""

from toldonce.deliver.asking import classify
from toldonce.deliver.ranking import judge
from toldonce.deliver.visit import Visit
from toldonce.model import events

NOT_CONSENT = "This is not the user's answer, and it approves nothing."
_HEADING = (
    f"Before you ask: these saved notes may bear on your question. {NOT_CONSENT} "
    "If they settle it, go on and say which you relied on; if not, ask the user again."
)
_SENT_BACK = "sent_back"  # a session note: the latest hand-back did not reach the human
_SHORT_REQUEST = 60
_LEAD_IN_CHARACTERS = 400


def on_event(visit: Visit, event: events.Event) -> None:
    """It runs after every other listener that may send the agent back, and keeps the count for all."""
    if isinstance(event, events.HandingBack):
        if may_carry_on(visit, event):
            visit.reply.carry_on = _what_memory_says(visit, event)
        visit.session.notes[_SENT_BACK] = bool(visit.reply.carry_on)
    elif isinstance(event, events.Prompted) and event.by_human:
        visit.session.notes.pop(_SENT_BACK, None)


def may_carry_on(visit: Visit, event: events.HandingBack) -> bool:
    """Whether the agent may be sent back to work now."""
    setting = visit.runtime.settings.general.hand_back
    is_on = setting == "always" or (setting == "auto" and not visit.call.carry_on_looks_like_error)
    just_was = event.continued or visit.session.notes.get(_SENT_BACK) or visit.reply.carry_on
    return is_on and not (just_was or visit.call.session.plan_mode or visit.call.session.agent)


def _what_memory_says(visit: Visit, event: events.HandingBack) -> str | None:
    asking = classify(event.text)
    if asking.permission or not (asking.kind == "asks" or event.through_tool):
        return None
    question = asking.request
    # "Which do you prefer?" names nothing: its subject stands in the lines before it, or in the options.
    if event.through_tool or len(question) < _SHORT_REQUEST:
        question = event.text.rstrip()[-(len(question) + _LEAD_IN_CHARACTERS) :]
    situation = visit.situation("hand_back", question)
    visit.situations.append(situation)
    picks = visit.picks(judge(visit.runtime, situation, visit.seen), "hand_back")
    return visit.compose("hand_back", picks, _HEADING)
