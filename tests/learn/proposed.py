"""Three proposals of `learn`: said three times, twice and once."""

STASH = "Never stash <b>my</b> changes."
PUSH = "Do not push for me."


def propose(past):
    """Return their numbers by name."""
    past.memory.remember("rule", "Push when done.", name="old")
    past.record(past.begin().user("Keep your answers short.").runs("git stash").runs("ls").user(STASH))
    past.record(past.begin().user(f"{PUSH}\x1b]0;title\x07").runs("git stash -m quokka").runs("ls").user(STASH))
    past.said(STASH, PUSH)
    no_stash = {"checks": [{"never_run": ["git stash"]}], "when": ["park my changes"]}
    past.answer(
        {"name": "brief", "text": "Answer briefly.", "quotes": ["Keep your answers short."]},
        {"name": "no-push", "text": "Never push.\x1b]0;title\x07", "quotes": [PUSH], "replaces": "old"},
        {"name": "no-stash", "text": "Never <i>stash</i>.", "quotes": [STASH], **no_stash},
        yes=False,
    )
    return {proposal.entry.name: proposal.number for proposal in past.proposals()}
