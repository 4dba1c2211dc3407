"""A collector that is stopped or stuck hangs neither /healthz nor SIGTERM."""
import os
import signal
import socket
import time
from contextlib import ExitStack

import pytest

from support.programs import children_of, is_running, run, stopped, wait_until
from support.tenants.frozen import frozen

# The promise is 5 s. This tells an exit from a hang, even on a busy machine.
EXIT_PATIENCE = 10


def family_of(front_end):
    collectors = children_of(front_end.pid)
    return collectors + [pid for collector in collectors for pid in children_of(collector)]


def assert_all_end(pids):
    assert len(pids) >= 2
    wait_until(lambda: not any(map(is_running, pids)), "every process has ended")


def abandon_requests(daemon, count):
    with ExitStack() as clients:
        for _ in range(count):
            client = clients.enter_context(socket.create_connection(daemon.address.split(":")))
            client.sendall(b"GET /profile?seconds=1&hz=499 HTTP/1.0\r\n\r\n")
        assert daemon.status()["version"]


def test_health_fails_and_sigterm_ends_all_though_commands_pile_up(start_daemon, chain, scratch):
    options = "--hz", 99, "--data-dir", scratch / "data"
    daemon = start_daemon(*options)
    daemon.catch_up()
    family = family_of(daemon.process)
    os.kill(family[0], signal.SIGSTOP)

    def is_unhealthy():
        abandon_requests(daemon, 20)
        return daemon.request("/healthz").status == 503

    wait_until(is_unhealthy, "it is unhealthy")
    assert daemon.request("/healthz").body.startswith(b"profiles are late: ")
    assert not daemon.status()["healthy"] and daemon.get("/metrics")
    wait_until(lambda: daemon.request("/profile?seconds=1").status == 503, "it refuses to wait")

    # Nothing that was sampled meanwhile is lost.
    run(chain, 0.5, check=True)
    daemon.process.terminate()
    assert daemon.process.wait(EXIT_PATIENCE) == 0, daemon.log
    assert_all_end(family)
    assert start_daemon(*options).folded("from=-5m&comm=chain").seconds > 0.3


def test_sigterm_kills_a_collector_that_cannot_be_resumed_and_its_stopped_inspectors(daemon):
    daemon.catch_up()
    collector, *inspectors = family_of(daemon.process)
    for inspector in inspectors:
        os.kill(inspector, signal.SIGSTOP)

    with frozen(collector):
        daemon.process.terminate()
        assert daemon.process.wait(EXIT_PATIENCE) == 1 and "did not finish in time" in daemon.log
        assert_all_end([collector, *inspectors])


def test_a_thread_that_cannot_be_waited_for_does_not_hold_up_the_exit(daemon):
    daemon.catch_up()
    family = family_of(daemon.process)

    with frozen(max(map(int, os.listdir(f"/proc/{family[0]}/task")))):
        daemon.process.terminate()
        daemon.process.wait(EXIT_PATIENCE)
        assert_all_end(family)


@pytest.mark.parametrize("can_resume", [True, False], ids=["stopped", "frozen"])
def test_one_sigterm_ends_a_recording(start_recorder, start, chain, can_resume):
    target = start(chain, 60)
    # Under sudo, the recorder gives up the right to signal its collector.
    sudo = {**os.environ, "SUDO_UID": "4242", "SUDO_GID": "4242"}
    recorder = start_recorder("-p", target.pid, env=sudo)
    run("sleep", 0.3)
    family = family_of(recorder.process)

    with ExitStack() as holds:
        if can_resume:
            os.kill(family[0], signal.SIGSTOP)
        else:
            holds.enter_context(frozen(family[0]))
        recorder.process.terminate()
        recorder.process.wait(EXIT_PATIENCE)
        assert_all_end(family)

    recording = recorder.finish(0 if can_resume else 1)
    assert recording.folded.stacks if can_resume else "has ended early" in recording.stderr


def test_sigterm_waits_for_a_last_profile_that_is_only_slow(start_daemon, scratch):
    options = "--hz", 997, "--data-dir", scratch / "data"
    daemon = start_daemon(*options)
    run("/usr/bin/python3", "-c", "sum(range(10**6))", check=True)
    daemon.catch_up()

    # A profile waits for the names of a new file in /usr.
    with stopped(daemon.status()["pids"]["namer"]):
        run("sh", "-c", "head -c 100M /dev/zero | sha256sum", check=True)
        daemon.process.terminate()
        time.sleep(6)
    assert daemon.process.wait() == 0, daemon.log
    assert start_daemon(*options).folded("from=-5m&comm=sha256sum").stacks
