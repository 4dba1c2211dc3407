"""smolderd's routes."""
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.pprof import Profile
from support.programs import cpu_seconds, run, wait_until


def go_pprof(scratch, *arguments):
    result = run(
        "/usr/bin/go", "tool", "pprof", *arguments, env={"HOME": str(scratch), "PATH": "/usr/bin"}
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_go_tool_pprof_reads_the_file_and_the_urls(daemon, start, chain, scratch):
    start(chain, 60)
    run(
        "curl",
        "-sSf",
        "-o",
        scratch / "cpu.pb.gz",
        f"{daemon.address}/profile?seconds=1",
        check=True,
    )

    for source in (
        [scratch / "cpu.pb.gz"],
        [f"{daemon.address}/profile?seconds=1"],
        ["-seconds", 1, f"http://{daemon.address}/debug/pprof/profile"],
    ):
        table = go_pprof(scratch, "-top", *source)
        assert table.startswith("File: chain\n") and "\nType: cpu\n" in table
        assert re.search(r"cum%\n.* spin\n", table), table


def test_pprof_has_the_columns_labels_and_mappings_of_a_cpu_profile(daemon, start, chain):
    target = start(chain, 60)
    start("dd", "if=/dev/zero", "of=/dev/null")
    profile = daemon.pprof("seconds=1")

    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds")]
    assert (profile.period_type, profile.period) == (("cpu", "nanoseconds"), 10**9 // 997)
    assert profile.duration == 10**9 and abs(profile.time / 1e9 - time.time()) < 120
    assert "whole stacks" in profile.comments[0]

    sample = next(sample for sample in profile.samples if sample.frames[0].name == "spin")
    expected = {
        "pid": target.pid,
        "tid": target.pid,
        "comm": "chain",
        "thread": "chain",
        "exe": str(chain),
    }
    assert expected.items() <= sample.labels.items()

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", chain).stdout).group(1)
    mappings = {profile.text(entry, 5): profile.text(entry, 6) for entry in profile.mappings}
    assert mappings[str(chain)] == build_id and "[kernel.kallsyms]" in mappings

    # Offsets, never the addresses at which anything was loaded.
    assert [frames[0] for frames in profile.frames_at if frames[0].address >= 1 << 28] == []


@pytest.mark.statistical
def test_seconds_covers_the_future_and_no_seconds_the_past(start_daemon, start, workload):
    daemon = start_daemon("--hz", 997, "--window", "1s")
    run(workload("chain.c", name="earlier"), 1.5, check=True)
    start(workload("chain.c", name="later"), 60)

    assert daemon.pprof("seconds=500ms").label_values("comm") & {"earlier", "later"} == {"later"}
    assert daemon.folded().of("earlier").seconds == pytest.approx(1.5, rel=0.1)


def test_filters(daemon, start, workload):
    first = start(workload("chain.c", name="first"), 60)
    second = start(workload("chain.c", name="second-with-a-long-name"), 60)
    daemon.get("/profile?seconds=0.5")

    for query, pids in [
        (f"pid={first.pid}", {first.pid}),
        (f"pid={first.pid},{second.pid}", {first.pid, second.pid}),
        ("comm=second-with-a-long-name", {second.pid}),
        (f"label=tid={second.pid}", {second.pid}),
        (f"comm=first&pid={second.pid}", set()),
    ]:
        assert daemon.pprof(query).label_values("pid") == pids


def test_each_format_has_its_content_type(daemon, start, chain):
    start(chain, 60)
    daemon.get("/profile?seconds=0.3")

    for path, content_type, mark in [
        ("/profile", "application/octet-stream", b"\x1f\x8b"),
        ("/debug/pprof/cpu?seconds=1&debug=0", "application/octet-stream", b"\x1f\x8b"),
        ("/profile?format=folded", "text/plain", b";main;a;b;spin "),
        ("/profile?format=text", "text/plain", b" spin\n"),
        ("/flamegraph", "text/html", b'"spin"'),
    ]:
        reply = daemon.request(path)
        assert reply.headers.get_content_type() == content_type and mark in reply.body
        assert "Content-Encoding" not in reply.headers


def test_an_empty_profile_is_valid(daemon, scratch):
    data = daemon.get("/profile?comm=nothing")
    assert Profile(data).samples == []
    (scratch / "empty.pb.gz").write_bytes(data)
    assert "cpu/nanoseconds" in go_pprof(scratch, "-raw", scratch / "empty.pb.gz")


def perf_events(pid):
    links = [path.readlink() for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_symlink()]
    return sum("perf_event" in str(link) for link in links)


@pytest.mark.statistical
def test_concurrent_requests_share_one_sampler(daemon, start, chain):
    start(chain, 60)
    with ThreadPoolExecutor(20) as pool:
        replies = [pool.submit(daemon.pprof, "seconds=3&comm=chain") for _ in range(20)]
        status = wait_until(
            lambda: (now := daemon.status())["waiting_requests"] == 20 and now, "all are waiting"
        )
        assert perf_events(status["pids"]["collector"]) == 2 * status["cpus"]

    for reply in replies:
        assert reply.result().duration == pytest.approx(3e9, rel=0.1)
        assert 1 < reply.result().seconds < 3.3


@pytest.mark.statistical
def test_hz_raises_the_rate_for_a_while_and_the_total_stays_right(start_daemon, start, chain):
    daemon = start_daemon()
    target = start(chain, 60)
    before = cpu_seconds(target.pid)
    profile = daemon.pprof("seconds=2&hz=499&comm=chain")

    assert 0.5 < profile.seconds <= 1.05 * (cpu_seconds(target.pid) - before)
    samples = sum(sample.values[0] for sample in profile.samples)
    assert samples == pytest.approx(499 * profile.seconds, rel=0.1)
    wait_until(lambda: daemon.status()["hz"] == 49, "the rate is back")


def test_waiting_requests_have_a_limit_and_vanished_ones_are_let_go(daemon):
    clients = [socket.create_connection(daemon.address.split(":")) for _ in range(64)]
    for client in clients:
        client.sendall(b"GET /profile?seconds=3600 HTTP/1.0\r\n\r\n")
    wait_until(lambda: daemon.status()["waiting_requests"] == 64, "all are waiting")
    assert daemon.request("/profile?seconds=1").status == 429

    for client in clients:
        client.close()
    wait_until(lambda: daemon.status()["waiting_requests"] == 0, "they are let go")


def test_a_bad_request_gets_one_line_that_names_the_parameter(daemon):
    for query in [
        "seconds=abc",
        "seconds=0",
        "seconds=3601",
        "seconds=-1",
        "type=wakeup",
        "pid=x",
        "format=xml",
        "hz=5000&seconds=1",
        "hz=99",
        "label=nokey",
        "secnods=5",
        "comm=",
        "format=%0a%1b<script>",
    ]:
        reply = daemon.request(f"/profile?{query}")
        assert reply.status == 400 and reply.headers.get_content_type() == "text/plain"
        assert re.fullmatch(query.split("=")[0] + ": [ -~]+\n", reply.body.decode()), reply.body
        assert reply.headers["X-Go-Pprof"]

    assert daemon.request("/nowhere").status == 404
    assert daemon.request("/profile", "POST").status == 405
    assert daemon.request("/profile", headers={"Host": "rebound.example:4510"}).status == 403
    assert daemon.request("/debug/pprof/symbol", "POST", body="0x1").body == b"num_symbols: 0\n"


def test_status_metrics_and_health_agree(daemon, workload):
    run(workload("recurse.c"), 0.3, 2000, check=True)
    daemon.catch_up()
    status, metrics = daemon.status(), daemon.get("/metrics").decode()

    assert daemon.get("/healthz") == b"ok\n" and status["healthy"]
    assert status["truncated"]["too deep"] > 200
    assert status["samples"] == (
        status["whole_stacks"] + sum(status["truncated"].values()) + sum(status["lost"].values())
    )

    too_deep = status["truncated"]["too deep"]
    assert f'\nsmolder_truncated_stacks_total{{reason="too deep"}} {too_deep}\n' in metrics
    for line in metrics.splitlines():
        sample = r'smolder_\w+(\{(\w+="[^"]+",?)+\})? ([\d.e+-]+|NaN)'
        assert re.fullmatch(rf"# (HELP|TYPE) smolder_\w+ .+|{sample}", line)


def test_a_unix_socket_serves_and_a_stale_one_is_replaced(start_daemon, scratch):
    for _ in range(2):
        daemon = start_daemon("--listen", f"unix:{scratch}/socket")
        assert run("curl", "--unix-socket", scratch / "socket", "http://x/healthz").stdout == "ok\n"
        daemon.process.kill()
        daemon.process.wait()
