"""Comparing two ranges of a daemon's history, and asking again for what the view has shown."""
import json
import shutil

import pytest

from support.pprof import Profile
from support.programs import spans, wait_until
from support.workloads import ROOT

# The store has rollups from 0 to 120 and to 180 s after this, and then a window of 30 s.
STORED = 1767236280


@pytest.fixture
def keeper(start_daemon, scratch):
    parts = shutil.ignore_patterns("*[12].0s.pb.zst")
    shutil.copytree(ROOT / "tests/fixtures/history", scratch / "data", ignore=parts)

    # The first window to close has the old ones rolled up, and their parts removed.
    options = "--data-dir", scratch / "data", "--retention", "36500d", "--window", "60s"
    return start_daemon(*options, "--label", "rack=7", "--env-label", "RANK=rank")


def between(begin, end, prefix=""):
    return f"{prefix}from={STORED + begin}&{prefix}to={STORED + end}"


def compare(daemon, base, later, more="format=folded"):
    return daemon.request(f"/profile?{between(*base, 'base_')}&{between(*later)}&{more}")


def sums(reply):
    """Of the base and of the new side, in seconds."""
    assert reply.status == 200, reply.body
    lines = [line.rsplit(" ", 2) for line in reply.body.decode().splitlines()]
    return [sum(int(line[column]) for line in lines) / 1e9 for column in (1, 2)]


def test_the_base_is_scaled_by_the_time_covered_unless_asked_otherwise(keeper):
    base, later = (keeper.pprof(between(*span)).seconds for span in ((0, 120), (180, 210)))

    # The base is asked for from long before anything was recorded, and that gap does not count.
    for option, expected, stated in [
        ("", base / 4, "rate; factor=0.25"),
        ("normalize=rate", base / 4, "rate; factor=0.25"),
        ("normalize=total", later, "total"),
        ("normalize=1", later, "total"),
        ("normalize=none", base, "none"),
        ("normalize=0", base, "none"),
    ]:
        reply = compare(keeper, (-600, 120), (180, 210), f"format=folded&{option}")
        assert sums(reply) == pytest.approx([expected, later], abs=1e-8)
        assert reply.headers["X-Smolder-Base-Scale"] == stated

    table = compare(keeper, (0, 120), (180, 210), "format=text").body.decode()
    assert "# base: scaled by 0.25, from the 120.00 s that it covers to 30.00 s" in table
    assert "rate, total or none" in compare(keeper, (0, 1), (2, 3), "normalize=2").body.decode()


@pytest.mark.parametrize("boundary, divide", [(140, 120), (160, 180)])
def test_data_on_the_boundary_counts_on_one_side(keeper, boundary, divide):
    ranges = (0, boundary), (boundary, 210)
    reply = compare(keeper, *ranges, "format=folded&type=wall&normalize=none")

    assert sum(sums(reply)) == pytest.approx(keeper.pprof(f"type=wall&{between(0, 210)}").seconds)
    assert spans(reply.headers["X-Smolder-Base-Range"]) == [[STORED, STORED + divide]]
    assert spans(reply.headers["X-Smolder-Range"]) == [[STORED + divide, STORED + 210]]
    assert not [name for name in reply.headers if name.endswith("Gaps")]
    assert b"counted on one side only" in compare(keeper, *ranges, "format=text").body


def test_a_range_within_the_base_is_cut_out_of_it(keeper):
    reply = compare(keeper, (0, 210), (120, 180), "format=folded&normalize=none")
    assert sum(sums(reply)) == pytest.approx(keeper.pprof(between(0, 210)).seconds)
    scale = compare(keeper, (0, 210), (120, 180)).headers["X-Smolder-Base-Scale"]
    assert scale == "rate; factor=0.4"


def test_ranges_that_cannot_be_told_apart_give_no_difference(keeper):
    for ranges in ((0, 60), (60, 120)), ((0, 90), (90, 100)), ((180, 210), (180, 210)):
        reply = compare(keeper, *ranges)
        assert reply.status == 400 and b"the two ranges cannot be distinguished" in reply.body


def test_the_open_window_is_on_one_side_only(start_daemon):
    daemon = start_daemon("--window", "60s")
    daemon.catch_up()

    for later in "", "from=now-1h":
        for kind in "cpu", "offcpu":
            reply = daemon.request(f"/profile?type={kind}&base_from=now-1h&base_to=now&{later}")
            if reply.status == 200:
                # A slice may arrive between the reading of one side and of the other.
                (new,), (base,) = (
                    spans(reply.headers[f"X-Smolder-{side}Range"]) for side in ("", "Base-")
                )
                assert base[0] >= new[1]
            else:
                assert b"cannot be distinguished" in reply.body


@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_a_range_that_the_view_showed_stays_the_same_as_its_window_goes_on(
    start_daemon, start, chain, kind
):
    daemon = start_daemon("--window", "3s", "--hz", 997)
    start(chain, 30)
    wait_until(lambda: daemon.folded("comm=chain").stacks, "it has been sampled")

    def show():
        windows = daemon.status()["history"]["windows"]
        reply = daemon.request(f"/view/profile?type={kind}&from=now-1h")
        ((_, end),) = spans(reply.headers["X-Smolder-Range"])
        closed = daemon.status()["history"]
        is_open = not closed["to"] or spans(f"{closed['to']}/{closed['to']}")[0][0] < end - 0.01
        return is_open and closed["windows"] == windows and (reply, windows)

    shown, windows = wait_until(show, "the view reaches into the open window")
    again = "type={}&from={}&to={}".format(kind, *shown.headers["X-Smolder-Range"].split("/"))
    wait_until(lambda: daemon.status()["history"]["windows"] > windows, "that window has closed")

    reply = daemon.request(f"/view/profile?{again}")
    assert reply.headers["X-Smolder-Range"] == shown.headers["X-Smolder-Range"]
    assert json.loads(reply.body)["tables"] == json.loads(shown.body)["tables"]


def test_a_file_can_hold_several_types_and_is_named_after_what_it_holds(keeper):
    reply = keeper.request(f"/profile?type=cpu,offcpu&fuse=1&comm=chain&{between(0, 210)}")
    fused = Profile(reply.body)
    assert fused.seconds == keeper.pprof(f"type=wall&comm=chain&{between(0, 210)}").seconds
    assert fused.label_values("source") == {"cpu", "offcpu"}
    assert '"cpu+offcpu-chain-20260101T025800Z-20260101T030130Z.pb.gz"' in str(reply.headers)

    odd = keeper.request("/profile?label=service=../a%22%0d%0ab").headers["Content-Disposition"]
    assert odd.startswith('attachment; filename="cpu-.._a___b-2')

    mixed = keeper.request(f"/profile?type=cpu,page-faults&fuse=1&{between(0, 210)}")
    assert mixed.status == 400 and b"cannot be added" in mixed.body


def test_an_unknown_label_key_is_an_error_that_names_the_nearest(keeper):
    for query, nearest in [
        ("label=servce=x", "service"),
        ("label=servce=", "service"),
        ("label=servce=x&seconds=3600", "service"),
        ("label=service=x&label=rak=7", "rack"),
        ("label=Rank=0", "rank"),
        (f"label=zome=east&{between(0, 210)}", "zone"),
        (f"label=zome=east&{between(0, 210, 'base_')}", "zone"),
    ]:
        reply = keeper.request(f"/profile?{query}")
        assert reply.status == 400 and f"the nearest is '{nearest}'" in reply.body.decode()

    # No sample has these keys, but they are in use.
    assert not keeper.folded("label=rank=0").stacks and not keeper.folded("label=gpu=0").stacks
    assert b"'servce'" in keeper.request("/timeline?from=now-1h&label=servce=x").body
    assert b"the nearest is normalize" in keeper.request("/profile?normalise=1").body


def test_a_range_that_the_view_showed_shares_no_window_with_the_other_side(
    start_daemon, start, chain
):
    daemon = start_daemon("--window", "2s")
    start(chain, 30)
    wait_until(lambda: daemon.status()["history"]["windows"] > 0, "a window has closed")
    daemon.get("/profile?seconds=0.3")
    begin, end = daemon.request("/view/profile?from=now-1h").headers["X-Smolder-Range"].split("/")
    windows = daemon.status()["history"]["windows"]
    wait_until(lambda: daemon.status()["history"]["windows"] > windows + 1, "two more have")

    base = f"/profile?base_from={begin}&base_to={end}"
    headers = daemon.request(f"{base}&from={end}").headers
    assert spans(headers["X-Smolder-Base-Range"])[0][1] == spans(headers["X-Smolder-Range"])[0][0]
    assert "X-Smolder-Gaps" not in headers
    assert daemon.request(f"{base}&from={begin}&to={end}").status == 400


def test_a_base_within_the_last_minute_is_cut_out_of_it(start_daemon):
    daemon = start_daemon("--window", "1s")
    wait_until(lambda: daemon.status()["history"]["windows"] > 2, "windows have closed")

    reply = daemon.request("/profile?format=text&base_from=now-3s&base_to=now-1s")
    assert reply.status == 200 and b"counted on one side only" in reply.body
