"""Pure functions on text: terms, sentences, similarity, word lists, shell lines and globs."""
