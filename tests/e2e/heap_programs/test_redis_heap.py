"""Debian's redis, which is linked with jemalloc, against its own count of its memory."""
import subprocess

import pytest

from support.heap_programs import (
    assert_near,
    assert_whole,
    heap_of,
    of_process,
    size,
    under,
    with_shim,
)
from support.programs import children_of, run, wait_until

KEY_COUNT = 20000
# redis counts whole size classes, and the shim what was asked for. With its header, a value of this
# length nearly fills a class.
VALUE_SIZE = 4080
INTERVAL = 4096
# Keys and size classes account for up to 2%, and the standard error is under 0.5%.
TOLERANCE = 0.05


class Redis:
    def __init__(self, start, directory, environment):
        self.socket = directory / "redis.sock"
        options = "--port", 0, "--unixsocket", self.socket, "--dir", directory, "--save", ""
        self.process = start("redis-server", *options, env=environment, stdout=subprocess.DEVNULL)
        wait_until(lambda: run("redis-cli", "-s", self.socket, "ping").returncode == 0, "it serves")

    def ask(self, *command):
        return run("redis-cli", "-e", "-s", self.socket, *command, check=True).stdout.strip()

    def info(self, name):
        return self.ask("info").split(f"\n{name}:")[1].split()[0]

    def fill(self):
        """Sets most keys twice, so that many values are freed."""
        load = "-t", "set", "-r", KEY_COUNT, "-n", 3 * KEY_COUNT, "-d", VALUE_SIZE, "-c", 4
        run("redis-benchmark", "-s", self.socket, "-q", *load, check=True)


@pytest.fixture
def redis(start, prefix, scratch):
    server = Redis(start, scratch, with_shim(prefix, INTERVAL))
    assert server.info("mem_allocator").startswith("jemalloc")
    server.fill()
    return server


def test_the_heap_follows_used_memory(redis, smolder, scratch):
    full = heap_of(smolder, scratch, redis.process.pid)
    used = int(redis.info("used_memory"))
    assert_near("the heap", size(full), used, TOLERANCE)
    assert_whole(full)

    values = int(redis.ask("dbsize")) * VALUE_SIZE
    assert_near("what clients sent", size(under(full, "readQueryFromClient")), values, TOLERANCE)

    # Another thread frees the keys.
    redis.ask("flushall", "async")
    wait_until(lambda: redis.info("lazyfree_pending_objects") == "0", "the keys are freed")
    empty = heap_of(smolder, scratch, redis.process.pid)
    freed = used - int(redis.info("used_memory"))
    assert_near("the fall", size(full) - size(empty), freed, TOLERANCE)
    assert size(under(empty, "readQueryFromClient")) < values / 100


def test_a_forked_child_saves_every_key_and_keeps_its_own_heap(redis, smolder, scratch):
    used, key_count = int(redis.info("used_memory")), redis.ask("dbsize")

    redis.ask("bgsave")
    wait_until(lambda: redis.info("rdb_bgsave_in_progress") == "0", "it has saved")
    report = run("redis-check-rdb", scratch / "dump.rdb", check=True).stdout
    assert f"[info] {key_count} keys read" in report

    # This child sleeps for a second after each key, while its parent frees them all.
    redis.ask("config", "set", "rdb-key-save-delay", 1000000)
    redis.ask("bgsave")
    (child,) = children_of(redis.process.pid)
    wait_until((scratch / f"temp-{child}.rdb").exists, "the child is saving")
    redis.ask("flushdb", "sync")

    samples = heap_of(smolder, scratch, redis.process.pid)
    assert_near("the child's heap", size(of_process(samples, child)), used, TOLERANCE)
    assert size(of_process(samples, redis.process.pid)) < used / 10
    assert_whole(samples)
