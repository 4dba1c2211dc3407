"""Follows a daemon's push, and gives the totals that the server should end up with."""
from collections import Counter

from support.programs import wait_until

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
OFFCPU = "offcpu:offcpu:nanoseconds:offcpu:nanoseconds"
FAULTS = "page_faults:page_faults:count:page_faults:count"
TYPE_IDS = {
    "cpu": CPU,
    "offcpu": OFFCPU,
    "wakeup": "wakeup:wakeup:nanoseconds:wakeup:nanoseconds",
    "wall": "wall:wall:nanoseconds:wall:nanoseconds",
    "page-faults": FAULTS,
}


def figures(daemon):
    return daemon.status()["push"]


def has_begun(daemon):
    """A window that is found on the server takes no request."""
    counts = figures(daemon)
    return counts["windows"] > 0 or any(counts["requests"].values())


def await_backlog(daemon):
    """A long backlog may take any time, as long as it keeps moving."""
    wait_until(lambda: has_begun(daemon), "the push has begun")
    while (before := figures(daemon))["backlog_windows"] > 0:
        wait_until(
            lambda: (now := figures(daemon))["backlog_windows"] == 0
            or (now["windows"], now["last_success"]) != (before["windows"], before["last_success"]),
            "more is pushed",
        )


def drain(daemon):
    """Returns once everything that has happened so far has been pushed."""
    closed = daemon.status()["history"]["windows"]
    wait_until(lambda: daemon.status()["history"]["windows"] > closed + 1, "its window closes")
    wait_until(lambda: figures(daemon)["backlog_windows"] == 0, "it is pushed")


def stored_by_service(daemon, query):
    totals = Counter()
    for sample in daemon.pprof(f"from=now-2h&{query}").samples:
        totals[sample.labels.get("service")] += sample.values[-1]
    return totals


def stored(daemon, query):
    return sum(stored_by_service(daemon, query).values())
