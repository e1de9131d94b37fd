"""The rules that a repository carries in `.toldonce/`: their files, publishing, following, trust and muting."""
