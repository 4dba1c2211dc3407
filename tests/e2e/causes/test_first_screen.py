"""What the table of waits and /metrics say about running programs."""
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.causes import cpu_quota
from support.java import DEBIAN_HOME, WORKLOADS
from support.programs import run
from support.wait_tables import IDLE, WaitTable

pytestmark = pytest.mark.statistical

SLEEPER = """
import concurrent.futures, sys, time
pool = concurrent.futures.ThreadPoolExecutor(1)
pool.submit(int).result()
began = time.monotonic()
for _ in range(20):
    time.sleep(0.1)
print(time.monotonic() - began)
"""


def record_table(smolder, kind, duration, *processes):
    pids = [f"--pid={process.pid}" for process in processes]
    printed = run(smolder, "record", *pids, "-d", duration, "-t", kind, check=True).stdout
    print(printed.split("\n\n")[0])
    return WaitTable(printed)


@pytest.mark.parametrize("kind", ["offcpu", "wall"])
def test_the_contended_java_method_heads_both_tables(smolder, start, kind):
    java = start(DEBIAN_HOME / "bin/java", WORKLOADS / "Contended.java", stdout=subprocess.PIPE)
    assert java.stdout.readline() == b"ready\n"
    table = record_table(smolder, kind, "2s", java)

    assert table.texts[0] == "lock", table
    assert re.fullmatch(r"Contended\.refreshCache.*\(pool-1-thread-\*\)", table.texts[1].strip())
    assert next(iter(table.functions)) == "Contended.refreshCache"
    assert re.search(f"{IDLE}: pool-1-thread-", table.texts[-1]), table

    # The main thread waits too, and is not idle: it has a job that the pool cannot take.
    assert any("Semaphore.acquire < Contended.main" in row for row in table.rows_under("lock"))
    assert not re.search("GC Thread|VM |Compiler", " ".join(table.rows_under("lock"))), table


def test_metrics_have_each_services_waiting_by_cause(start_daemon, scratch):
    daemon = start_daemon("--window", "1s")
    (scratch / "sleeper.py").write_text(SLEEPER)
    slept = float(run(sys.executable, scratch / "sleeper.py", check=True).stdout)
    daemon.catch_up()

    metrics = daemon.get("/metrics").decode()
    pattern = r'_service_wait_seconds_total\{service="sleeper.py",cause="(.*)",idle="(\w+)"\} (.*)'
    waits = {(cause, idle): float(value) for cause, idle, value in re.findall(pattern, metrics)}
    for_cpu = sum(waits.get((cause, "false"), 0) for cause in ("preempted", "throttled"))

    assert 0.95 * slept - for_cpu <= waits["timer", "false"] <= 1.05 * slept, waits
    assert waits["lock", "true"] >= 0.9 * slept and waits.get(("lock", "false"), 0) < slept / 4
    assert "by=" not in metrics


def test_a_quota_heads_the_table(smolder, start, chain):
    with cpu_quota(5) as cgroup:
        spinner = start(chain, 600)
        try:
            (cgroup / "cgroup.procs").write_text(str(spinner.pid))
            table = record_table(smolder, "wall", "1s", spinner)
        finally:
            spinner.kill()

    assert table.texts[0] == "throttled" and table.lines[0].share > 50, table
    assert not re.search("irqentry|task_work|schedule", table.printed), table


def test_the_table_names_the_neighbour(smolder, start, chain, scratch):
    pinned = "taskset", "-c", min(os.sched_getaffinity(0))
    victim = start(*pinned, chain, 600)
    neighbour = start(*pinned, shutil.copy(chain, scratch / "backup"), 600)
    table = record_table(smolder, "offcpu", "1s", victim, neighbour)

    assert table.texts[0].startswith("preempted by "), table
    assert re.fullmatch(r"spin < .*  \(chain\)", table.rows_under("preempted by backup")[0]), table
