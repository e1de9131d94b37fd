"""Each operation, declared once. Every surface derives from these."""
