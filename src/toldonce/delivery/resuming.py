"""Answering a prompt that takes up earlier work: "continue where we left off", or a suspect that was cleared."""

import re
import zlib
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from toldonce.calls.hook_context import HookContext, Pick
from toldonce.delivery import in_flight
from toldonce.delivery.briefing import brief
from toldonce.delivery.working_state import WorkingState, quote
from toldonce.model import events, times
from toldonce.model.entry import Entry
from toldonce.runtime import Runtime
from toldonce.text import closing
from toldonce.text.display import for_model, plain_words
from toldonce.text.sentences import sentences
from toldonce.text.small_talk import has_substance

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder, Vectors

_CHARACTERS = 2400
_EPISODES_LOOKED_AT = 10
_PROMPT_CHARACTERS = 600  # of a proposal or a symptom; a longer prompt names things in passing
_TERMS_OF_A_SYMPTOM, _SHARE_OF_A_PROMPT = 4, 0.5
_IDENTIFIER = r"\b(?:\w*[a-z]_\w+|[a-z]+[A-Z]\w+)"
_LONGEST = 100  # a longer prompt says for itself what is wanted
_MOST_WORDS = 9  # of one that is known only by its verb, or by its meaning
_LIKE_AN_EXAMPLE = 0.5
_EXAMPLES = (
    "continue where we left off",
    "what were we working on last time?",
    "pick it up again from yesterday",
    "carry on with the work",
    "how far did we get?",
    "what was I in the middle of?",
    "give me a recap of our progress",
    "what is the next step?",
    "what is the current status?",
    "catch me up on where things stand",
    "what do we still have to do?",
    "let's get back to it",
)
_LOOKS_BACK = r"""\b(?:we|you|i)\ (?:\w+\ )?(?:left\ off|stopped(?=\W*$|\ (?:last|yesterday)))|\bleave\ off\b
    |\bwhere\ (?:were|was)\ (?:we|i)\W*$|\bwhat\ (?:were\ we|was\ i)\ (?:doing|working\ on)\b"""
# The default embedding model knows only English.
_GOES_ON = r"""\b(?:weiter(?:machen)?|fortfahren|contin[uú](?:ons|ez|a|ar|emos|amos|iamo)|repren(?:ds|ons|dre)
    |retom(?:a|ar|emos)|sig(?:ue|amos)|riprend\w+|продолж\w+|kontynuuj\w*|verder|devam)\b|继续|繼續|接着|続き|続け|계속|이어서"""
_LEFT_OFF = r"""\b(?:aufgehört|stehen\ ?geblieben|quedamos|dejamos|paramos|(?:en\ )?étions|arrêtés?|rimasti
    |остановил\w+|gebleven)\b"""
_GOES_ON_ALONE = r"\W*(?:(?:ok|okay|please|lets|so|now)\W+)*(?:continue|resume|carry on|go on|keep going|proceed)\b"

_compiled = cache(re.compile)  # at first use: a hook with no daemon has no time to spare


def hand_over(hook: HookContext, event: events.Event) -> None:
    """Say where the work stopped. If the briefing has, only point to it."""
    if not (isinstance(event, events.Prompted) and event.by_human and hook.has_our_tools):
        return
    notes, session = hook.notes, hook.session
    is_opening = not any(map(has_substance, notes.prompts))
    hook.resumes = says_resume(event.text, is_opening=is_opening) or (
        is_opening and means_resume(event.text, hook.runtime)
    )
    if session.withheld:
        return
    if not hook.resumes:
        _recall_a_hunt(hook, event.text)
    elif not notes.handed_over:
        room = min(_CHARACTERS, hook.call.limit // 4)
        work = brief(
            hook.runtime,
            hook.project,
            only_work=True,
            characters=room,
            seen=hook.kept_back,
            session=session.key,
            folder=session.folder,
        )
        if work.lines:
            notes.handed_over = True
            hook.reply.context.append("\n".join([f"{events.PREFIX} Where the work stopped.", *work.lines]))
        for entry, section, length in work.shown:
            hook.log_delivery("briefing", Pick(entry, section), length)
    elif not hook.reply.context:
        hook.reply.context.append(f"{events.PREFIX} The briefing says where the work stopped.")


def _recall_a_hunt(hook: HookContext, prompt: str) -> None:
    """Where no saved entry answers the prompt, quote once what an earlier session found of its suspect or symptom."""
    if not hook.project or len(prompt) > _PROMPT_CHARACTERS or any(each.entry for each in hook.deliveries):
        return
    for episode in hook.store.entries.latest(hook.project.id, "episode", updated_after="", limit=_EPISODES_LOOKED_AT):
        for age, text in _bearing_on(hook, prompt, episode):
            if (key := f"hunt {zlib.crc32(text.encode(errors='replace'))}") not in hook.notes.nudges:
                hook.notes.nudges[key], hook.heads_for_dead_end = 1, True
                hook.reply.context.append(for_model(f"{events.PREFIX} In an earlier session ({age}) {text}"))
                return


def _bearing_on(hook: HookContext, prompt: str, episode: Entry) -> Iterator[tuple[str, str]]:
    if episode.origin or "'dead_end'" not in repr(episode.details):  # cheaper than reading it
        return
    if not (state := WorkingState.saved_in(episode)) or state.session == hook.session.key:
        return
    names = set(_compiled(_IDENTIFIER).findall(prompt))
    for part in (part for reply in state.replies for part in reply if part.role == "dead_end"):
        # A suspect is named before the evidence against it.
        suspects = " ".join(re.split(r": |, | but ", sentence)[0] for sentence in sentences(part.text))
        if names.intersection(_compiled(_IDENTIFIER).findall(suspects)):
            yield times.age(state.ended), f"the agent found {quote(closing.joined([part]))}"
    own = in_flight.subject_of(prompt)
    if len(own & in_flight.subject_of(state.goal)) >= max(_TERMS_OF_A_SYMPTOM, _SHARE_OF_A_PROMPT * len(own)):
        for thread in in_flight.threads_of(hook.store, hook.project, None, hook.session.folder):
            last = thread[-1].state
            if "done" in last.roles and any(work.state.session == state.session for work in thread):
                ending = quote(closing.joined(in_flight.in_short(last.last_reply)))
                yield times.age(last.ended), f"the hunt for a like fault ended with {ending}"


def says_resume(prompt: str, *, is_opening: bool) -> bool:
    """Judge by the wording. A bare "go on" means the earlier work only before anything else was asked."""
    if len(prompt) > _LONGEST:
        return False
    words = plain_words(prompt)
    if _compiled(_LOOKS_BACK, re.VERBOSE).search(words):
        return True
    if not is_opening:
        return False
    if bare := _compiled(_GOES_ON_ALONE).match(words):
        return not has_substance(words[bare.end() :])
    signs = sum(bool(_compiled(sign, re.VERBOSE).search(words)) for sign in (_GOES_ON, _LEFT_OFF))
    return signs > (len(words.split()) > _MOST_WORDS)


def means_resume(prompt: str, runtime: Runtime) -> bool:
    """Judge by the meaning, where the model knows the prompt's language."""
    if len(prompt) > _LONGEST or len(prompt.split()) > _MOST_WORDS or runtime.mode == "fallback":
        return False
    embedder = runtime.index.embedder
    # An endpoint is not made to answer for the examples while a reply is due.
    if embedder is None or embedder.is_remote or embedder.trust(prompt) < 1:
        return False
    return bool((_examples(embedder) @ embedder.query(prompt)).max() >= _LIKE_AN_EXAMPLE)


@lru_cache(maxsize=1)
def _examples(embedder: "Embedder") -> "Vectors":
    return embedder.embed(_EXAMPLES)
