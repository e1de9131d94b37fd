"""Keeping the memory true.

- `nightly`: what sleep runs for each project, which is the next three.
- `grounding`: flagging the entries that the repository has outdated.
- `layers`: moving entries between layers.
- `review`: proposing changes for a person to decide.
- `repair`: rebuilding all that is derived.
"""
