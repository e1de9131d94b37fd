"""The record of what each operation did, and the lines that tell a writer or the person of it."""
