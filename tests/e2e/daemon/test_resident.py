"""Resident memory, against the kernel's own figure."""
import json
import os
import re
import shutil
import sys

import pytest

from support.programs import wait_until
from support.resident import MIB, Holder


@pytest.fixture
def resident(workload):
    return workload("resident.c", "-pthread")


def bytes_of(daemon, query):
    return sum(sample.values[-1] for sample in daemon.pprof(f"type=rss&{query}").samples)


def gauges(daemon):
    lines = r'^smolder_service_resident_bytes\{service="(.*)"\} (\d+)$'
    found = re.findall(lines, daemon.get("/metrics").decode(), re.M)
    return {name: int(value) for name, value in found}


def chart(daemon, query):
    return json.loads(daemon.get(f"/timeline?from=now-1m&{query}"))


def about(holder):
    """The kernel keeps part of the count on each CPU, and not every file adds those parts."""
    return pytest.approx(holder.resident_bytes(), abs=MIB * os.cpu_count() / 4)


def test_a_process_that_never_runs_has_the_kernels_figure(start_daemon, start, resident):
    options = {"user": 4321, "env": {"RANK": "7"}}
    holder = Holder(start, resident, mebibytes=64, **options)
    leaderless = Holder(start, resident, "thread", mebibytes=32)
    daemon = start_daemon("--type", "cpu", "--env-label", "RANK=rank")
    daemon.catch_up()

    profile = daemon.pprof(f"type=rss&seconds=0.1&pid={holder.pid}")
    (sample,) = profile.samples
    assert profile.types[-1] == ("rss", "bytes")
    assert 64 * MIB < sample.values[-1] == about(holder)
    assert [frame.name for frame in sample.frames] == ["[resident memory]"]
    wanted = dict(service="resident", comm="resident", exe=str(resident), uid=4321, rank="7")
    assert wanted.items() <= sample.labels.items()

    assert 32 * MIB < bytes_of(daemon, f"seconds=0.1&pid={leaderless.pid}") == about(leaderless)


def test_a_range_has_its_last_reading_and_the_chart_has_each(start_daemon, start, resident):
    holder = Holder(start, resident, mebibytes=96)
    daemon = start_daemon("--window", "1s", "--pid", holder.pid)
    before = about(holder)

    def readings():
        series = chart(daemon, "type=rss")["series"]
        return [value for line in series for value in line["values"] if value is not None]

    wait_until(lambda: len(readings()) >= 3, "two windows have closed")
    holder.hold(32)
    daemon.catch_up()

    assert bytes_of(daemon, "from=now-1m") == about(holder)
    assert bytes_of(daemon, "") == about(holder)
    values = readings()
    assert values[0] == max(values) == before and values[-1] == about(holder)

    drawn = chart(daemon, "type=rss")
    assert (drawn["unit"], drawn["level"]) == ("bytes", True)
    assert drawn["services"] == [{"name": "resident", "value": values[-1]}]
    assert drawn["processes"] == [{"name": "resident", "pid": holder.pid, "value": values[-1]}]

    for types, reason in ("cpu,rss", b"different units"), ("alloc,rss", b"rss is a level"):
        reply = daemon.request(f"/timeline?from=now-1m&type={types}")
        assert reply.status == 400 and reason in reply.body


def test_the_gauge_follows_a_service_through_exec_and_exit(start_daemon, start, resident, scratch):
    shutil.copy(resident, scratch / "second")
    (scratch / "first.py").write_text(
        "import os, sys\n"
        "input(), print('held', flush=True), input(), print('held', flush=True)\n"
        "os.execv(sys.argv[1], sys.argv[1:])\n"
    )
    daemon = start_daemon("--type", "cpu")
    pair = [Holder(start, resident, mebibytes=size) for size in (16, 48)]
    changing = Holder(start, sys.executable, scratch / "first.py", scratch / "second", mebibytes=1)

    daemon.catch_up()
    first = gauges(daemon)
    assert first["first.py"] == about(changing)
    assert first["resident"] - pair[0].resident_bytes() == about(pair[1])

    changing.hold(1)
    changing.hold(24)
    for holder in pair:
        holder.process.kill()
        holder.process.wait()
    daemon.catch_up()
    second = gauges(daemon)
    assert second["second"] == about(changing)
    assert "first.py" not in second and "resident" not in second
