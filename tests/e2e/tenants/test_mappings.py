"""A tenant with too many mappings loses stacks but no time. Its neighbours lose nothing."""
import resource

import pytest

from support.programs import wait_until
from support.tenants.mappings import start_mapper


def cpu_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.statistical
def test_short_lived_neighbours_of_a_tenant_with_many_mappings(start_daemon, start, scratch, chain):
    daemon = start_daemon("--hz", "199")
    hog = start_mapper(start, scratch, seconds=12)
    named = "mapper went over its share of the memory for mappings"
    wait_until(lambda: named in daemon.log, "the tenant is named")

    for _ in range(40):
        assert start(chain, 0.05).wait() == 0
    before = cpu_seconds_of_children()
    assert hog.wait() == 0
    charged = cpu_seconds_of_children() - before
    daemon.get("/profile?seconds=1")

    neighbours, tenant = daemon.folded("comm=chain"), daemon.folded("comm=mapper")
    others = neighbours.without("main;a;b;spin"), daemon.status()["lost"]
    assert neighbours.matching("main;a;b;spin").seconds == pytest.approx(2, rel=0.2), others
    assert not neighbours.matching("unknown mapping|over its share").stacks
    assert tenant.seconds == pytest.approx(charged, rel=0.2)
    assert tenant.matching("unknown mapping").stacks and tenant.matching(";main").stacks
    assert not tenant.matching(r"\[anonymous").stacks
    assert {overrun["tenant"] for overrun in daemon.status()["over_share"]} == {"mapper"}
