"""Forks while tasks are suspended. One copy runs a loop of its own, and another runs none."""
import asyncio
import os
import time

tasks = []


async def inherited():
    await asyncio.sleep(3600)


async def in_child():
    tasks.append(asyncio.current_task())
    await asyncio.sleep(3600)


def run_child():
    if os.fork() == 0:
        if os.fork() == 0:
            time.sleep(3600)
        loop = asyncio.new_event_loop()
        loop.call_later(0.01, lambda: print(1, flush=True))
        loop.run_until_complete(in_child())


async def main():
    tasks.extend(asyncio.create_task(inherited()) for _ in range(50))
    asyncio.get_running_loop().call_later(0.01, run_child)
    await inherited()


asyncio.run(main())
