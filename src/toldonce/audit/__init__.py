"""How often each rule was broken in past sessions. It is for the person: an agent that is shown a tally does worse.

`counting` replays the checks and reads the log of breaches, `trend` compares two periods, and `report` is the result.
"""
