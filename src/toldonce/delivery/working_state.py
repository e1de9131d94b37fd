"""What a session was asked, what it changed and how it ended, as its activity tells. An episode stores it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from toldonce.delivery.prompts import only_asks
from toldonce.model import times, wording
from toldonce.model.entry import Entry
from toldonce.model.stored import from_known_keys
from toldonce.text import closing
from toldonce.text.closing import ReplyPart
from toldonce.text.complaints import is_complaint
from toldonce.text.display import first_few
from toldonce.text.small_talk import has_substance, is_goodbye

UNNAMED_FILES = "files whose names are not kept"  # stands for their paths; see `calls.exposure.may_name`
CLOSING_CHARACTERS = 900

_MOST_FILES = 60
_MOST_SYMBOLS = 40
_MOST_REPLIES = 4
_GOAL_WORDS = 3  # a shorter prompt ("ok", "go on") states no goal
_REQUEST_CHARACTERS = 240
_PROMPT_START = 80
_STEPS_OF_AN_ANALYSIS = 3
_CHARACTERS_OF_AN_ANALYSIS = 120
_FINDINGS = {"lead", "dead_end"}
_LOCAL = ("answering", "uncommitted", "reverted", "stamp")


@dataclass(kw_only=True)
class WorkingState:
    session: str
    started: str = ""
    ended: str = ""
    branch: str | None = None
    goal: str | None = None
    latest: str | None = None  # the last request, when it is not the goal
    asked: int = 0  # how many requests there were
    is_scripted: bool = False  # a program made those requests
    resumes: bool = False  # it began by taking up earlier work
    is_continued: bool = False  # it began in the middle of a turn, as after a compaction
    files: dict[str, list[int]] = field(default_factory=dict)  # lines added and removed
    symbols: list[str] = field(default_factory=list)
    question: str | None = None  # handed back and not answered
    asks_in_tool: bool = False  # so the question is in no reply
    replies: list[list[ReplyPart]] = field(default_factory=list)  # the last one, after what stands of earlier ones
    is_outdated: bool = False  # the work went on after the last of them
    is_cut_short: bool = False  # it ended or was compacted in the middle of a turn's work
    analysed: bool = False  # its last turn looked into something, and neither edited nor shipped
    steps: int = 0  # the commands and files of the turns that were finished
    failing: str = ""  # the latest command that failed and has not passed since, with its error
    handoff: str = ""  # in place of all that: the note that came with a pack, and what code it lacks
    handed_by: str = ""  # that pack's sender
    machine: str = ""  # the user's other machine, if the work was done there
    # These stay on this machine:
    answering: list[str] = field(default_factory=list)  # for each reply, how its prompt began
    uncommitted: dict[str, list[str]] = field(default_factory=dict)  # of `files`, by the root of their checkout
    reverted: list[str] = field(default_factory=list)  # edited, and at its end as they are committed
    stamp: int = 0  # see `changes`

    @classmethod
    def of(cls, session: str, activity: Sequence[tuple[int, str, str, dict[str, Any]]]) -> Self:
        state = cls(session=session)
        waits_in_tool, prompt, edited = False, "", False
        failures: list[dict[str, Any]] = []
        for _, at, kind, detail in activity:
            # A question tool returns only with an answer, and not every client reports that.
            if kind in ("answered", "reply") or (waits_in_tool and kind in ("edit", "failed")):
                state.question = None
            waits_in_tool = detail.get("through_tool", waits_in_tool)
            state.started, state.ended = state.started or at, at
            state.branch = detail.get("branch", state.branch)
            if kind == "complaint" or (kind == "prompt" and is_complaint(detail["text"])):
                prompt, edited = "", False
            elif kind in ("prompt", "script"):
                prompt, edited = detail["text"], False
                state._add_request(prompt, is_scripted=kind == "script", resumes=detail.get("resumes", False))
            elif kind == "edit":
                edited = True
                state._add_edit(detail)
            elif kind == "shipped":
                edited = True
            elif kind == "reply" and not detail.get("through_tool"):
                state.is_continued |= not (prompt or state.replies or state.goal)
                state._add_reply(detail, prompt, edited=edited)
                failures = [] if "done" in state.roles and not state.is_open else failures
            elif kind == "failed" and detail.get("gists"):
                failures.append(detail)
            elif kind == "recovered":
                failures = [each for each in failures if set(each["gists"]).isdisjoint(detail["gists"])]
            elif kind == "stopped":
                state.is_cut_short = False
            elif kind == "question":
                state.question, state.asks_in_tool = detail["text"], waits_in_tool
            elif kind == "compacted" and state.is_outdated:
                state.is_cut_short = True
        if failures:
            state.failing = " → ".join(filter(None, [failures[-1]["command"], failures[-1]["error"]]))
        return state

    @classmethod
    def saved_in(cls, episode: Entry) -> Self | None:
        try:
            local = {} if episode.origin else episode.details.get("local", {})
            shared = {name: value for name, value in episode.details["working"].items() if name not in _LOCAL}
            state = from_known_keys(cls, shared | local)
            state.replies = [[ReplyPart(*part) for part in reply] for reply in state.replies]
            state.asked = int(state.asked)
            state.summary()
            state.handoff, state.machine = state.handoff.strip(), state.machine.strip()
            state.failing, state.handed_by = state.failing.strip(), state.handed_by.strip()
            times.age(state.ended)
        except (TypeError, ValueError, AttributeError, LookupError):
            return None  # details that came in a pack or an import can have any shape
        return state

    def as_details(self) -> dict[str, Any]:
        stored = vars(self) | {"replies": [[list(part) for part in reply] for reply in self.replies]}
        local = {name: stored.pop(name) for name in _LOCAL}
        return {"working": stored, "local": local}

    @property
    def is_work(self) -> bool:
        """Whether there is anything to keep. A question that was asked and answered offhand leaves nothing."""
        if self.is_scripted or not (self.goal or self.resumes or self.replies):
            return bool(self.files)
        has_answer = self.replies and (self.steps or self.resumes or self.analysed or self.is_open)
        return bool(self.files or self.question or self.is_cut_short or has_answer)

    @property
    def last_reply(self) -> list[ReplyPart]:
        return self.replies[-1] if self.replies else []

    @property
    def roles(self) -> set[str]:
        return {part.role for part in self.last_reply}

    @property
    def is_hunting(self) -> bool:
        """Whether its last reply is that of an investigation that is not over."""
        return self.has_findings if self._has_more else bool(self.roles & _FINDINGS) and "done" not in self.roles

    @property
    def has_findings(self) -> bool:
        return any(part.role in _FINDINGS for reply in self.replies for part in reply)

    @property
    def goes_on(self) -> bool:
        """Whether it took up earlier work: when asked to, or after a compaction or a pause."""
        return self.resumes or self.is_continued or bool(self.replies and not self.goal)

    @property
    def is_open(self) -> bool:
        """Whether its last reply says that there is more to do."""
        return self.is_hunting or self._has_more

    @property
    def _has_more(self) -> bool:
        return bool(self.roles & {"next", "unfinished"})

    @property
    def paths(self) -> list[str]:
        return [path for path in self.files if path != UNNAMED_FILES]

    def summary(self, files: int = 6) -> list[str]:
        """Return the goal, then a sentence for each thing that is known."""
        changed = [path + " (+{} -{})".format(*lines) * any(lines) for path, lines in self.files.items()]
        said = " ".join(map(closing.joined, self.replies)).strip()
        asked = requests([self.goal, self.latest], is_scripted=self.is_scripted)
        sentences = [
            "; ".join(filter(None, ["went on with the earlier work" * self.goes_on, asked]))
            or "work with no stated goal",
            changed and f"Changed: {first_few(changed, files)}.",
            (said and f"The agent said: {quote(said)}") or None,
            self.question and self.question not in said and f"Left open: {quote(self.question)}",
        ]
        return [sentence for sentence in sentences if isinstance(sentence, str)]

    def _add_request(self, text: str, *, is_scripted: bool, resumes: bool) -> None:
        if self.is_scripted and not is_scripted:
            self.goal, self.latest = None, None  # a person has taken the session over
        elif is_scripted and self.goal and not self.is_scripted:
            return
        self.is_scripted, self.question = is_scripted, None
        if resumes:
            self.resumes |= not self.goal
        elif (len(text.split()) >= _GOAL_WORDS or len(text) > 12) and _asks_something(text):
            self.goal, self.latest = (self.goal, text) if self.goal else (text, None)
            self.asked += 1
            self.is_outdated = True

    def _add_edit(self, edit: dict[str, Any]) -> None:
        if not os.path.isabs(edit["path"]):  # a file elsewhere, such as the client's own plan, is not the work
            self.is_outdated = self.is_cut_short = True
        if edit["path"] in self.files or len(self.files) < _MOST_FILES:
            added, removed = self.files.get(edit["path"], (0, 0))
            self.files[edit["path"]] = [added + edit["added"], removed + edit["removed"]]
            self.symbols = list(dict.fromkeys(self.symbols + edit["symbols"]))[:_MOST_SYMBOLS]

    def _add_reply(self, reply: dict[str, Any], prompt: str, *, edited: bool) -> None:
        parts, steps = [ReplyPart(*part) for part in reply.get("parts", ())], reply.get("steps", 0)
        self.is_cut_short = self.is_outdated = False
        self.steps += steps
        is_request = _asks_something(prompt) and not only_asks(prompt)
        # Thanks, a question on the side or a word about memory does not change where the work stands.
        is_aside = not (edited or steps or is_request or {part.role for part in parts} - {"", "question"})
        if is_aside and (self.is_open or not _asks_something(prompt)) and self.replies:
            self.latest = None if self.latest == prompt else self.latest
            return
        is_long = len(closing.joined(parts)) >= _CHARACTERS_OF_AN_ANALYSIS
        self.analysed = not edited and is_long and (steps >= _STEPS_OF_AN_ANALYSIS or (is_request and not self.files))
        standing = zip(what_stands([*self.replies, parts]), self.answering, strict=False)
        earlier = [(said, start) for said, start in standing if said]
        kept = [*earlier, (parts, prompt[:_PROMPT_START])][-_MOST_REPLIES:]
        self.replies, self.answering = [said for said, _ in kept], [start for _, start in kept]


def _asks_something(prompt: str) -> bool:
    return has_substance(prompt) and not is_goodbye(prompt)


def what_stands(replies: Sequence[Sequence[ReplyPart]]) -> list[list[ReplyPart]]:
    """Return of each reply but the last its dead ends, and its lead until a later reply has news of the hunt."""

    def roles_after(index: int) -> set[str]:
        has_news = any(part.role in (*_FINDINGS, "done") for reply in replies[index + 1 :] for part in reply)
        return {"dead_end"} if has_news else _FINDINGS

    return [[part for part in reply if part.role in roles_after(index)] for index, reply in enumerate(replies[:-1])]


def quote(text: str) -> str:
    """Return it in marks that it does not hold itself, so that nothing in it closes them or needs an escape."""
    return f"«{text}»" if '"' in text and not re.search("[«»≪≫《》]", text) else wording.quoted(text)


def closing_parts(message: str) -> list[list[object]]:
    """Return what is kept of an agent's closing message, as it is stored."""
    return [list(part) for part in closing.within(closing.parts_of(message), CLOSING_CHARACTERS)]


def requests(asked: Sequence[str | None], *, is_scripted: bool, characters: int = _REQUEST_CHARACTERS) -> str:
    """Return `the user asked "…", and later said "…"`, or nothing."""
    quotes = [quote(request_in_short(text, characters)) for text in asked if text and not is_complaint(text)]
    return f"{'a script' if is_scripted else 'the user'} asked {', and later said '.join(quotes)}" if quotes else ""


def request_in_short(request: str, characters: int) -> str:
    """Return its first sentences. Of a document with sections, such as a plan, the title says enough."""
    titled = re.match(r"(.{0,80}?)(?<!\S)# (.{3,160}?) ##+ ", request)
    return f"{titled[1]}{titled[2]} …" if titled else closing.opening(request, characters)
