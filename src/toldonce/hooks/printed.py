"""Counting what a hook call gives the model, from its finished reply.

Handlers log each entry's own line. Headings, work in flight and context that had to wait are in no such line.
"""

from dataclasses import replace

from toldonce.calls.hook_context import HookContext
from toldonce.clients.registry import dialect
from toldonce.model import events
from toldonce.model.moments import MomentName
from toldonce.model.session import Delivery


def count_printed(hook: HookContext, *, was_briefed: bool) -> None:
    """Make the characters of the call's deliveries add up to those of its reply, each in proportion to its line."""
    left = sum(map(len, _texts_for_the_model(hook)))
    if left and all(delivery.withheld for delivery in hook.deliveries):
        hook.deliveries.append(_without_entry(hook, was_briefed))
    given = [(position, delivery) for position, delivery in enumerate(hook.deliveries) if not delivery.withheld]
    weight_left = sum(max(delivery.characters, 1) for _, delivery in given)
    for position, delivery in given:
        weight = max(delivery.characters, 1)
        share = left * weight // weight_left
        hook.deliveries[position] = replace(delivery, characters=share)
        left, weight_left = left - share, weight_left - weight


def _texts_for_the_model(hook: HookContext) -> list[str]:
    reply, codec = hook.reply, dialect(hook.session.client)
    takes_request = codec and hook.call.name in codec.summary_request_at
    texts = [
        reply.text,
        reply.hold or reply.objection or reply.continuation,
        reply.summary_request if takes_request else None,
    ]
    return [text for text in texts if text]


def _without_entry(hook: HookContext, was_briefed: bool) -> Delivery:
    """Return the row for a reply that shows no entry."""
    moment: MomentName
    if hook.reply.summary_request:
        moment, name = "nudge", "summary"
    elif not was_briefed or any(isinstance(event, events.Started | events.Compacted) for event in hook.call.events):
        moment, name = "briefing", "no entries"
    else:
        moment, name = "nudge", "waiting context"
    session = hook.session
    return Delivery(
        session=session.key,
        epoch=session.epoch,
        at=session.active,
        moment=moment,
        entry=None,
        name=name,
        why="",
        characters=0,
    )
