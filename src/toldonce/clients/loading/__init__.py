"""Which rules files each client puts before its model, by its own rules of discovery and by its transcript."""
