"""The record of what each operation did, and the notices that tell the person what an agent did."""
