"""The review: it proposes changes with their evidence, and only a person's answer makes them.

`comparing`, `obsolete` and `overridden` find what to propose, `proposals` stores it, and `deciding`
applies it. `learned` is what a model proposes, which `editing` changes. `listing` orders them all for the person.
"""
