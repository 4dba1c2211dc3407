"""Sampling on perf events, and smolder top."""
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from support.pprof import Profile
from support.programs import run
from support.waits import reported


@pytest.fixture(scope="module")
def faults(workload):
    return workload("faults.c")


@pytest.fixture(scope="module")
def available(smolder):
    return run(smolder, "record", "--list-events", check=True).stdout.split()


def total(folded):
    return sum(value for _, value in folded.stacks)


@pytest.mark.parametrize("spec", ["page-faults", "sw:page-faults@97", "page-faults@499hz"])
@pytest.mark.statistical
def test_page_faults_agree_with_getrusage(start_recorder, faults, spec):
    recording = start_recorder("-F", 99, "-e", spec, "--", faults, 50000).finish()
    true = reported(recording.stdout)["faults"]
    print(f"figure: {total(recording.folded)} of {true:.0f} page faults")

    assert total(recording.folded) == pytest.approx(true, rel=0.05)
    assert recording.pprof.types == [("samples", "count"), ("page_faults", "count")]
    assert total(recording.folded.under("main", "heavy", "touch")) / true == pytest.approx(
        0.75, abs=0.15
    )
    recording.folded.assert_whole()


def test_a_short_program_has_each_of_its_faults(start_recorder, faults):
    folded = start_recorder("-e", "page-faults@1", "--", faults, 50).finish().folded
    assert total(folded.under("light", "touch")) in range(50, 55)


def test_a_burst_that_outruns_the_unwinder_is_still_counted(start_recorder, faults):
    """How many come before the program's rules are known depends on the machine."""
    folded = start_recorder("-e", "page-faults@1", "--", faults, 1000).finish().folded
    whole = total(folded.under("light", "touch")) + total(folded.under("heavy", "touch"))
    cut = total(folded.under("[truncated: unwinder busy]", "touch"))
    assert whole > 0 and whole + cut in range(4000, 4005)


def test_several_events_get_a_table_each(smolder, faults):
    events = ["-e", "minor-faults@100,task-clock@499hz", "-e", "software/config=2,name=raw/@1000"]
    result = run(smolder, "record", "-t", "cpu", *events, "--", faults, 10000)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"^# ([\w-]+): ", result.stdout, re.M) == [
        "cpu",
        "minor-faults",
        "task-clock",
        "raw",
    ]

    table = result.stdout.split("# minor-faults")[1].splitlines()
    assert table[2].split() == "self total count samples file function".split()
    own, cumulative, count, _, file, function = table[3].split()
    assert (file, function) == ("faults", "touch") and int(count) == pytest.approx(40000, rel=0.02)
    assert 99 < float(own[:-1]) <= float(cumulative[:-1])
    assert re.search(r"# raw: (39|40|41)000 ", result.stdout)
    assert re.search(r"# task-clock: [\d.]+ m?s ", result.stdout)


def test_events_follow_the_cpus_and_the_image(start_recorder, faults):
    recorder = start_recorder("-e", "page-faults@10", "--image", "faults", "-c", 1)
    run("taskset", 1, faults, 3000, check=True)
    run("taskset", 2, faults, 1000, check=True)
    run("taskset", 2, "python3", "-c", "bytearray(1 << 24)", check=True)

    folded = recorder.stop().folded
    assert total(folded) == total(folded.of("faults")) == pytest.approx(4000, rel=0.1)


def test_the_daemon_samples_an_event_beside_the_cpu(start_daemon, faults):
    daemon = start_daemon("--event", "page-faults@10")
    true = reported(run(faults, 10000).stdout)["faults"]
    daemon.catch_up()

    for name in "page-faults", "page_faults":
        assert total(daemon.folded(f"type={name}&comm=faults")) == pytest.approx(true, rel=0.05)
    assert Profile(daemon.get("/debug/pprof/page-faults?seconds=0.1")).types[-1][0] == "page_faults"
    assert daemon.pprof().types[-1][0] == "cpu"


def test_an_event_that_the_host_lacks_is_an_error_that_lists_the_rest(smolder, smolderd, available):
    assert {"page-faults", "context-switches", "cpu-clock"} <= set(available)
    absent = next(
        name
        for name in ("cycles", "L1-icache-prefetch-misses", "iTLB-store-misses")
        if name not in available
    )

    for name in absent, "page-flauts", "nosuch/event=1/":
        for command in (
            [smolder, "record", "-a", "-e"],
            [smolder, "stat", "-a", "-e"],
            [smolderd, "--listen", "127.0.0.1:0", "--event"],
        ):
            result = run(*command, name)
            assert result.returncode in (1, 2) and not result.stdout
            assert result.stderr.count("\n") == 1 and name in result.stderr
            assert "page-faults, minor-faults" in result.stderr


@pytest.mark.parametrize(
    "spec, words",
    [
        ("page-faults@0", "a period such as"),
        ("page-faults@1000000hz", "a frequency from"),
        ("cpu-clock@5", "for a clock"),
        ("page-faults,faults", "each event and each name only once"),
        ("software/config=2,name=cpu/", "is taken"),
        ("derived:x=cs/faults", "smolder stat"),
    ],
)
def test_a_bad_event_is_refused_with_the_reason(smolder, spec, words):
    result = run(smolder, "record", "-e", spec, "true")
    assert result.returncode == 2 and words in result.stderr, result.stderr


@pytest.mark.statistical
def test_hardware_events_find_the_split(start_recorder, workload, available):
    if "cycles" not in available:
        pytest.skip("this machine has no hardware counters")

    folded = start_recorder("-e", "cycles", "--", workload("split.c"), 3).finish().folded
    folded.assert_whole(0.98)
    assert folded.share(folded.under("heavy")) == pytest.approx(0.75, abs=0.06)


def test_top_prints_a_table_for_each_interval(smolder, start, chain):
    result = run(smolder, "top", "-F", 499, "-i", 0.5, "-d", 1.5, "-p", start(chain, 60).pid)
    tables = result.stdout.split("# cpu: ")[1:]
    assert result.returncode == 0 and len(tables) == 3, result
    assert all(table.splitlines()[3].endswith(" spin") for table in tables)


def test_top_redraws_a_terminal_within_its_size(smolder, start, chain):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 8, 70, 0, 0))
    pid = start(chain, 60).pid
    top = start(
        smolder, "top", "-i", 0.5, "-d", 1, "-p", pid, stdout=theirs, stderr=subprocess.DEVNULL
    )
    assert top.wait() == 0

    screens = os.read(ours, 65536).decode().split("\033[H")[1:]
    os.close(ours), os.close(theirs)
    assert len(screens) == 2
    for screen in screens:
        lines = re.sub(r"\033\[\w+|\r", "", screen).split("\n")
        assert len(lines) <= 8 and max(map(len, lines)) < 70 and lines[3].endswith(" spin")
