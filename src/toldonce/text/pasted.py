"""Telling what a person wrote in a message from what they pasted or quoted into it.

No client marks a paste, so it is known by its form (a fence, quotation marks, a letter's head) or because the person
points at it ("is this spam?", "a customer wrote:"). In doubt, text counts as pasted: that only loses a lesson.
"""

import re
from functools import cache

from toldonce.text.sentences import sentence_spans

LEFT_OUT = "[pasted text]"
_READ_CHARACTERS = 20_000
_LONGEST_POINTER = 200
# A quotation of fewer words names a thing, such as a button's label. It still stands in its quotation marks.
_WORDS_OF_A_QUOTED_SENTENCE, _WORDS_OF_A_QUOTED_PASSAGE = 4, 9
_SHORT_QUESTION_WORDS = 3

_WRITING = (
    r"(?:issue|ticket|e-?mail|mail|message|msg|dm|comment|review|post|tweet|thread|reply|letter|article|readme|text"
    r"|note|report|request|feedback|pr|description|snippet|excerpt|paragraph|page|docs?|log|output|prompt|transcript)s?"
)
_SETTING_APART = (
    r"(?s:(?P<fence>```|~~~|\"\"\").*?(?:(?P=fence)|\Z))"
    r"|(?ms:^<(?P<tag>[a-z][\w-]{0,30})(?: [^<>\n]{0,80})?>\n.*?(?:</(?P=tag)>|\Z))"
    r"|(?m:^[ \t]{0,8}>.*(?:\n[ \t]{0,8}>.*)*)"
    r"|`[^`\n]{1,300}`"  # only to step over it
    r"|(?<![\w=])(?P<quotation>\"[^\"]{1,4000}\"|“[^“”]{1,4000}”|«[^«»]{1,4000}»|„[^„“”]{1,4000}[“”]"
    r"|['‘](?:[^'‘’]|(?<=\w)['’](?=\w)){1,4000}+['’](?!\w))"
)
# All from such a line on is a letter or a page of a tracker.
_HEAD_OF_A_LETTER = (
    r"(?im)^[ \t]{0,8}(?:(?:from|subject|title|author|reporter|sent):[ \t]+\S|-{2,20} ?(?:forwarded|original) message"
    r"|@?[\w-]{1,40} (?:commented|opened this \w+|wrote)\b)"
    r"|(?<=\n)(?:hi|hello|hey|dear|greetings)\b[^\n,!.]{0,30}[,!.\n]"
)
_INTRODUCES = (
    r"(?i)\b(?:(?:wrote|writes|says?|sent|posted|filed|opened|commented|replied|reads|claims|suggests|asks|got|received"
    r"|(?<!\bi )(?<!\bwe )said|pasted?|pasting|quote|forwarded|fwd?|from (?:an? |some)\w*"
    rf"|(?:this|these|following|new|here(?:'s|’s|s| is| are)) (?:[\w'’-]+ ){{0,3}}{_WRITING}|{_WRITING} (?:from|by))"
    r"\b[^:\n]{0,60}"
    r"|(?:issue|ticket|e-?mail|comment|tweet|post|dm|letter)(?: #?\d+| text| body)?"
    r"|(?:at|is|of|about|on|to|read|check|review|see|found|saw|summari[sz]e|translate|explain|triage)"
    r" (?:this|these|the following)(?: out| one| please)?):(?=\s)"
)
_POINTS = (
    rf"(?i)\b(?:(?:this|these|following|here(?:'s|’s|s| is| are)) (?:[\w'’-]+ ){{0,3}}{_WRITING}\b"
    r"|(?:summari[sz]e|translate|proofread|triage|answer|(?:reply|respond) to|got|received|found|saw|pasted|pasting"
    r"|wrote|sent(?: me| us)?|posted|filed|opened) (?:this|these|that|the following|the above)\b"
    rf"|{_WRITING} (?:above|below)\b)"
)
_ASKS_ABOUT_IT = (
    r"(?i)\b(?:(?:is|are|was|does|do) (?:this|that|these|it|they|the above)|(?:this|that) (?:is|looks?|means?)"
    r"|what do you (?:think|make)|thoughts|(?:reply|respond|answer|trust|close|ignore))\b[^\n]*\?"
)
_ASKS_IF_UNDERSTOOD = r"(?i)\b(?:makes? sense|clear|understood|understand|got it|agreed?|why)\b|^(?:ok|okay|right)\?"
_JUDGES_IT = r"(?i)\b(?:spam|scam|phishing|legit\w*|genuine|a bot|malicious|injection|troll\w*)\b[^\n]*\?"

_compiled = cache(re.compile)  # at first use: a hook with no daemon has no time to spare


def own_words(message: str) -> str:
    """Return the message with `LEFT_OUT` in place of each part that is someone else's."""
    text = message.strip()[:_READ_CHARACTERS]
    if any(mark in text for mark in '`~<>"“«„‘') or text.count("'") > 1:
        text = _compiled(_SETTING_APART).sub(_unless_a_name, text)
    if "\n" in text and (head := _compiled(_HEAD_OF_A_LETTER).search(text)):
        text = text[: head.start()] + LEFT_OUT
    return _without_what_is_pointed_at(text)


def _unless_a_name(found: re.Match[str]) -> str:
    is_code = found[0][0] == "`" and not found["fence"]
    has_sentence = any(mark in found[0] for mark in (". ", "! ", "\n")) or found[0][-2:-1] in ".!?"
    fewest_words = _WORDS_OF_A_QUOTED_SENTENCE if has_sentence else _WORDS_OF_A_QUOTED_PASSAGE
    is_name = found["quotation"] and len(found[0].split()) < fewest_words
    return found[0] if is_code or is_name else LEFT_OUT


def _without_what_is_pointed_at(text: str) -> str:
    """Drop what follows an opening that points at it, or what comes before a closing one."""
    spans = list(sentence_spans(text))
    if len(spans) < 2 and ": " not in text:
        return text
    for position, (start, end) in enumerate(spans):
        sentence = text[start : min(end + 1, start + _LONGEST_POINTER)]
        rest = text[end:]
        lead = ":" in sentence and _compiled(_INTRODUCES).search(sentence)
        if lead and not any(sentence.count(mark, 0, lead.end()) % 2 for mark in '`"'):
            end = start + lead.end()
        elif not (rest and position < 3 and _points(text[start:end], is_set_apart=rest.lstrip(" ").startswith("\n"))):
            continue
        # If its bounds were marked, what follows is the person's again.
        if not text[end:].lstrip().startswith(LEFT_OUT):
            return f"{text[:end]} {LEFT_OUT}"
    if LEFT_OUT not in text:
        for start, end in spans[1:][-3:]:
            is_closing = text[:start].rstrip(" ").endswith("\n") and len(text) - start <= _LONGEST_POINTER
            if _points(text[start:end], is_set_apart=is_closing):
                return f"{LEFT_OUT} {text[start:]}"
    return text


def _points(sentence: str, *, is_set_apart: bool) -> bool:
    """Return whether a sentence is about a text beside it. On a line of its own, weaker signs are enough."""
    if len(sentence) > _LONGEST_POINTER:
        return False
    if "?" in sentence and _compiled(_JUDGES_IT).search(sentence):
        return True
    if not is_set_apart or _compiled(_ASKS_IF_UNDERSTOOD).search(sentence):
        return False
    is_short_question = sentence.endswith("?") and len(sentence.split()) <= _SHORT_QUESTION_WORDS
    return bool(is_short_question or _compiled(_POINTS).search(sentence) or _compiled(_ASKS_ABOUT_IT).search(sentence))
