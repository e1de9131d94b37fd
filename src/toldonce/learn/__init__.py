"""`toldonce learn`: jobs of judgement for a model, and the verification of its answers. `jobs` is the way in."""
