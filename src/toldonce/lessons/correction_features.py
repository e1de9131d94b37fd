"""The signs of a correction in what the user typed, as named features for a linear model."""

import math
import re

from toldonce.lessons.remarks import KEPT_CHARACTERS
from toldonce.text.display import plain_words

_WORD = re.compile(r"[^\W\d_]+|\?|!")
_SENTENCE_END = re.compile(r"[.!?]+\s|\n")
# Apostrophes are dropped before matching, as many people type none.
_NOT = r"(?:not|dont|doesnt|didnt|isnt|arent|wasnt|wont|cant|shouldnt|wouldnt|havent|hasnt|never|no)"
_START = r"(?:^|[.!?,:;\n-] ?)(?:(?:ok|okay|and|but|so|oh|also|please|pls|hm+|yes|yeah|well|ah) )*"
_SIGNS = {
    "refuses": r"^\W*(?:(?:oh|ah|hm+|um+|wait|well|actually|ok)\W+)?(?:no+|nono\w*|nope|nah?|nein|non|нет)\b\W+\w",
    "halts": r"^\W*(?:no\W+|oh\W+)?(?:wait(?! for| until)|hold on|hang on|stop(?! the)|whoa|ugh|come on|seriously)\b",
    "hesitates": r"^\W*(?:hm+|um+|uh+|well|oh)\b",
    "objects": r"^\W*(?:(?:hm+|ok|okay|yes|yeah|right|sure|good|thanks)\W+)?but\b",
    "but": r"\b(?:but|however|though|except)\b",
    "repairs": r"\b(?:sorry(?! to hear| about| for)|i meant?|my point|to be clear|correction|"
    r"i was (?:asking|talking|thinking|referring)|"
    r"what i (?:want|mean|ask)\w*|i (?:wanted|expected|thought|asked)|(?:whole|the) (?:idea|point|goal) (?:was|is))\b",
    "actually": r"\bactually\b",
    "forbids": _START + r"(?:dont|do not|never|stop \w+ing|no need|no more|avoid|lets not)\b(?! forget| worry| mind)",
    "unwanted": r"\b(?:(?:i|we) (?:really |also |just |still )?(?:dont|do not|didnt|did not|never|wouldnt) "
    r"(?:really |even |actually )?(?:want|need|like|use|have to|ask|mean|say|care|do|support)|"
    r"(?:should|must|can we|could we) (?:not|never)|shouldnt|not (?:needed|necessary|required)|unnecessary)\b",
    "doubts": r"\b(?:i (?:dont|do not) (?:think|believe|agree|see)|i doubt|disagree|not (?:convinced|a fan|happy)|"
    r"are you sure|not sure (?:that|this|if|about|we|i like)|i feel|feels?|concerned|worried|really (?:need|nec)\w*)\b",
    "wrong": r"\b(?:wrong|incorrect|mistake|misunderst\w+|mislead\w+|confus\w+|backwards|nonsense|"
    r"not (?:true|right|correct|what|quite|exactly|good|how|the (?:point|same|case|problem|issue))|"
    r"(?:no|doesnt make|not make) sense|other way a?round|opposite)\b",
    "denies": rf"\b(?:this|that|it|thats|its|these|those|they|theyre) (?:is |are |was |does |will |would )?{_NOT}\b",
    "dislikes": r"\b(?:too (?!$)\w+|overkill|over-?(?:engineer|complicat)\w+|hacky?|ugly|weird|odd|awkward|verbose|"
    r"bloat\w*|redundant|silly|stupid|bad|worse|annoying|wtf|messy|clunky|pointless|useless)\b",
    "less": r"\b(?:shorter|simpler|less|smaller|cleaner|plainer|concise|tone)\b",
    "instead": r"\b(?:instead|rather|prefer)\b",
    "contrasts": r"(?:[,.;-] ?|\band |\bbut )not (?!sure)\w|\bnot (?:just|only)\b",
    "undoes": r"\b(?:revert|undo|roll ?back|restore|(?:put|go|change|bring|move|add|switch)\b[^.\n]{0,30}\bback|"
    r"(?:remove|drop|delete|take)\b[^.\n]{0,40}\bagain|get rid|redo|step back)\b",
    "removes": _START + r"(?:(?:can|could) (?:you|we) |lets |just )?(?:remove|drop|delete)\b",
    "keeps": r"\b(?:keep|leave|stay)\b(?! going)",
    "just": _START + r"(?:just|only)\b|\b(?:we|you|not|i) just\b",
    "asks why of the agent": r"\bwhy\b[^.?\n]{0,16}\b(?:you|u|we|not)\b|\bwhats? (?:is )?the point\b",
    "asks why": r"\bwhy\b",
    "leading question": _START + r"(?:isnt|arent|shouldnt|wouldnt|doesnt|didnt|dont (?:we|you)|cant (?:we|you)|"
    r"should we not|wasnt)\b|\b(?:isnt it|, no|right) ?\?",
    "blames": r"\b(?:you|u) (?:just |only |still |also |have |already )?(?:forgot|missed|broke|didnt|did|never|keep|"
    r"said|made|put|were|are (?!right)|shouldnt|should have|cant|havent|\w{2,}ed(?<!need))\b|\byoure (?!right)",
    "repeats": r"\b(?:i (?:already |just )?(?:told|said)|how many times|we (?:agreed|said|decided)|supposed to)\b",
    "already": r"\balready\b",
    "still": r"\bstill\b",
    "should": r"\b(?:should|must|has to|belongs?)\b(?! (?:we|i)\b)",
    "standing": r"\b(?:always|never(?! mind)|from now on|next time|in (?:the )?future|going forward)\b",
    "negates": rf"\b{_NOT}\b",
    "without": r"\bwithout\b",
    "thinks": r"\bi (?:think|guess|believe|would|still)\b|\bid\b",
    "exclaims": r"!!|\?\?|\?!",
    "other language": r"不对|不要|不是|别用|错了|違い|違う|ないで|ではなく|아니|하지 ?마|"
    r"\b(?:не надо|не нужно|не так|nicht|falsch|no uses|pas ce que|não)\b",
}
_OTHER_SIGNS = {
    "agrees": r"^\W*(?:yes|yeah|yep|yup|sure|ok|okay|great|nice|good|perfect|cool|thanks|awesome|agreed|approved|"
    r"lgtm|looks good|sounds good|go ahead|done|merged)\b",
    "adds": r"^\W*(?:\w+\W+)?(?:also|now|next|add|create|implement|write|lets)\b",
    "routine": r"\b(?:commit|push|merge|pr|review|continue|proceed)\b",
    "asks for work": r"^\W*(?:\w+\W+)?(?:can|could) (?:you|we)\b",
    "asks to know": r"^\W*(?:\w+\W+)?(?:what|whats|how|where|which|is|are|does|do we|did)\b",
    "reports a failure": r"\b(?:errors?|fail\w*|crash\w*|exception|traceback|panic|(?:not|doesnt|didnt) work\w*)\b",
    "numbered": r"^\W*(?:\d|option|[a-c]\b)",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in (_SIGNS | _OTHER_SIGNS).items()}
_LASTING = re.compile(
    r"\b(?:always|never(?! mind)|from now on|next time|in (?:the )?future|going forward|every time"
    r"|i (?:already )?told you|we (?:dont |do not |only )?use|in this (?:repo\w*|project|codebase)"
    r"|convention|stop \w+ing)\b"
)
_REQUEST = re.compile(
    r"(?:(?:now|next|then|also|please|ok|okay)\W+)*(?:add|build|bump|change|check|create|fix|implement|list|move|open"
    r"|refactor|rename|run|show|translate|update|write) "
)
_AGENT_SIGNS = {
    "asked": re.compile(r"\?\W*$"),
    "gave options": re.compile(r"\b(?:option|which|prefer)\b|, or\b"),
    "acted": re.compile(r"\b(?:added|updated|changed|removed|created|done|now)\b"),
    "shipped": re.compile(r"\b(?:pushed|committed|merged)\b"),
    "was at work": re.compile(r"\b(?:let me|ill|i will)\b[^\n]*$|:\s*$"),
}


def sounds_lasting(text: str) -> bool:
    return bool(_LASTING.search(plain_words(text)))


def is_plain_request(text: str, signs: dict[str, float]) -> bool:
    """A short new task, such as "fix the typo in the README", with no word against what was done."""
    return not signs["shape:any sign"] and len(text) < 100 and bool(_REQUEST.match(plain_words(text)))


def signs_of(user: str, agent: str = "") -> dict[str, float]:
    """`agent` is the message that the user answers, where it is known."""
    typed = user.strip()[:KEPT_CHARACTERS]
    text = plain_words(typed)
    words = _WORD.findall(text)
    opening = _SENTENCE_END.search(text, 12)
    opening_ends = min(opening.end() if opening else len(text), 120)
    signs = {}
    for name, pattern in _PATTERNS.items():
        if found := pattern.search(text):
            # What comes late in a long message is more often pasted, or an aside.
            signs[f"sign:{name}"] = 1.0 if found.start() < opening_ends else 0.6 if found.start() < 250 else 0.3
    against = sum(signs.get(f"sign:{name}", 0) for name in _SIGNS)
    signs["shape:signs"], signs["shape:any sign"] = math.sqrt(against), float(against > 0)
    signs["shape:length"] = math.log1p(len(words)) / 4
    signs["shape:tiny"] = float(len(words) <= 2)
    signs["shape:long"] = float(len(typed) >= KEPT_CHARACTERS - 20)
    signs["shape:question"] = float("?" in words)
    signs["shape:pasted"] = min(1.0, len(re.findall(r"[/:=_(){}\[\]|]", typed)) / 20)
    if said := plain_words(agent[-KEPT_CHARACTERS:]):
        signs |= {f"agent:{name}": 1.0 for name, pattern in _AGENT_SIGNS.items() if pattern.search(said)}
        own = {word for word in words if len(word) > 3}
        signs["shape:echo"] = 3 * len(own.intersection(_WORD.findall(said))) / (3 + len(own)) - 0.3
    first = words[:40]
    grams = {*first, *(f"{one} {other}" for one, other in zip(["^", *first], first, strict=False))}
    return signs | {f"word:{gram}": 1 / math.sqrt(len(grams)) for gram in grams}
