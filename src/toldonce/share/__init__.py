"""Identity, sealed packs and signed feeds."""
