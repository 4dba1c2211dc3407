"""An aiohttp service with one slow endpoint, and clients that keep it busy.

It prints a line when it is ready. On SIGUSR1 it prints how long fetch_inventory has waited so far.
"""
import asyncio
import json
import signal
import time

import aiohttp
import uvloop
from aiohttp import web

waits = []


async def fetch_inventory():
    waits.append(wait := [time.monotonic(), None])
    await asyncio.sleep(0.3)
    wait[1] = time.monotonic()


async def slow(request):
    await fetch_inventory()
    return web.Response(text="x")


async def fast(request):
    await asyncio.sleep(0.01)
    return web.json_response(list(range(2000)))


async def client(session, url):
    while True:
        async with session.get(url) as response:
            await response.read()


def report():
    seconds = sum((end or time.monotonic()) - begin for begin, end in waits)
    print(json.dumps({"fetch_inventory": seconds}), flush=True)


async def main():
    application = web.Application()
    application.add_routes([web.get("/slow", slow), web.get("/fast", fast)])
    runner = web.AppRunner(application)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()

    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, report)
    asyncio.get_running_loop().call_later(0.1, report)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{runner.addresses[0][1]}") as session:
        await asyncio.gather(*(client(session, path) for path in ["/slow"] * 4 + ["/fast"] * 2))


asyncio.Runner(loop_factory=uvloop.new_event_loop).run(main())
