"""Give each of an app's users a memory of their own, from asyncio."""

import asyncio

from toldonce import AsyncMemory


async def main() -> None:
    async with AsyncMemory(user="ann@example.com") as ann, AsyncMemory(user="bob@example.com") as bob:
        await ann.record([{"role": "user", "content": "My dog is called Biscuit."}], conversation="chat-1")
        for name, memory in (("Ann", ann), ("Bob", bob)):
            found = await memory.recall(query="What is my dog called?")
            print(name, [hit.text for hit in found.hits])
        await ann.erase_user(yes=True)


asyncio.run(main())
