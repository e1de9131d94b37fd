"""Checking entries against their repository. `check.ground` is the way in.

Nothing is noted at write time but the commit and the branch. Each later commit is reduced to what it removed or changed
(`history`, with `outline` and `repository`). That is matched with what an entry names (`mentions`, `matching`, and
`moves` for files), and a match counts only if the thing is still missing at the branch's tip (`tip`). So the verdict
follows from the history alone, and a revert lifts it.
"""
