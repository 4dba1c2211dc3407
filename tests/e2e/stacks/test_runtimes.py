"""Code that has no file: that which a perf map names, and BPF programs."""
import os
import subprocess
import time
from pathlib import Path

import pytest

from support.java import DEBIAN_HOME, Jdk
from support.javascript import unsupported_node
from support.programs import run, wait_until
from support.workloads import SOURCES

NODE_ARGUMENTS = [
    "--perf-basic-prof",
    "--interpreted-frames-native-stack",
    "--no-turbo-inlining",
    SOURCES / "chain.js",
]


@pytest.fixture(scope="module")
def mapped_node(prefix):
    """A Node.js whose frames only its perf map can name. Gives its command and its directory."""
    directory = prefix / "mapped-node"
    directory.mkdir()
    return [*unsupported_node("/usr/bin/node", directory), *NODE_ARGUMENTS], directory


def assert_node_is_named(profile):
    hot = profile.matching(r";_start;.*;[^;]*outer [^;]*chain\.js[^;]*;[^;]*spin [^;]*chain\.js")
    assert profile.share(hot) > 0.6, profile
    profile.assert_whole(0.95)


@pytest.mark.statistical
def test_node_is_named_from_a_map_in_its_own_namespaces(record, mapped_node):
    node, directory = mapped_node

    # Here it is pid 1, with a /tmp of its own.
    command = [
        "unshare",
        "-pfm",
        "sh",
        "-c",
        'mount -t tmpfs none /tmp && exec "$@" - 2',
        "sh",
        *node[:-1],
    ]
    with open(node[-1]) as script:
        profile = record(*command, stdin=script, cwd=directory).folded.of("node")
    assert profile.share(profile.matching(r";_start;.*outer [^;]*;[^;]*spin ")) > 0.6, profile


@pytest.fixture
def perf_maps():
    paths = []
    yield lambda pid: paths.append(Path(f"/tmp/perf-{pid}.map")) or paths[-1]
    for path in paths:
        path.unlink(missing_ok=True)


@pytest.mark.statistical
def test_node_that_was_running_before_us_is_named(start, start_recorder, mapped_node, perf_maps):
    command, directory = mapped_node
    node = start(*command, 60, cwd=directory)
    wait_until(perf_maps(node.pid).exists, "node has started")
    assert_node_is_named(start_recorder("-p", node.pid, "-d", 2).finish().folded)


@pytest.mark.statistical
def test_an_unsupported_jvm_is_named_by_jcmds_map(start, start_daemon, scratch, perf_maps):
    jdk = Jdk(str(DEBIAN_HOME))
    run(jdk.javac, "-d", scratch, SOURCES / "Chain.java", check=True)
    java = start(
        *jdk.as_unsupported(scratch),
        jdk.java,
        "-XX:+PreserveFramePointer",
        "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=dontinline,Chain::*",
        "-cp",
        scratch,
        "Chain",
        stdout=subprocess.PIPE,
    )
    perf_maps(java.pid)
    assert java.stdout.readline().startswith(b"warm")

    daemon = start_daemon("--hz", 997, "--pid", java.pid)
    assert daemon.folded("seconds=0.3").under("[anonymous code]", "[anonymous code]").stacks
    run("jcmd", java.pid, "Compiler.perfmap", check=True)
    wait_until(lambda: daemon.folded("seconds=0.2").matching("Chain.spin").stacks, "it is named")

    profile = daemon.folded("seconds=1")
    profile.assert_whole()
    hot = profile.matching(r";JavaMain;.*;int Chain\.outer\(int\);int Chain\.spin\(int\)")
    assert profile.share(hot) > 0.9, profile


def test_a_perf_map_does_not_vouch_for_a_frame_pointer(start, start_recorder, workload, perf_maps):
    target = start(workload("generated.c", "-fno-omit-frame-pointer"), 60, "obscure")
    perf_maps(target.pid).write_text("1000 10 elsewhere\n")

    # Nothing shows where this code's return address is, and its frame pointer is b's.
    profile = start_recorder("-p", target.pid, "-d", "300ms").finish().folded.under("spin")
    assert profile.under("a", "[inferred]", "[anonymous code]", "spin").stacks, profile
    assert not profile.without(r"\[inferred\];\[anonymous code\]|\[truncated: ").stacks


@pytest.mark.statistical
@pytest.mark.parametrize("flaw", [None, "older than the process", "another user's", "too long"])
def test_a_map_that_cannot_be_trusted_is_ignored(
    start, start_recorder, workload, perf_maps, flaw
):
    target = start(workload("call_kernel.c", SOURCES / "kernels.S"), 60, "pushes", 0)
    path = perf_maps(target.pid)
    maps = Path(f"/proc/{target.pid}/maps")
    start_address = wait_until(
        lambda: [
            line.split("-")[0]
            for line in maps.read_text().splitlines()
            if "r-xp" in line and len(line.split()) == 5
        ],
        "it has code",
    )
    path.write_text(f"{start_address[0]} 1000 stale\n{start_address[0]} 1000 current name\n")

    if flaw == "older than the process":
        os.utime(path, (0, time.time() - 60))
    elif flaw == "too long":
        os.truncate(path, 257 << 20)
    elif flaw:
        os.chown(path, 65534, 65534)

    profile = start_recorder("-p", target.pid, "-d", "300ms").finish()
    assert (
        profile.folded.share(profile.folded.under("[anonymous code]" if flaw else "current name"))
        > 0.9
    )
    assert max(frames[0].address for frames in profile.pprof.frames_at) < 1 << 28
    assert ("file not read for names" in profile.stderr) == (flaw == "too long")


@pytest.mark.statistical
def test_bpf_programs_are_named_as_they_come_and_never_after_they_go(record, workload):
    profile = record(workload("filter.c"), 2.5, "first_filter", "second_filter").folded
    for name in "first_filter", "second_filter":
        assert 0.8 < profile.matching(rf";bpf_prog_\w+_{name}(;|$)").seconds < 2.5 * 1.05, profile
    assert not profile.matching(r";bpf_prog_[0-9a-f]{16}[^;]*$").without("_filter$").stacks
