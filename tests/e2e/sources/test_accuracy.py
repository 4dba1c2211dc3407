"""Workloads whose true split and total are known, and ordinary distribution programs."""
import os
import random
import re
import shutil
import subprocess

import pytest

from support.folded import assert_sampled_share
from support.programs import run, wait_until


def check_split(profile, seconds):
    profile.assert_whole()
    heavy = profile.under("main", "heavy", "spin")
    light = profile.under("main", "light", "spin")
    assert profile.share(heavy) + profile.share(light) >= 0.99, profile
    print(f"figure: {profile.share(heavy):.2%} is under heavy")
    assert_sampled_share(profile.share(heavy), 0.75, seconds * 997)
    assert profile.seconds == pytest.approx(seconds, rel=0.05)


@pytest.mark.statistical
def test_record_finds_the_split_and_the_total(record, workload):
    check_split(record(workload("split.c"), 3).folded, 3)


@pytest.mark.statistical
def test_the_daemon_finds_the_split_and_the_total(daemon, workload):
    run(workload("split.c"), 3, check=True)
    daemon.catch_up()
    check_split(daemon.folded("comm=split"), 3)

    status = daemon.status()
    assert status["finished_in_bpf"] > 0.9 * status["samples"]


@pytest.mark.statistical
def test_a_program_in_step_with_the_rate_has_its_true_split(record, workload):
    """A CPU's timer drifts through the period once a second. Moving CPU would skip a part."""
    profile = record("taskset", 1, workload("clockwork.c"), 3, 997).folded
    assert profile.share(profile.under("main", "early")) == pytest.approx(0.25, abs=0.1)


@pytest.mark.statistical
@pytest.mark.parametrize("rate", [99, 997])
def test_a_program_that_lives_20_ms_is_whole(start_recorder, chain, rate):
    loop = f"for i in $(seq 150); do {chain} 0.02; done"
    profile = start_recorder("-F", rate, "--", "sh", "-c", loop).finish().folded.of("chain")
    profile.assert_whole()
    assert profile.under("main", "a", "b", "spin").seconds == pytest.approx(3, rel=0.15)


@pytest.mark.statistical
def test_debians_xz_is_whole(record, scratch):
    words = [os.urandom(5).hex() for _ in range(5000)]
    (scratch / "input").write_text(" ".join(random.Random(1).choices(words, k=400000)))

    profile = record("/usr/bin/xz", "-T2", "--block-size=1MiB", scratch / "input").folded
    profile.assert_whole()
    assert profile.share(profile.matching("liblzma")) > 0.9


@pytest.mark.statistical
def test_debians_redis_is_whole_under_load(start, start_recorder, scratch):
    socket = scratch / "redis.sock"
    server = start(
        "/usr/bin/redis-server",
        "--port",
        0,
        "--unixsocket",
        socket,
        "--save",
        "",
        cwd=scratch,
        stdout=subprocess.DEVNULL,
    )
    wait_until(socket.exists, "redis listens")

    recorder = start_recorder("-p", server.pid)
    run("redis-benchmark", "-s", socket, "-n", 60000, "-t", "set,get,lpush,lrange_100", check=True)
    profile = recorder.stop().folded.with_stacks
    profile.assert_whole()
    assert profile.share(profile.under("main", "aeMain")) > 0.95


@pytest.mark.statistical
def test_kernel_frames_stand_on_the_user_stack(record):
    profile = record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=200").folded
    profile.assert_whole()
    in_kernel = profile.matching(r"__libc_start_main.*;\w*read;entry_SYSCALL_64\w*;do_syscall_64;")
    assert profile.share(in_kernel) > 0.9, profile


@pytest.mark.statistical
def test_cxx_names_are_demangled(record, workload):
    profile = record(workload("names.cc"), 0.5).folded
    profile.assert_chain("geometry::Grid<double>::relax(double)", least=0.95)


@pytest.mark.statistical
@pytest.mark.parametrize("flags", [[], ["-C", "symbol-mangling-version=v0"]])
def test_rust_names_are_demangled(record, scratch, flags):
    source = os.path.join(os.path.dirname(__file__), "..", "..", "workloads", "names.rs")
    run("/usr/bin/rustc", "-O", *flags, "-o", scratch / "names", source, check=True)

    profile = record(scratch / "names").folded
    profile.assert_whole()
    assert profile.share(profile.under("names::main", "names::geometry::relax")) > 0.9, profile


@pytest.mark.statistical
def test_names_outlive_the_process_and_its_file(daemon, chain, scratch):
    shutil.copy(chain, scratch / "brief")
    run(scratch / "brief", 0.3, check=True)
    (scratch / "brief").unlink()

    daemon.catch_up()
    daemon.folded("comm=brief").assert_chain("a", "b", "spin", least=0.95)


@pytest.mark.statistical
def test_a_stripped_function_is_called_by_file_and_its_own_start(record, workload):
    symbols = run("nm", workload("chain.c")).stdout
    start = int(re.search(r"(\w+) t spin\n", symbols).group(1), 16)

    profile = record(workload("chain.c", "-s"), 0.3).folded
    profile.assert_whole()
    assert profile.share(profile.under(f"chain+{start:#x}")) > 0.95, profile


@pytest.mark.statistical
@pytest.mark.parametrize("depth", [100, 900])
def test_deep_recursion_is_whole(record, workload, depth):
    record(workload("recurse.c"), 0.7, depth).folded.assert_chain(*["descend"] * depth, "spin")


@pytest.mark.statistical
def test_past_the_frame_limit_the_leaf_is_kept_under_one_marker(record, workload):
    recording = record(workload("recurse.c"), 0.5, 5000)
    kept = recording.folded.under("recurse", "[truncated: too deep]", *["descend"] * 1023, "spin")
    assert recording.folded.share(kept) > 0.95, recording.folded
    assert "(too deep)" in recording.stderr
