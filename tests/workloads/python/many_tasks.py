"""Keeps many tasks suspended, and on SIGUSR1 prints the seconds that each kind has waited so far.

usage: many_tasks.py steady COUNT   COUNT tasks wait for ever: 70% in common(), and 30% in rare()
       many_tasks.py churn COUNT    the same, and short tasks come and go
       many_tasks.py restless 3     tasks change their chains as fast as they can
"""
import asyncio
import json
import random
import signal
import sys
import time
from collections import Counter

tasks = set()
# For each kind, the sum of the times at which its waits ended, less those at which they began.
clock = Counter()
waiting = Counter()


def count(kind, change):
    clock[kind] -= change * time.monotonic()
    waiting[kind] += change


def report():
    now = time.monotonic()
    print(json.dumps({kind: clock[kind] + waiting[kind] * now for kind in clock}), flush=True)


def start(coroutine):
    task = asyncio.create_task(coroutine)
    tasks.add(task)
    task.add_done_callback(tasks.discard)


async def common():
    count("common", 1)
    await asyncio.Future()


async def rare():
    count("rare", 1)
    await asyncio.Future()


async def short(seconds):
    count("short", 1)
    await asyncio.sleep(seconds)
    count("short", -1)


def make_short_tasks(number, seconds):
    for _ in range(number):
        start(short(random.uniform(0, seconds)))
    asyncio.get_running_loop().call_later(0.005, make_short_tasks, number, seconds)


RESTLESS = """
async def inner_X():
    future = asyncio.Future()
    future.get_loop().call_soon(future.set_result, None)
    await future
async def middle_X():
    await inner_X()
async def outer_X():
    await middle_X()
"""


def compile_restless(letter):
    """The functions of every letter are alike, so they reuse each other's memory."""
    names = {"asyncio": asyncio}
    exec(compile(RESTLESS.replace("X", letter), f"file_{letter}", "exec"), names)
    return names[f"outer_{letter}"]


async def restless():
    outer_a, outer_b = map(compile_restless, "ab")
    while True:
        for _ in range(50):
            await outer_a()
            await outer_b()
        await compile_restless(random.choice("cdef"))()


async def main(mode, number):
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGUSR1, report)
    random.seed(1)

    # Tasks of one kind lie together, which a sample that favours some addresses would show.
    for index in range(number):
        start(restless() if mode == "restless" else common() if index < 0.7 * number else rare())
    if mode == "churn":
        make_short_tasks(20, max(number / 4000, 0.02))
    loop.call_soon(report)
    await asyncio.Future()


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
