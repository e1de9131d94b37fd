"""Words, vectors and cues: derived from the store and rebuildable."""
