"""What the daemon answers about memory that its history holds."""
import pytest

from support.memory_windows import SECOND, store_leak
from support.pprof import Profile
from support.programs import run, wait_until

GO_COLUMNS = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
]


@pytest.fixture
def windows(scratch):
    stored = store_leak(scratch / "data", 13)
    run("chown", "-R", "nobody", scratch / "data", check=True)
    return stored


@pytest.fixture
def daemon(start_daemon, start, windows, scratch):
    flags = "--data-dir", scratch / "data", "--user", "nobody", "--type", "cpu,alloc,heap"
    return start_daemon(*flags, "--pid", start("sleep", 3600).pid)


def span(first, last, prefix=""):
    return f"{prefix}from={first.begin // SECOND}&{prefix}to={last.end // SECOND}"


def values(profile):
    return {sample.frames[0].name: sample.values for sample in profile.samples}


def test_a_range_takes_the_last_heap_and_all_allocations_even_from_rollups(daemon, windows):
    wait_until(lambda: daemon.status()["history"]["rollups"] >= 2, "two minutes are rolled up")

    for count in 2, 6, 12, 13:
        query = span(windows[0], windows[count - 1])
        heap = {"leak": [10 * count, 10_000 * count], "cache": [1, 500_000]}
        assert values(daemon.pprof(f"type=heap&{query}")) == heap | {"crashed": [3, 777]}
        assert values(daemon.pprof(f"type=alloc&{query}"))["leak"] == heap["leak"]

        both = Profile(daemon.get(f"/debug/pprof/heap?{query}"))
        assert both.types == GO_COLUMNS
        assert values(both) == {
            "leak": 2 * heap["leak"],
            "cache": [0, 0, 1, 500_000],
            "churn": [5000 * count, 80_000 * count, 0, 0],
        }


def test_a_difference_shows_what_grew_and_scales_only_sums(daemon, windows):
    query = f"{span(windows[0], windows[5], 'base_')}&{span(windows[12], windows[12])}"

    heap = daemon.request(f"/profile?type=heap&comm=app&format=folded&{query}")
    assert heap.headers["X-Smolder-Base-Scale"] == "none"
    assert heap.body == b"app;main;cache 500000 500000\napp;main;leak 60000 130000\n"

    alloc = daemon.request(f"/profile?type=alloc&format=folded&{query}")
    assert alloc.headers["X-Smolder-Base-Scale"] == "rate; factor=0.166667"
    assert b"app;main;leak 10000 10000\n" in alloc.body

    for types, words in ("heap,alloc", b"heap is an amount at one"), ("cpu,alloc", b"and bytes"):
        refused = daemon.request(f"/profile?type={types}&fuse=1")
        assert refused.status == 400 and words in refused.body


def test_gos_routes_answer_at_once_and_say_how_to_get_a_heap(daemon, start_daemon):
    for route, default in ("heap", "inuse_space"), ("allocs", "alloc_space"):
        for query in "gc=1&debug=0", "seconds=0.1":
            reply = daemon.request(f"/debug/pprof/{route}?{query}")
            assert reply.headers["Content-Type"] == "application/octet-stream"

            profile = Profile(reply.body)
            assert (profile.types, profile.period_type) == (GO_COLUMNS, ("space", "bytes"))
            assert profile.default_type == default and not profile.samples
            assert profile.duration == pytest.approx(SECOND / 10 if "seconds" in query else 0, 0.01)
            assert any("LD_PRELOAD" in line for line in profile.comments)

    without = start_daemon("--type", "cpu").request("/debug/pprof/allocs")
    assert without.status == 404 and b"does not record alloc" in without.body
