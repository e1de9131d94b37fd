"""Write to this folder's memory and search it."""

from toldonce import Memory

with Memory() as memory:
    memory.remember(
        kind="rule",
        name="money-in-cents",
        text="Store money as whole cents, never as a float.",
        why="Rounding errors reached an invoice.",
        when=["add a price field", "calculate a total"],
    )
    for hit in memory.recall(query="add a price field to products", k=3).hits:
        print(f"[{hit.name}] {hit.text}")
