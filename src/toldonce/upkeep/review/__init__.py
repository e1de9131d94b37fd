"""The nightly review: it proposes changes with their evidence, and only a person's answer makes them."""
