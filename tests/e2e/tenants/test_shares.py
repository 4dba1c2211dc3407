"""A tenant whose samples never repeat loses detail but no time. Its neighbours lose nothing."""
import pytest

from support.pprof import Profile
from support.programs import run, spans, wait_until
from support.tenants.varied import start_varied

CUT = r"\[truncated: over its share\]|\[lost: profile full\]"
NAPPING_THREADS = 100
NEIGHBOUR_SECONDS = 3


def is_named(daemon, tenant):
    return tenant in {overrun["tenant"] for overrun in daemon.status()["over_share"]}


def assert_neighbour_is_whole(daemon, query):
    neighbour = daemon.folded(f"comm=chain&{query}")

    assert not neighbour.matching(CUT).stacks
    neighbour.with_stacks.assert_whole()
    assert neighbour.seconds == pytest.approx(NEIGHBOUR_SECONDS, rel=0.2)


@pytest.mark.statistical
def test_a_neighbour_of_deep_random_stacks_loses_nothing(start_daemon, start, scratch, chain):
    options = "--hz", "199", "--window", "5s", "--data-dir", scratch / "data"
    daemon = start_daemon(*options)
    hog = start_varied(start, scratch)
    wait_until(lambda: is_named(daemon, "stacks"), "the tenant is named")

    assert start(chain, NEIGHBOUR_SECONDS).wait() == 0
    reply = daemon.request("/profile?type=offcpu&comm=stacks&seconds=2")
    hog.kill()

    ((begin, end),) = spans(reply.headers["X-Smolder-Range"])
    assert Profile(reply.body).seconds >= 0.9 * NAPPING_THREADS * (end - begin)
    assert_neighbour_is_whole(daemon, "")
    assert not is_named(daemon, "chain")
    assert "stacks went over its share of" in daemon.log

    daemon.process.terminate()
    assert daemon.process.wait() == 0
    daemon = start_daemon(*options)
    assert_neighbour_is_whole(daemon, "from=-1h")

    stored = daemon.get("/profile?from=-1h&type=offcpu&comm=stacks&format=text").decode()
    assert "(over its share)" in stored


def test_record_names_the_tenant_and_marks_its_cut_stacks(smolder, workload, scratch):
    program = workload("varied.c", name="stacks")
    options = "-t", "offcpu", "-o", scratch / "out.pb.gz"
    result = run(smolder, "record", *options, "--", program, "stacks", 6)

    assert result.returncode == 0, result.stderr
    assert "stacks went over its share of" in result.stderr
    assert "(over its share)" in result.stderr
