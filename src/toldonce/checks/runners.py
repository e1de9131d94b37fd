"""Telling the runners that a rule asks for from those that it bans.

"Use `uv run pytest`, never bare pytest" forbids `pytest`, and must not hold the very command that it asks for.
"Never run `npx prisma db push`" forbids `prisma db push`, and must.
"""

import re

from toldonce.model.entry import Content
from toldonce.text.sentences import sentences

_BANNING = {"never", "not", "dont", "no", "avoid", "stop", "than"}
_ASKING = {
    "use",
    "run",
    "call",
    "go",
    "always",
    "prefer",
    "prefix",
    "wrap",
    "only",
    "via",
    "through",
    "with",
    "instead",
}
# These ask for what follows even inside a ban: "never run pytest without uv".
_EXCEPTING = {"without", "except", "unless", "outside"}
_CLAUSE_END = r"[,;:(—–]\s|\s-+\s|\s(?=\(|but\b)"


def words_asked_for(entry: Content) -> set[str]:
    """Return the words of the clauses that say what to do."""
    asked: set[str] = set()
    for sentence in sentences(f"{entry.text}\n{entry.how or ''}".lower().replace("instead of", "not")):
        undecided: list[str] = []
        is_asked = None
        for clause in re.split(_CLAUSE_END, re.sub("['’]", "", sentence)):
            words = re.findall(r"[\w-]+", clause)
            if words and words[0] in _ASKING:
                is_asked = True
            elif words and words[0] in _BANNING:
                asked.update(undecided)  # "`uv run pytest`, not pytest"
            for word in words:
                if word in _BANNING:
                    is_asked = False
                elif word in _EXCEPTING or (word in _ASKING and is_asked is None):
                    is_asked = True
                elif is_asked:
                    asked.add(word)
                elif is_asked is None:
                    undecided.append(word)
    return asked
