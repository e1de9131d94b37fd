"""Checking entries against their repository.

Nothing is noted at write time but the commit and the branch. Each later commit is reduced to what it took away
(`changes`), that is matched with what an entry names (`mentions`, `matching`), and a match counts only if the thing
is still missing at the branch's tip (`tip`). So the verdict follows from the history alone, and a revert lifts it.
"""
