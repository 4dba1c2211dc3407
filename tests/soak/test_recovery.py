"""Faults that take long to show or to pass. tests/e2e has the quick ones."""
import os
import re
import resource
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import pytest

from support.churn import Binaries
from support.programs import is_running, run, starve, stopped, wait_until
from support.workloads import SOURCES

ROLES = ["server", "collector", "unwinder", "namer", "dwarf_reader"]
BRIEF = 0.1


@pytest.fixture
def binaries(scratch):
    return Binaries(scratch)


@pytest.fixture
def warm_daemon(start_daemon, binaries):
    """Each of ROLES runs."""
    daemon = start_daemon("--hz", 997)
    binaries.write(binaries.directory / "before")
    run(binaries.directory / "before", 0.2, check=True)
    wait_until(lambda: all(map(daemon.status()["pids"].get, ROLES)), "they all run")
    return daemon


@contextmanager
def new_programs(binaries):
    """Gives every inspector work, and gives a list with the time of each run."""
    done, runs = Event(), []

    def keep_running():
        while not done.wait(BRIEF):
            binaries.run_and_delete(BRIEF)
            runs.append(BRIEF)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(keep_running)
        try:
            yield runs
        finally:
            done.set()
        running.result()


def assert_time_is_kept(daemon, runs):
    wait_until(lambda: daemon.status()["healthy"], "it has caught up")
    daemon.catch_up()
    profile = daemon.folded("from=-10m").matching("^new-")
    print(f"figure: {profile.seconds:.2f} s of {sum(runs):.2f} s")
    assert profile.seconds == pytest.approx(sum(runs), rel=0.1)
    return profile


def assert_recovers(daemon, binaries):
    wait_until(lambda: daemon.status()["hz"] == 997, "the rate is back")
    leaf = binaries.write(binaries.directory / "after")
    run(binaries.directory / "after", 1, check=True)
    daemon.catch_up()

    daemon.folded("comm=after").assert_chain("a", "b", leaf, least=0.97)
    frames = [frame for frames in daemon.pprof("comm=after").frames_at for frame in frames]
    assert any(frame.name == leaf and frame.line for frame in frames)
    assert daemon.get("/healthz")


def count_faults(daemon):
    status = daemon.status()
    kinds = (status[kind].items() for kind in ("lost", "truncated", "incidents"))
    counts = {why: count for kind in kinds for why, count in kind if count}
    print(f"figure: {counts}; {status['rate_reductions']} reductions")
    return counts


@pytest.mark.parametrize("role", ROLES)
def test_a_process_that_is_short_of_cpu_time(warm_daemon, binaries, role):
    end = time.monotonic() + 10
    with new_programs(binaries) as runs:
        starve(warm_daemon.status()["pids"][role], lambda: time.monotonic() > end, "it has passed")

    assert_time_is_kept(warm_daemon, runs)
    assert "inspector restarted" not in count_faults(warm_daemon)
    assert_recovers(warm_daemon, binaries)


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    "limit", [resource.RLIMIT_NOFILE, resource.RLIMIT_AS], ids=["files", "memory"]
)
def test_a_process_that_can_get_no_more(warm_daemon, binaries, role, limit):
    pids = warm_daemon.status()["pids"]

    def set_limit(soft):
        # As its own user, since root needs CAP_SYS_RESOURCE for another's.
        owner = Path(f"/proc/{pids[role]}/status").read_text()
        user, group = (int(re.search(rf"{key}:\s+(\d+)", owner)[1]) for key in ("Uid", "Gid"))
        name = "nofile" if limit == resource.RLIMIT_NOFILE else "as"
        command = "prlimit", "--pid", pids[role], f"--{name}={soft}:"
        return run(*command, user=user, group=group).returncode == 0

    with new_programs(binaries) as runs:
        assert set_limit(3)
        time.sleep(4)
        with suppress(FileNotFoundError):
            set_limit(1024 if limit == resource.RLIMIT_NOFILE else 1 << 30)

    # Without either of these there is no daemon, so it has to fail for its supervisor to see.
    if role in ("server", "collector") and not is_running(pids[role]):
        assert warm_daemon.process.wait() != 0
        wait_until(lambda: not any(map(is_running, pids.values())), "every process has ended")
    else:
        assert_time_is_kept(warm_daemon, runs)
        count_faults(warm_daemon)
        assert_recovers(warm_daemon, binaries)


@pytest.mark.parametrize(
    "role, fault",
    [("namer", "file not read for names"), ("dwarf_reader", "file named without its DWARF")],
)
def test_an_inspector_that_is_stopped_for_good_is_replaced(warm_daemon, binaries, role, fault):
    victim = warm_daemon.status()["pids"][role]
    with new_programs(binaries) as runs:
        os.kill(victim, signal.SIGSTOP)
        time.sleep(15)
        wait_until(lambda: not is_running(victim), "it is replaced")

    assert_time_is_kept(warm_daemon, runs)
    assert count_faults(warm_daemon).keys() >= {fault, "inspector restarted"}
    assert_recovers(warm_daemon, binaries)


@pytest.mark.parametrize("fault", ["stopped", "starved"])
def test_a_decoder_in_trouble_costs_only_names(start_daemon, start, fault):
    def run_python(seconds):
        target = start("/usr/bin/python3", SOURCES / "python/spin.py", seconds)
        target.wait()
        return target.pid

    def assert_named(pid):
        daemon.catch_up()
        profile = daemon.folded(f"pid={pid}")
        assert profile.share(profile.under("<module>", "outer", "inner")) > 0.9

    daemon = start_daemon("--hz", 997)
    assert_named(run_python(1))
    victim = daemon.status()["pids"]["decoder"]

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_python, 3)
        if fault == "starved":
            starve(victim, running.done, "it has run")
        else:
            os.kill(victim, signal.SIGSTOP)
            wait_until(lambda: not is_running(victim), "it is replaced")

    daemon.catch_up()
    profile = daemon.folded(f"pid={running.result()}")
    assert profile.seconds == pytest.approx(3, rel=0.1)
    profile.assert_whole()
    assert ("inspector restarted" in count_faults(daemon)) == (fault == "stopped")
    assert_named(run_python(1))


def test_a_server_that_is_stopped_for_minutes_counts_what_it_missed(warm_daemon, binaries):
    with stopped(warm_daemon.process.pid), new_programs(binaries) as runs:
        time.sleep(135)

    assert assert_time_is_kept(warm_daemon, runs).matching(r"\[lost: front end behind\]").stacks
    assert count_faults(warm_daemon)["front end behind"]
    assert_recovers(warm_daemon, binaries)


def test_a_stopped_collector_fails_the_health_check_and_the_watchdog(start_daemon, binaries):
    name = f"smolder-test-{os.urandom(4).hex()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(f"\0{name}")
        variables = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "1000000"}
        daemon = start_daemon("--hz", 997, env=variables)

        with stopped(daemon.status()["pids"]["collector"]), new_programs(binaries) as runs:
            wait_until(lambda: daemon.request("/healthz").status == 503, "it is unhealthy")
            supervisor.settimeout(2)
            with pytest.raises(TimeoutError):
                for _ in range(1000):
                    supervisor.recv(99)

        supervisor.settimeout(60)
        assert supervisor.recv(99) == b"WATCHDOG=1"

    assert_time_is_kept(daemon, runs)
    assert count_faults(daemon)["ring full"]
    assert_recovers(daemon, binaries)


def test_a_disk_that_fills_and_is_freed_misses_no_window(start_daemon, binaries, scratch):
    data = scratch / "data"
    data.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", data], check=True)
    try:
        options = "--hz", 997, "--window", "1s", "--data-dir", data
        daemon = start_daemon(*options)
        with new_programs(binaries) as runs:
            wait_until(lambda: daemon.status()["history"]["files"] > 1, "it writes")
            assert "No space" in run("cp", "/dev/zero", data / "filler").stderr
            wait_until(lambda: daemon.status()["history"]["write_failures"] > 4, "writes fail")
            (data / "filler").unlink()

        daemon.catch_up()
        goal = daemon.status()["history"]["windows"] + 2
        wait_until(lambda: daemon.status()["history"]["windows"] >= goal, "windows have closed")
        wait_until(lambda: not daemon.status()["history"]["memory_bytes"], "all is written")
        assert "is being written" in daemon.log
        assert daemon.status()["history"]["dropped_windows"] == 0

        daemon.process.kill()
        daemon.process.wait()
        assert_time_is_kept(start_daemon(*options), runs)
    finally:
        run("umount", "--lazy", data)
