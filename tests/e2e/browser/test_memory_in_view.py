"""Bytes and levels in the browser view and on a saved page."""
import re

import pytest

from support.programs import wait_until
from support.resident import MIB, Holder

ADVICE = "LD_PRELOAD set to the path of libsmolder-heap.so"


def wait_for(page, state):
    wait_until(lambda: page.find("body").get_attribute("data-state") == state, f"it is {state}")


def mebibytes(text):
    return float(re.search(r"([\d.]+) MiB$", text).group(1))


@pytest.fixture
def holder(start, workload):
    return Holder(start, workload("resident.c", "-pthread"), mebibytes=80)


def test_a_service_without_the_shim_shows_resident_memory_and_advice(page, start_daemon, holder):
    daemon = start_daemon("--window", "1s")
    held = pytest.approx(holder.resident_bytes() / MIB, rel=0.05)
    recorded = daemon.pprof("seconds=1.1")
    span = f"{recorded.time // 10**6}-{(recorded.time + recorded.duration) // 10**6}"

    def charted():
        page.point(0.5, 2, "#timeline").perform()
        return page.text("#tooltip-detail")

    page.open(f"http://{daemon.address}/#type=rss&of=service%3Dresident&span={span}")
    wait_for(page, "ready")
    assert {"alloc", "heap", "last_heap", "rss"} <= set(page.texts("#type option"))
    assert page.text("#measure") == "Resident memory" and ADVICE in page.text("#banner")
    assert mebibytes(page.text("#sources")) == held
    assert mebibytes(page.text("#target option:checked")) == held
    assert mebibytes(charted()) == held

    page.choose("#type", "heap")
    wait_for(page, "empty")
    assert page.text("#measure") == "Resident memory (no live heap was recorded)"
    assert ADVICE in page.text("#status") and "smolder record -t heap" in page.text("#status")
    assert mebibytes(charted()) == held

    page.choose("#type", "alloc")
    wait_until(lambda: page.text("#measure") == "Memory allocated per second", "alloc is shown")
    wait_for(page, "empty")
    assert ADVICE in page.text("#status")


def test_a_page_does_not_scale_a_level_by_time(page, start_daemon, holder):
    daemon = start_daemon("--pid", holder.pid, "--window", "1s")
    base = daemon.pprof("type=rss&seconds=2")
    begin, end = base.time / 1e9 - 1, (base.time + base.duration) / 1e9 - 1
    holder.hold(120)

    query = f"type=rss&seconds=0.2&base_from={begin:.3f}&base_to={end:.3f}"
    page.open(f"http://{daemon.address}/flamegraph?{query}")
    before, after = map(mebibytes, page.text("#sources").split(" → "))
    assert after - before == pytest.approx(40, abs=2)
    assert "The base is not scaled." in page.text("#banner")
    assert "rss as it was at" in page.text("#banner") and "CPU" not in page.text("body")
    assert not page.find("#by-rate").is_enabled()
