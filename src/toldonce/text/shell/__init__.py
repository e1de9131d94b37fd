"""Reading shell lines without running them, and matching command cues against them.

    bash, powershell, cmd    parse a line into the structure of `syntax`
    running                  follows that in order, with `words`, `output`, `cmdlets` and `wrappers`
    steps                    adds what each command does to files, with `files`, `effects` and `places`
    plain                    gives the commands alone
    cues, related            match cues, with their `wildcards`, on the `arguments` that `tools` knows

What lies past a limit of the reader is not dropped: it becomes one unread command, in which a cue's words are searched.
Only what concerns cues is imported here: the store needs that, and must not pay for the parsers.
"""

from toldonce.text.shell.commands import Command, Word
from toldonce.text.shell.cues import matching_cue, matching_cues, may_match, parse_cue, possible_programs
from toldonce.text.shell.related import command_keys, cue_key, related_cue
from toldonce.text.shell.wrappers import RUNNERS

__all__ = [
    "RUNNERS",
    "Command",
    "Word",
    "command_keys",
    "cue_key",
    "matching_cue",
    "matching_cues",
    "may_match",
    "parse_cue",
    "possible_programs",
    "related_cue",
]
