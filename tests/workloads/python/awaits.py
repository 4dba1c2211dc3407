"""Suspends tasks in every kind of await, and prints each task's chain as Python itself sees it.

usage: awaits.py [uvloop]
"""
import asyncio
import contextlib
import gc
import json
import socket
import sys
import threading
import time
import types
from collections.abc import Coroutine

FOREVER = 3600
NATIVE = types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType
tasks = []


async def nap():
    await asyncio.sleep(FOREVER)


async def nested():
    await nap()


async def größe():
    await nap()


async def recursive(depth=300):
    await (recursive(depth - 1) if depth else nap())


@types.coroutine
def old_style():
    yield from nap()


class Delegating:
    def __await__(self):
        return (yield from old_style())


class Forwarding:
    def __await__(self):
        return nap().__await__()


class Yielding:
    """Hands the task a future itself, with a suspended coroutine on top of its value stack."""

    def __await__(self):
        future = asyncio.get_running_loop().create_future()
        future._asyncio_future_blocking = True
        decoy = nap()
        decoy.send(None)
        return [decoy, (yield future)]


class Opaque(Coroutine):
    def __init__(self):
        self.inner = nap()

    def send(self, value):
        return self.inner.send(value)

    throw = __await__ = None


class Subclass(asyncio.Task):
    pass


async def delegating():
    await Delegating()


async def forwarding():
    await Forwarding()


async def yielding():
    await Yielding()


async def numbers():
    yield 1
    await nap()


async def iterating():
    async for _ in numbers():
        pass


async def with_default():
    generator = numbers()
    await anext(generator)
    await anext(generator, None)


async def slow_to_close():
    try:
        yield
    finally:
        await nap()


async def closing():
    async with contextlib.aclosing(slow_to_close()) as generator:
        await anext(generator)


async def locking():
    lock = asyncio.Lock()
    async with lock, lock:
        pass


async def counting():
    await asyncio.Semaphore(0).acquire()


async def on_condition():
    async with (condition := asyncio.Condition()):
        await condition.wait()


async def on_event():
    await asyncio.Event().wait()


async def getting():
    await asyncio.Queue().get()


async def joining():
    queue = asyncio.Queue()
    queue.put_nowait(None)
    await queue.join()


async def reading():
    near, _far = socket.socketpair()
    reader, _writer = await asyncio.open_connection(sock=near)
    await reader.readline()


async def receiving():
    near, _far = socket.socketpair()
    near.setblocking(False)
    await asyncio.get_running_loop().sock_recv(near, 1)


async def waiting_for_child(child):
    await child.wait()


async def reading_child(child):
    await child.stdout.readline()


async def on_future():
    await asyncio.get_running_loop().create_future()


async def in_subclass():
    await nap()


async def in_python_task():
    await nap()


async def eager():
    await nap()


async def in_thread():
    tasks.append(asyncio.current_task())
    await nap()


async def finished():
    await asyncio.sleep(0)


async def running():
    await asyncio.sleep(0)
    tasks.append(asyncio.create_task(never_started()))
    time.sleep(FOREVER)


async def never_started():
    await nap()


def chain_of(awaitable):
    for prefix, member in ("cr", "await"), ("gi", "yieldfrom"), ("ag", "await"):
        if hasattr(awaitable, f"{prefix}_{member}"):
            rest = chain_of(getattr(awaitable, f"{prefix}_{member}"))
            if not isinstance(awaitable, NATIVE):
                return [(awaitable.__qualname__, awaitable.__module__, 0), *rest]
            frame = getattr(awaitable, f"{prefix}_frame")
            code = getattr(awaitable, f"{prefix}_code")
            return [(code.co_qualname, code.co_filename, frame.f_lineno), *rest] if frame else []
    if type(awaitable).__name__.endswith(("_asend", "_athrow", "_wrapper", "_awaitable")):
        return chain_of(gc.get_referents(awaitable)[0])
    return []


async def main():
    loop = asyncio.get_running_loop()
    child = await asyncio.create_subprocess_exec("cat", stdin=-1, stdout=-1)
    plain = (
        *(nested, größe, recursive, delegating, forwarding, yielding, iterating, with_default),
        *(closing, locking, counting, on_condition, on_event, getting, joining, reading),
        *(receiving, on_future, finished, Opaque),
    )
    tasks.extend(asyncio.create_task(function()) for function in plain)
    tasks.extend(asyncio.create_task(one(child)) for one in (waiting_for_child, reading_child))
    tasks.extend((Subclass(in_subclass()), asyncio.tasks._PyTask(in_python_task())))
    tasks.append(asyncio.current_task())
    options = {"eager_start": True} if sys.version_info >= (3, 12) else {}
    tasks.append(asyncio.Task(eager(), loop=loop, **options))
    for function in in_thread, running:
        threading.Thread(target=run, args=(function(),), daemon=True).start()

    def report():
        # All but finished() and never_started() must have reached their last await.
        waiting = sum(task._fut_waiter is not None for task in tasks)
        chains = [chain_of(task.get_coro()) for task in tasks]
        if waiting == len(tasks) - 2 == len(plain) + 6 and str(chains).count("_wait_for_data") == 2:
            print(json.dumps([chain for chain in chains if chain]), flush=True)
        else:
            loop.call_later(0.02, report)

    loop.call_later(0.02, report)
    await nap()


def run(coroutine):
    factory = __import__(sys.argv[1]).new_event_loop if sys.argv[1:] else None
    asyncio.Runner(loop_factory=factory).run(coroutine)


run(main())
