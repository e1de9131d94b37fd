"""Limits on what one entry or one request may hold. Past them the answer is a refusal, never a cut."""

NAME_CHARACTERS = 80
TEXT_CHARACTERS = 100_000
DOCUMENT_CHARACTERS = 2_000_000
NOTE_CHARACTERS = 20_000  # why, how, evidence, an answer, the reason for a change
LIST_ITEMS = 200  # tags, cues of each sort, links in one call, steps of a chain
ITEM_CHARACTERS = 1_000
CHECK_CHARACTERS = 20_000  # one check, with its example
CHECK_NESTING = 16
REGEX_CHARACTERS = 2_000
CODE_CHARACTERS = 500_000  # a file that code patterns search
CHECKED_FILE_BYTES = 20_000_000  # a file whose lines `toldonce check` reads
CHECKS_CHARACTERS = 100_000  # all checks of one entry, as JSON
DETAILS_CHARACTERS = 1_000_000
NESTING = 32
QUERY_CHARACTERS = 20_000
RECALL_HITS = 1_000
REQUEST_BYTES = 8 * 1024 * 1024
SHELL_LINE_CHARACTERS = 200_000
