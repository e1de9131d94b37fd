"""Whether a remark corrects the agent: its features, and two small linear models that `bench/corrections.py` trains.

One model reads words and their structure. The other adds the meaning, and serves only the embedding model that it was
trained with. A change to what a feature means needs new weights.
"""

import json
import math
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from toldonce.lessons.remarks import KEPT_CHARACTERS, Remark
from toldonce.lessons.wording.claims import sounds_lasting
from toldonce.text.complaints import is_complaint
from toldonce.text.display import plain_words
from toldonce.text.pasted import LEFT_OUT
from toldonce.text.questions import questions_of_reason
from toldonce.text.sentences import sentence_spans, sentences
from toldonce.text.small_talk import has_substance

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder, Vectors

WEIGHTS = Path(__file__).with_name("correction_weights.json")
# In log-odds, set by judgement: the labelled pairs hold neither case.
_INTERRUPTING = 0.8
_DOUBTFUL = -1.5
_MORE_LIKELY_THAN_NOT = 0.5
_OPENING_WORDS = 6
_USUAL_CLOSENESS = 0.3
_SHORTEST_OPENING, _LONGEST_OPENING, _LATE = 12, 120, 250  # positions in a remark, in characters

_WORD = re.compile(r"[^\W\d_]+|\?|!")
# Apostrophes are dropped before matching, as many people type none.
_NOT = r"(?:not|dont|doesnt|didnt|isnt|arent|wasnt|wont|cant|shouldnt|wouldnt|havent|hasnt|never|no)"
_START = r"(?:^|[.!?,:;\n-] ?)(?:(?:ok|okay|and|but|so|oh|also|please|pls|hm+|yes|yeah|well|ah) )*"
# The names of features are the keys of the trained weights.
_CORRECTING_WORDING = {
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
_OTHER_WORDING = {
    "agrees": r"^\W*(?:yes|yeah|yep|yup|sure|ok|okay|great|nice|good|perfect|cool|thanks|awesome|agreed|approved|"
    r"lgtm|looks good|sounds good|go ahead|done|merged)\b",
    "adds": r"^\W*(?:\w+\W+)?(?:also|now|next|add|create|implement|write|lets)\b",
    "routine": r"\b(?:commit|push|merge|pr|review|continue|proceed)\b",
    "asks for work": r"^\W*(?:\w+\W+)?(?:can|could) (?:you|we)\b",
    "asks to know": r"^\W*(?:\w+\W+)?(?:what|whats|how|where|which|is|are|does|do we|did)\b",
    "reports a failure": r"\b(?:errors?|fail\w*|crash\w*|exception|traceback|panic|(?:not|doesnt|didnt) work\w*)\b",
    "numbered": r"^\W*(?:\d|option|[a-c]\b)",
}
_USER_PATTERNS = {name: re.compile(pattern) for name, pattern in (_CORRECTING_WORDING | _OTHER_WORDING).items()}
_REQUEST = re.compile(
    r"(?:(?:now|next|then|also|please|ok|okay)\W+)*(?:add|build|bump|change|check|create|fix|implement|list|move|open"
    r"|refactor|rename|run|show|translate|update|write) "
)
_PLAIN_QUESTION = re.compile(r"\W*(?:\w+\W+)?(?:what|whats|why|how|where|when|which|who|is|are|does|did)\b.*\?\W*")
_OBJECTIONS = [name for name in _CORRECTING_WORDING if name not in ("hesitates", "asks why")]
_WORDS_OF_A_POINTER = 8
_AGENT_PATTERNS = {
    "asked": re.compile(r"\?\W*$"),
    "gave options": re.compile(r"\b(?:option|which|prefer)\b|, or\b"),
    "acted": re.compile(r"\b(?:added|updated|changed|removed|created|done|now)\b"),
    "shipped": re.compile(r"\b(?:pushed|committed|merged)\b"),
    "was at work": re.compile(r"\b(?:let me|ill|i will)\b[^\n]*$|:\s*$"),
}


class CorrectionVerdict(NamedTuple):
    probable: bool  # enough where its wording also states a rule
    likely: bool  # enough to record
    chance: float


NO_CORRECTION = CorrectionVerdict(False, False, 0.0)


@cache
def trained() -> dict[str, Any]:
    """Return the weights that toldonce ships."""
    weights: dict[str, Any] = json.loads(WEIGHTS.read_bytes())
    return weights


def judge(
    remark: Remark, embedder: "Embedder | None", *, whole: str = "", weights: dict[str, Any] | None = None
) -> CorrectionVerdict:
    """Return how sure it is that the remark is a correction. `whole` is the uncut prompt, whose vector a hook has."""
    if remark.reported:
        return CorrectionVerdict(True, True, 1.0)
    if remark.unpasted is not None:
        remark, whole = replace(remark, text=remark.unpasted, unpasted=None), ""
    if questions := questions_of_reason(remark.text):  # "Why did we revert it?" wants an answer
        remark, whole = replace(remark, text=re.sub("|".join(map(re.escape, questions)), "", remark.text).strip()), ""
        if not has_substance(remark.text):
            return NO_CORRECTION
    weights = weights or trained()
    features = features_of(remark.text, remark.agent)
    if _is_plain_request(remark.text, features) and not remark.interrupts:
        return NO_CORRECTION
    # A first prompt, or an answer that the agent asked for, corrects nothing, unless it lays down what should last.
    is_doubtful = remark.among_people or ((remark.opening or remark.answers) and not sounds_lasting(remark.text))
    shift = _INTERRUPTING * remark.interrupts + _DOUBTFUL * is_doubtful
    model = weights["words"]
    odds = _log_odds(model, features) + shift
    if embedder and embedder.name == weights["embedder"]:
        # Half of all remarks are plainly no correction, and need no embedding.
        if odds < model["floor"]:
            return NO_CORRECTION
        model = weights["meaning"]
        odds = _log_odds(model, features) + shift + float(meaning_of(remark, embedder, whole) @ model["vector"])
    is_likely = odds >= model["likely"] and (not is_doubtful or sounds_lasting(remark.text))
    return CorrectionVerdict(odds >= model["probable"], is_likely, round(1 / (1 + math.exp(-odds)), 2))


def is_worth_asking(verdict: CorrectionVerdict, *, states_a_rule: bool) -> bool:
    """Return whether to ask the agent to save it. An agent learns to ignore a request that is mostly wrong."""
    return verdict.probable if states_a_rule else verdict.likely and verdict.chance >= _MORE_LIKELY_THAN_NOT


def can_teach(remark: Remark) -> bool:
    """Return False for a complaint about what memory showed, a bare pointer to pasted text, and a plain question."""
    if remark.reported:
        return True
    if is_complaint(remark.own_words):
        return False
    text = plain_words(remark.own_words.replace(LEFT_OUT, " "))
    if sounds_lasting(text) or any(_USER_PATTERNS[name].search(text) for name in _OBJECTIONS):
        return True
    only_points = LEFT_OUT in remark.own_words and len(text.split()) <= _WORDS_OF_A_POINTER
    return not (only_points or all(map(_PLAIN_QUESTION.fullmatch, sentences(text))))


def features_of(user: str, agent: str = "") -> dict[str, float]:
    """Return the named features of what the user typed, and of the agent's message before it if that is known."""
    typed = user.strip()[:KEPT_CHARACTERS]
    text = plain_words(typed)
    words = _WORD.findall(text)
    features = _wording_features(text)
    correcting = sum(features.get(f"sign:{name}", 0) for name in _CORRECTING_WORDING)
    features |= {
        "shape:signs": math.sqrt(correcting),
        "shape:any sign": float(correcting > 0),
        "shape:length": math.log1p(len(words)) / 4,
        "shape:tiny": float(len(words) <= 2),
        "shape:long": float(len(typed) >= KEPT_CHARACTERS - 20),
        "shape:question": float("?" in words),
        "shape:pasted": min(1.0, len(re.findall(r"[/:=_(){}\[\]|]", typed)) / 20),
    }
    return features | _agent_features(agent, words) | _ngram_features(words[:40])


def meaning_of(remark: Remark, embedder: "Embedder", whole: str = "") -> "Vectors":
    """Return one vector: the remark's, that of its first words, and its closeness to the agent's message."""
    import numpy as np  # never loaded without an embedding model

    vector = embedder.query(whole or remark.text)
    opening = opening_of(remark.text)
    opening_vector = vector if opening == remark.text else embedder.query(opening)
    closeness = vector @ embedder.query(ending_of(remark.agent)) - _USUAL_CLOSENESS if remark.agent else 0
    return np.concatenate([vector, opening_vector, np.full(1, closeness)])


def opening_of(text: str) -> str:
    """Return the first words, which are embedded by themselves."""
    return " ".join(text.split()[:_OPENING_WORDS])


def ending_of(message: str) -> str:
    """Return the part of an agent's message that is embedded."""
    return message[-250:]


def _wording_features(text: str) -> dict[str, float]:
    """Return a value for each pattern that occurs. What comes late is more often pasted, or an aside."""
    later_sentences = (start for start, _ in sentence_spans(text[:_LONGEST_OPENING]) if start > _SHORTEST_OPENING)
    opening_end = min(next(later_sentences, len(text)), _LONGEST_OPENING)
    features = {}
    for name, pattern in _USER_PATTERNS.items():
        if found := pattern.search(text):
            features[f"sign:{name}"] = 1.0 if found.start() < opening_end else 0.6 if found.start() < _LATE else 0.3
    return features


def _agent_features(message: str, user_words: list[str]) -> dict[str, float]:
    """Return what the agent had been doing, and how far the user echoes its words."""
    if not (text := plain_words(message[-KEPT_CHARACTERS:])):
        return {}
    features = {f"agent:{name}": 1.0 for name, pattern in _AGENT_PATTERNS.items() if pattern.search(text)}
    long_words = {word for word in user_words if len(word) > 3}
    echoed = long_words.intersection(_WORD.findall(text))
    return features | {"shape:echo": 3 * len(echoed) / (3 + len(long_words)) - 0.3}


def _ngram_features(words: list[str]) -> dict[str, float]:
    ngrams = {*words, *(f"{one} {other}" for one, other in zip(["^", *words], words, strict=False))}
    return {f"word:{ngram}": 1 / math.sqrt(len(ngrams)) for ngram in ngrams}


def _is_plain_request(text: str, features: dict[str, float]) -> bool:
    """Return whether it is a short new task, such as "fix the typo", with no word against what was done."""
    return not features["shape:any sign"] and len(text) < 100 and bool(_REQUEST.match(plain_words(text)))


def _log_odds(model: dict[str, Any], features: dict[str, float]) -> float:
    weights = model["signs"]
    return float(model["bias"] + sum(weights.get(name, 0) * value for name, value in features.items()))
