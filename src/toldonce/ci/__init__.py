"""`toldonce check`: a repository's rules held against a change in git, with no home, daemon or model."""
