"""Finding what is wrong by really trying it, and saying how to mend it."""
