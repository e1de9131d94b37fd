"""Taking back what was made of words that turn out not to be the person's: rewound, copied by a fork, or a script's.

A hook or an earlier reading may have learned from them before the transcript could tell. What someone has since
adopted, edited or ended is theirs, and stays.
"""

from collections.abc import Collection

from toldonce.delivery.episodes import withdraw_prompts
from toldonce.ingest.admission import ReadStep
from toldonce.lessons import client_files, incidents
from toldonce.lessons.pending import learn_pending
from toldonce.lessons.remedies import failures_in
from toldonce.lessons.taking_back import take_back
from toldonce.model.conversation import Conversation, Step, ToolCall, Turn, is_persons
from toldonce.runtime import Runtime
from toldonce.text.pasted import own_words

_KEPT_CHARACTERS = 20_000  # of a turn; nothing is learned from what lies beyond
_COMPARED_CHARACTERS = 200


class Retraction:
    """Collects, during one reading, which prompts stand and which do not."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._latest_message = max(conversation.message_times, default="")
        self._standing: list[str] = []
        self._withdrawn: list[str] = []
        self._own_failures: list[ToolCall] = []
        self._copied_failures: list[ToolCall] = []

    def note(self, read: ReadStep, *, is_stored: bool) -> None:
        step = read.hashed.step
        if isinstance(step, Turn) and step.role == "human":
            if read.standing == "own" and is_persons(step):
                self._standing.append(step.text[:_KEPT_CHARACTERS])
            elif is_stored or read.standing != "copied":  # no hook has heard a copy
                self._withdrawn.append(step.text[:_KEPT_CHARACTERS])
        elif isinstance(step, ToolCall) and step.outcome == "failed":
            if read.standing != "copied":
                self._own_failures.append(step)
            elif is_stored:
                self._copied_failures.append(step)

    def note_stored(self, step: Step) -> bool:
        """Return whether the client has deleted this stored turn, as some do with those that were taken back."""
        is_gone = step.at < self._latest_message and step.at not in self._conversation.message_times
        if is_gone and isinstance(step, Turn) and step.role == "human":
            self._withdrawn.append(step.text[:_KEPT_CHARACTERS])
        return is_gone and isinstance(step, Turn)

    def apply(self, runtime: Runtime, projects: Collection[str]) -> None:
        if not (self._withdrawn or self._copied_failures or self._latest_message):
            return
        # What was made of a prompt quotes it with or without what was pasted into it.
        for prompts in (self._standing, self._withdrawn):
            prompts[:] = [_squeezed(text) + _squeezed(own_words(text)) for text in prompts]
        store, conversation = runtime.store, self._conversation.id
        if store.sessions.of_conversation(conversation):
            learn_pending(runtime)  # or what hooks have heard would be learned afterwards
        withdraw_prompts(runtime, conversation, self._is_withdrawn)
        copied = (
            _fingerprints(self._copied_failures) - _fingerprints(self._own_failures) if self._copied_failures else ()
        )
        has_changed_lessons = False
        with store.transaction():
            for entry in store.entries.recorded_from(conversation) if self._withdrawn else ():
                if entry.status == "candidate" and entry.kind != "lesson" and self._is_withdrawn(entry.text, ""):
                    store.write.drop(entry.id)
            for incident in incidents.in_conversation(store, conversation):
                source = store.entries.find(incident.entry) if incident.entry and incident.project in projects else None
                is_correction = incident.kind == "correction"
                if source and (
                    self._is_withdrawn(source.text, incident.at) if is_correction else incident.fingerprint in copied
                ):
                    take_back(store, incident, source)
                    has_changed_lessons |= bool(incident.lesson)
        if has_changed_lessons:
            client_files.refresh(runtime)

    def _is_withdrawn(self, quote: str, at: str) -> bool:
        """Return whether words that were heard at that time stand in no prompt of the person's any more."""
        words = _squeezed(quote.strip('"…'))[:_COMPARED_CHARACTERS]
        if not words or any(words in text for text in self._standing):
            return False
        was_deleted = bool(at and self._standing) and at < self._latest_message
        return was_deleted or any(words in text for text in self._withdrawn)


def _fingerprints(calls: list[ToolCall]) -> set[str]:
    return {failure.fingerprint for failure in failures_in(calls)}


def _squeezed(text: str) -> str:
    return "".join(text.split())
