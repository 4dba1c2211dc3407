"""The daemon when its processes stall or get too little time."""
import time

import pytest

from support.programs import run, starve, stopped, wait_until
from support.tenants.frozen import frozen


@pytest.mark.statistical
def test_overload_lowers_the_rate_says_so_and_passes(start_daemon, start, workload):
    daemon = start_daemon("--hz", 997, "--type", "cpu")

    # Each sample is 16 KB, so the ring holds a fraction of a second of them.
    flood = start(workload("recurse.c"), 60, 1000)
    daemon.get("/profile?seconds=0.5")
    starve(daemon.status()["pids"]["collector"], lambda: "overloaded" in daemon.log, "it says so")
    flood.kill()

    wait_until(lambda: daemon.status()["hz"] == 498, "the rate is lower")
    assert "limited to 498 Hz" in daemon.log and daemon.status()["overload_hz"] == 498
    metrics = daemon.get("/metrics")
    assert b"\nsmolder_overload_rate_hertz 498\n" in metrics
    assert b"\nsmolder_rate_reductions_total 1\n" in metrics

    run(workload("chain.c"), 1, check=True)
    assert daemon.pprof("seconds=0.2&hz=1000").period == 10**9 // 498
    assert daemon.folded("comm=chain").seconds == pytest.approx(1, rel=0.1)

    wait_until(lambda: daemon.status()["hz"] == 997, "the rate is back")
    assert "no longer overloaded" in daemon.log and daemon.status()["overload_hz"] == 0


@pytest.mark.statistical
def test_a_server_that_is_stopped_for_a_while_loses_nothing(daemon, chain):
    with stopped(daemon.process.pid):
        run(chain, 1, check=True)
        time.sleep(2)
    daemon.catch_up()

    profile = daemon.folded("comm=chain")
    profile.assert_chain("a", "b", "spin", least=0.97)
    assert profile.seconds == pytest.approx(1, rel=0.1)
    assert daemon.status()["rate_reductions"] == 0


def test_a_stop_saves_the_open_window_though_the_collector_is_stuck(start_daemon, chain, scratch):
    options = "--hz", 997, "--window", "60s", "--data-dir", scratch / "data"
    daemon = start_daemon(*options)
    run(chain, 0.3, check=True)
    daemon.catch_up()
    expected, collector = daemon.folded("comm=chain").stacks, daemon.status()["pids"]["collector"]

    with frozen(collector):
        daemon.process.terminate()
        assert daemon.process.wait() == 1 and "did not finish in time" in daemon.log
    assert expected and start_daemon(*options).folded("from=-5m&comm=chain").stacks == expected
