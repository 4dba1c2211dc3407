"""Keeps every thread of ours busy at once. ThreadSanitizer reports on standard error."""
import http.client
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import pytest

from support.churn import Churn
from support.programs import run, wait_until
from support.tenants.frozen import frozen
from support.workloads import ROOT, SOURCES

REQUESTS = [
    "/metrics",
    "/status",
    "/healthz",
    "/profile?seconds=0.2&hz=199",
    "/profile?type=offcpu&format=text",
    "/profile?from=-1m&format=folded",
    "/profile?type=wall&from=-5s&base_from=-10s&base_to=-5s",
    "/flamegraph?type=cpu,offcpu,gpu",
    "/timeline?from=2026-01-01T02:00:00Z&to=2026-01-01T04:00:00Z",
    "/timeline?from=-1m",
]


@contextmanager
def repeating(*actions):
    done = Event()

    def repeat(action):
        while not done.wait(0.25):
            action()

    with ThreadPoolExecutor(len(actions)) as pool:
        futures = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            done.set()
        for future in futures:
            future.result()


def configure(path):
    settings = {"hz": random.choice([49, 99]), "max-disk": random.choice(["1M", "2M"])}
    path.write_text(json.dumps({**settings, "label": {"round": os.urandom(2).hex()}}))


def assert_clean(log):
    assert "ThreadSanitizer" not in log, log


@pytest.fixture
def busy_host(start, prefix, scratch, make_cgroup):
    """Work for each of the collector's jobs: files, labels, blocked threads, Python and a shim."""
    start(sys.executable, SOURCES / "python/blocked.py", stdout=subprocess.DEVNULL)
    churn = Churn(scratch, make_cgroup("threads")[1])
    variables = {**os.environ, "LD_PRELOAD": str(prefix / "lib/libsmolder-gpu.so")}

    def launch():
        run(prefix / "gpu/cases-13", "start", "first_caller", env=variables, check=True)
        time.sleep(1)

    yield lambda: repeating(churn.step, launch)
    churn.close()


def test_the_programs_are_built_with_the_sanitizer(prefix):
    for name in "bin/smolderd", "bin/smolder", "libexec/smolder-collector":
        assert "__tsan_write8" in run("nm", "-D", prefix / name).stdout


def test_the_daemon(busy_host, start_daemon, receiver, prefix, scratch):
    # Old windows give the history something to check, roll up and remove.
    shutil.copytree(ROOT / "tests/fixtures/history", scratch / "data")
    run("chown", "-R", "nobody", scratch / "data", check=True)
    receiver.script = [200, 503, 200, 400, 200, 429]
    config = scratch / "config.json"

    configure(config)
    daemon = start_daemon(
        *("--config", config, "--user", "nobody", "--window", "1s", "--retention", "36500d"),
        *("--data-dir", scratch / "data", "--push-url", receiver.url, "--env-label", "HOME=home"),
        *("--debuginfod-url", f"{receiver.url}/", "--debuginfod-cache", scratch / "cache"),
        env={**os.environ, "LD_LIBRARY_PATH": str(prefix / "gpu")},
    )
    paths, is_stopping, answered = itertools.cycle(REQUESTS), Event(), set()

    def ask():
        with suppress(ConnectionError, http.client.HTTPException):
            path = next(paths)
            reply = daemon.request(path)
            assert reply.status in (200, 503) or b"cannot be distinguished" in reply.body
            answered.update([path] if reply.status == 200 else [])
            return
        assert is_stopping.is_set()

    def reload():
        configure(config)
        assert "reloaded" in daemon.reload()

    with repeating(ask, ask, ask):
        with busy_host(), repeating(reload):
            wait_until(lambda: daemon.status()["history"]["windows"] >= 10, "windows have closed")
            wait_until(lambda: answered == set(REQUESTS), "each request has been answered")
            status = daemon.status()
        wait_until(lambda: daemon.request("/profile?seconds=0.1").status == 200, "it is not behind")
        is_stopping.set()
        daemon.process.terminate()
        exit_status = daemon.process.wait()

    assert_clean(daemon.log)
    assert exit_status == 0 and receiver.pushes, daemon.log
    assert status["history"]["rollups"] and status["blocked_threads"] and status["gpu_processes"]


def test_a_daemon_that_gives_up_on_its_collector(start_daemon, scratch):
    daemon = start_daemon("--data-dir", scratch / "data")
    daemon.catch_up()
    with frozen(daemon.status()["pids"]["collector"]):
        daemon.process.terminate()
        wait_until(lambda: daemon.process.poll(), "it has given up")
    assert_clean(daemon.log)
    assert daemon.process.returncode == 1 and "did not finish in time" in daemon.log


def test_the_commands(busy_host, smolder, scratch):
    commands = [
        ["record", "-t", "cpu,wall,wakeup,gpu", "-o", scratch / "out.html"],
        ["top", "-i", "500ms"],
        ["stat", "--per-pid"],
        ["trace", "record", "-o", scratch / "out.trace"],
    ]
    with busy_host(), ThreadPoolExecutor(2) as pool:
        for result in pool.map(lambda words: run(smolder, *words, "-a", "-d", "2s"), commands):
            assert_clean(result.stderr)
            assert result.returncode == 0, result.stderr
