"""Picking from an agent's closing message what its successor needs, in parts that keep their sense alone.

A part is whole sentences, with those that refer back to them, and is quoted under its heading. Cues only rank the
parts: a message that has none, as in most languages, is quoted whole or by its start and its end.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from toldonce.text.display import clip, one_line
from toldonce.text.sentences import sentences

Role = Literal["next", "lead", "dead_end", "symptom", "question", "unfinished", "done", ""]

_PART_CHARACTERS = 340
_GROUP_CHARACTERS = 160  # past this, a sentence that stands alone begins a new part
_CODE_CHARACTERS = 140
_SHORT_SENTENCE = 22
_RANK: dict[str, int] = {"next": 0, "lead": 1, "dead_end": 2, "symptom": 3, "question": 3, "unfinished": 4}
_UNCHECKED = r"check|test|verif|confirm|tried|try|look|run|rule|reproduc|fix|examin|investigat|find|found|finish|start"
_CUES: dict[Role, str] = {
    "next": r"""^(?:next|to-?do|remaining|left|still\ open|open|pending|follow-?ups?|blocked)
            (?:\ \w+){0,2}\s?(?::|$)|^next(?:\ up)?,
        |\b(?:i|we)(?:'ll|\ will)\ (?:pick\ (?:\w+\ )?up|resume|continue)\ (?:with|from|at)\b
        |^(?:next\ (?:i|we|is|comes)|tomorrow)\b|\bnext\ (?:steps?|thing\ to|move)\b|\bthing\ to\ (?:do|try|check)\b
        |\b(?:i|we)(?:'ll|'d|\ will|\ would|\ should|\ plan\ to|\ want\ to)\ .{0,80}
            \b(?:next|tomorrow)(?=[ ,.]|$)(?!\.\w)
        |\bwhat(?:'s|\ is)\ left\b|\bwhat\ remains\b|\bstill\ (?:needs?|to\ (?:do|be)|have\ to)\b
        |\b(?:after|once)\ you\ (?:merge|deploy|restart|approve)|\bworth\ investigating\b|\bopen\ questions?\b
        |\bnächste[rs]\b|\b(?:siguiente|próximo)\ pas+o|\bprochaine\ étape|\bprossimo\ passo|\bследующий\ шаг
        |^(?:дальше|далее)\b|下一步|接下来|次のステップ|次は|다음\ 단계""",
    "dead_end": r"""(?<!not\ )(?<!n't\ )(?<!yet\ )\brule[sd]\ (?:\S+\ ){0,3}out\b
        |\bdead\ ends?\b|\bdisprov|\bred\ herring|^(?:eliminated|excluded)\b
        |(?:\bnot|n't)\ (?:the\ (?:root\ )?(?:cause|problem|culprit|issue|reason)|to\ blame|at\ fault|involved)\b
        |^it(?:'s\ not|\ is\ not|\ isn't|\ wasn't)\b|\b(?:didn't|did\ not)\ (?:help|fix|work|change\ anything)
        |\b(?:made\ no\ difference|changed\ nothing|had\ no\ effect|is\ innocent)\b
        |\bstill\ (?:happens|occurs|reproduces|hangs)\ (?:with|when|after)
        |^(?:i\ |we\ )?(?:also\ )?tried\ .{0,200}\b(?:but|reverted|without\ success|no\ luck)\b
        |\bso\ (?:i|we)\ (?:reverted|undid|backed\ \w+\ out)\b
        |ausgeschlossen|descart(?:ad|é)|écarté|esclus[oa]|исключ[её]н|исключил|排除|除外""",
    "lead": r"""\bsuspect|\bsuspicion|\bhypothes|\b(?:likely|probable)\ (?:cause|culprit|explanation)|\bbest\ guess
        |\b(?:my|the|open|best|current|main)\ (?:lead|theory)\b|^leads?\s?:|\bnarrowed\ (?:\w+\ )?(?:down|to)\b
        |\b(?:evidence|everything|this|that)\ points\ (?:to|at)\b|\bunconfirmed\b
        |verdacht|vermut|sospech|soupçon|подозр|гипотез|怀疑|疑わ""",
    "symptom": r"\bsymptom|\breproduce[sd]\b|^repro\b|síntoma|symptôme|симптом|症状",
    "unfinished": rf"""\bstill\ (?:open|fail\w*|broken|unknown|unclear|unexplained)\b|(?:\bnot|n't)\ yet\b
        |\b(?:left|remains?|yet)\ to\ (?:do|be|{_UNCHECKED})
        |\b(?:i|we)\ (?:haven't|have\ not|couldn't|could\ not)\ (?:{_UNCHECKED})""",
    "done": r"""^(?:all\ |that's\ |it's\ )?(?:done|fixed|finished|implemented|pushed|merged|committed|added|updated)\b
        |\b(?:is|are|now|been)\ (?:fixed|done|complete|finished|merged|pushed|resolved|updated)\b
        |\b(?:i|we)(?:'ve|\ have)?\ (?:fixed|implemented)\b|^fix\s?:
        |\bpr\ (?:\S+\ )?(?:is\ )?(?:created|up)\b|\bwrapped\ up
        |^(?:all\ (?:\d+\ )?|build\ and\ |the\ )?(?:tests\ )?(?:now\ )?pass(?:es)?\b
        |\bapplied\ successfully\b|(?<!not\ )(?<!n't\ )\bcomplete[.!]$""",
}
_NOTHING_LEFT = r"\b(?:nothing|none|no)\b(?: \w+){0,2} (?:left|remain\w*|next|open|to do|follow)|: (?:nothing|none)\b"
_CAVEAT = r"(?:\b(?:did|have|has|could|was|were) ?(?:not|n't)|\bnot) (?:been )?(?:(?:re-?)?run|tested)\b|\buntested\b"
_OFFER = r"\b(?:anything else|(?:want|like|need) me to|would you like|what would you like|what(?:'s| is)? next)\b"
_TURNS_ROUND = r"(?:but|however|yet|unless|except|instead|though|although|actually|only|aber|doch|pero|mais|но)\b"
_REFERS_BACK = r"(?:\S+ ){0,3}(?:it|its|that|this|they|them|these|those|both|neither|so|then|otherwise|if)\b"
_ITEM = r"(\s*)(?:[-*•+]|\d{1,2}[.)])\s+"
_LABEL = r"[^\W\d][\w' -]{1,28}[:：]"

_compiled = cache(re.compile)  # at first use: most hooks read no message


class ReplyPart(NamedTuple):
    position: int  # one that follows on another without a gap has the next number
    role: Role
    text: str
    under: str = ""  # its heading, or the line that leads to its list


def parts_of(message: str) -> list[ReplyPart]:
    parts: list[ReplyPart] = []
    for position, (text, under) in enumerate(_pieces(message.replace("’", "'"))):
        if text:
            inherited = _role(under.rpartition(": ")[2])
            role = inherited if inherited in _RANK else _role_of_group(text)
            parts.append(ReplyPart(position, role or inherited, _shortened(text, 2 * _PART_CHARACTERS), under))
    if any(part.role == "done" for part in parts):  # a test that was not run does not reopen the work
        parts = [part._replace(role="") if part.role == "unfinished" and is_caveat(part) else part for part in parts]
    if parts and (last := parts[-1]).role != "next" and last.text.rstrip(")\"'” ").endswith(("?", "？")):
        is_offer = _compiled(_OFFER).search(last.text.lower()) and " or " not in last.text
        parts[-1] = last if is_offer else last._replace(role="question")
    return parts


def is_caveat(part: ReplyPart) -> bool:
    """Return whether it says that something was not run, and not that this is still to come."""
    words = part.text.lower()
    return bool(_compiled(_CAVEAT).search(words)) and " yet" not in words


def caveat_in(part: ReplyPart) -> ReplyPart:
    """Return it from the sentence with the caveat on."""
    said = sentences(part.text)
    first = next((index for index, text in enumerate(said) if is_caveat(part._replace(text=text))), 0)
    return part._replace(text=" ".join(["…"] * bool(first) + said[first:]))


def within(parts: Sequence[ReplyPart], characters: int) -> list[ReplyPart]:
    """Return those that fit, in their order. Each role gets its first part before any gets its second."""
    seen: dict[str, int] = {}
    ranks = {}
    for index, part in enumerate(parts):
        seen[part.role] = seen.get(part.role, 0) + 1
        if part.role in _RANK and part.role != "unfinished":
            ranks[part] = (0 if seen[part.role] == 1 else 2, _RANK[part.role])
        else:
            ranks[part] = (1, index) if index in (0, len(parts) - 1) or is_caveat(part) else (3, index)
    kept: list[ReplyPart] = []
    for part in sorted(parts, key=ranks.__getitem__):
        if len(joined(more := sorted([*kept, part]))) <= characters:
            kept = more
        elif ranks[part][0] == 3:
            break  # the rest is taken from the start, without holes
    return kept


def joined(parts: Iterable[ReplyPart]) -> str:
    """Return them on one line, with a mark for each gap."""
    words: list[str] = []
    before: ReplyPart | None = None
    for part in parts:
        if part.position != (before.position + 1 if before else 0):
            words.append("…")
        elif before and words[-1][-1] not in ".!?:;…。！？":
            words[-1] += ";" if part.under and part.under == before.under else "."
        if part.under and not (before and before.under == part.under):
            words.append(part.under.removeprefix(before.under).strip() if before else part.under)
        words.append(part.text)
        before = part
    return " ".join(words).replace("… …", "…")


def opening(text: str, characters: int) -> str:
    """Return the first sentences of a text on one line. A cut is marked, and none is made before a "but"."""
    if len(text) <= characters:
        return text
    kept, said = "", sentences(text)
    for count in range(1, len(said)):
        if len(start := " ".join(said[:count])) > characters:
            break
        if not _compiled(_TURNS_ROUND).match(said[count].lower()):
            kept = start
    if len(kept) < characters / 3:  # too little to stand for it, so a longer quotation is the lesser harm
        return _shortened(text, characters * 3 // 2)
    return f"{kept} …"


def _shortened(text: str, characters: int) -> str:
    return re.sub(r" \S{0,20}…$", " …", clip(text, characters))


def _pieces(message: str) -> Iterator[tuple[str, str]]:
    """Yield each piece with what it stands under. An empty one stands for something that is passed over."""
    heading = lead = ""
    for kind, text in _blocks(message):
        if kind == "heading":
            heading, lead = f"{text.rstrip(':：')}:", ""
            continue
        if kind == "end of list":
            heading, lead = "" if _role(heading) else heading, ""
            continue
        groups = list(_groups(text)) if kind == "prose" or len(text) > _PART_CHARACTERS else [text]
        if kind != "prose":
            yield from ((group, f"{heading} {lead}".strip()) for group in groups)
            continue
        *before, last = sentences(groups.pop())
        is_lead = last.endswith((":", "："))
        for group in filter(None, [*groups, " ".join(before if is_lead else [*before, last])]):
            # "Next: …" ends what stood under "Ruled out".
            if _role(heading) and _role_of_group(group) in _RANK.keys() - {_role(heading)}:
                heading = ""
            yield group, f"{heading} {lead}".strip()
        heading = "" if is_lead and _role(last) and _role(heading) else heading
        lead = _shortened(last, _GROUP_CHARACTERS) if is_lead else ""


def _blocks(message: str) -> Iterator[tuple[str, str]]:
    """Yield each heading, paragraph, item of a list, row of a table and block of code, without its markup."""
    was_listed = False
    for index, stretch in enumerate(re.split(r"(?m)^\s*```.*$", message)):
        if index % 2:
            code = "; ".join(filter(None, map(str.strip, stretch.splitlines())))
            yield "item", f"`{code}`" if 0 < len(code) <= _CODE_CHARACTERS and "`" not in code else ""
            was_listed = True
            continue
        blocks: list[list[str]] = []
        is_open = False
        for line in stretch.splitlines():
            item, plain = _compiled(_ITEM).match(line), one_line(line.replace("**", ""))
            if not any(map(str.isalnum, plain)):
                is_open = False
            elif plain.startswith("#") or re.fullmatch(r"\*\*[^*]{1,60}(?<![.!?])\*\*:?", line.strip()):
                blocks.append(["heading", plain.lstrip("# ")])
                is_open = False
            elif plain.startswith("|"):
                blocks.append(["item", " | ".join(cell.strip() for cell in plain.strip("|").split("|"))])
                is_open = False
            elif item and not (item[1] and blocks and blocks[-1][0] == "item"):
                blocks.append(["item", plain.removeprefix("- ").removeprefix("* ")])
                is_open = True
            elif item or (is_open and not _compiled(_LABEL).match(plain)):
                blocks[-1][1] += f" {plain}"
            else:
                blocks.append(["prose", plain])
                is_open = True
        for kind, text in blocks:
            if kind == "prose" and was_listed:
                yield "end of list", ""
            was_listed = kind == "item"
            yield kind, text


def _groups(paragraph: str) -> Iterator[str]:
    """Yield runs of sentences. One that turns round or refers to what came before stays with that."""
    group, own = "", ""
    for sentence in sentences(paragraph):
        role, words = _role(sentence), sentence.lower()
        refers = not _compiled(_LABEL).match(words) and _compiled(_REFERS_BACK).match(words)
        leans = _compiled(_TURNS_ROUND).match(words) or (refers and (role != "next" or " " not in refers[0]))
        # What follows "Ruled out:" or "Next:" belongs to it, however long.
        is_full = own not in _RANK and len(group) > _GROUP_CHARACTERS and len(sentence) > _SHORT_SENTENCE
        is_new = (role and role != own) or is_full or (sentence.endswith(("?", "？")) and own != "next")
        if group and not leans and (is_new or len(group) + len(sentence) >= _PART_CHARACTERS):
            yield group
            group = own = ""
        group, own = f"{group} {sentence}".lstrip(), role or own
    yield group


def _role_of_group(text: str) -> Role:
    roles = {_role(sentence) for sentence in sentences(text)}
    return next((role for role in _CUES if role in roles), "")


def _role(sentence: str) -> Role:
    words = re.sub(r"^\d+[.)] |`[^`]*`", "", sentence.lower()).strip()
    label = _compiled(_LABEL).match(words)
    for text in filter(None, [label and label[0], words]):
        for role, cue in _CUES.items():
            if _compiled(cue, re.VERBOSE).search(text):
                return "done" if role in ("next", "unfinished") and _compiled(_NOTHING_LEFT).search(words) else role
    return ""
