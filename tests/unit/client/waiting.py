import asyncio


async def until(check):
    async with asyncio.timeout(10):
        while not check():
            await asyncio.sleep(0.005)


async def settled(measure):
    """The value of something that grows, once it has stopped."""
    async with asyncio.timeout(10):
        before = None
        while (now := measure()) != before or not now:
            before = now
            await asyncio.sleep(0.1)
        return now
