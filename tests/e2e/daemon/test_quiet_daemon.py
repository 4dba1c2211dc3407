"""With little to tell, the collector holds on to its slice. No answer may show that."""
import os
import time

import pytest

from support.programs import spans


@pytest.fixture
def quiet_daemon(start_daemon, start, chain):
    """It has met its one target, and has been asked nothing for some seconds."""
    daemon = start_daemon("--window", "60s", "--pid", start(chain, 60).pid)
    time.sleep(6)
    return daemon


def test_the_last_minute_reaches_the_present(quiet_daemon):
    asked = time.time()
    reply = quiet_daemon.request("/profile?format=folded")

    ((begin, end),) = spans(reply.headers["X-Smolder-Range"])
    assert begin < asked - 5 and end > asked - 1.5


@pytest.mark.statistical
def test_a_services_count_matches_its_samples(start_daemon, start, chain):
    target = start(chain, 12)
    daemon = start_daemon("--window", "60s", "--hz", 199, "--pid", f"{target.pid},{os.getpid()}")
    target.wait()
    daemon.catch_up()

    lines = daemon.get("/metrics").decode().splitlines()
    counted = sum(
        float(line.split()[-1]) for line in lines if line.startswith("smolder_service_cpu_seconds")
    )
    assert counted == pytest.approx(daemon.folded().seconds, rel=0.15) and counted > 8
