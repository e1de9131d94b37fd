"""Finding secrets in text. Each module reads one kind of grammar, and `values` says how much a value looks like one."""
