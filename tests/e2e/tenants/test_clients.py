"""However many clients ask, and whatever they then do, the server stays bounded and answers."""
import json
import os
import re
import signal
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.folded import Folded
from support.programs import cpu_seconds, run, wait_until
from support.tenants.clients import crowd, send_request
from support.tenants.varied import start_varied

MEBIBYTE = 1 << 20
# What docs/daemon/limits.md gives all answers together.
BUDGET = 256 * MEBIBYTE
OTHER_USER = 61001


def memory(daemon, key):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{key}:\s+(\d+) kB", status)[1]) * 1024


def ask_as_other_user(daemon, path):
    command = "curl", "-sSf", f"http://{daemon.address}{path}"
    return run(*command, user=OTHER_USER, group=OTHER_USER, check=True).stdout


@pytest.fixture
def start_with_hog(start_daemon, start, scratch):
    """Starts a daemon, and returns once it has some seconds of a tenant with distinct stacks."""

    def start_one(*arguments):
        daemon = start_daemon("--hz", 499, "--window", "1s", "--no-auth", *arguments)
        start_varied(start, scratch, seconds=3).wait()
        daemon.catch_up()
        return daemon

    return start_one


def test_64_clients_share_one_budget_and_hold_up_no_one_else(start_with_hog, start, chain):
    daemon = start_with_hog()
    neighbour = start(chain, 60)
    before = memory(daemon, "VmRSS")

    for paths, slow_paths in [
        (["/flamegraph"] * 64, []),
        (["/flamegraph?from=-1h"] * 64, []),
        ([], ["/profile?format=folded"] * 64),
    ]:
        with crowd(daemon.address, paths, slow_paths) as outcomes:
            wait_until(lambda: outcomes[200] >= 2, "some are answered")
            assert daemon.get("/healthz") == b"ok\n" and daemon.get("/metrics")
            assert json.loads(daemon.get("/status"))["healthy"]

            path = f"/profile?format=folded&pid={neighbour.pid}&seconds=0.3"
            Folded.parse(ask_as_other_user(daemon, path)).assert_chain("a", "b", "spin", least=0.9)
            wait_until(lambda: outcomes[200] >= 12, "more are answered")
        assert outcomes.keys() <= {200, 429}

    assert memory(daemon, "VmHWM") < before + BUDGET
    wait_until(lambda: memory(daemon, "VmRSS") < before + 16 * MEBIBYTE, "the memory goes back")


def test_a_full_queue_refuses_profiles_with_retry_after_and_nothing_else(daemon):
    with ExitStack() as clients:
        for _ in range(64):
            clients.enter_context(send_request(daemon.address, "/profile?seconds=3600"))
        wait_until(lambda: daemon.status()["waiting_requests"] == 64, "all are waiting")

        refusal = daemon.request("/profile?seconds=1")
        assert refusal.status == 429 and int(refusal.headers["Retry-After"]) > 0
        assert daemon.get("/healthz") and daemon.get("/metrics") and daemon.get("/profile")
        assert ask_as_other_user(daemon, "/profile?seconds=0.1&format=text")


def test_history_is_not_read_for_clients_that_have_gone_nor_after_sigterm(
    start_with_hog, start_daemon, scratch
):
    options = "--data-dir", scratch / "data"
    recorder = start_with_hog(*options)
    recorder.process.terminate()
    recorder.process.wait()

    # Gaps keep these from being rolled up, so one query takes far longer than this test.
    windows = sorted((scratch / "data").glob("v1/*.zst"), key=lambda path: path.stat().st_size)
    first = int(time.time()) - 3300
    for index in range(3000):
        begin, number = (first + index) * 10**9, 1000 + 2 * index
        name = f"{begin}-{begin + 10**9 // 2}.{number}-{number}.0s.pb.zst"
        os.link(windows[-1], windows[-1].with_name(name))
    daemon = start_daemon(*options)
    pid = daemon.process.pid

    def work_for(seconds):
        goal = cpu_seconds(pid) + seconds
        wait_until(lambda: cpu_seconds(pid) > goal, "it is at work")

    def is_idle():
        before = cpu_seconds(pid)
        time.sleep(0.3)
        return cpu_seconds(pid) - before < 0.02

    wait_until(is_idle, "it has checked its files")
    with crowd(daemon.address, ["/profile?from=-1h"] * 4) as outcomes:
        work_for(1)
    hung_up_at = cpu_seconds(pid)
    wait_until(is_idle, "the queries end")
    # Two were at work, each for at most a second more.
    assert not outcomes and cpu_seconds(pid) - hung_up_at < 2

    # One that only stops sending has not gone.
    with send_request(daemon.address, "/profile?from=-1h") as client:
        client.shutdown(socket.SHUT_WR)
        work_for(1)
        daemon.process.send_signal(signal.SIGTERM)
        assert client.recv(100).startswith(b"HTTP/1.1 503")
    assert daemon.process.wait(10) == 0
