"""The daemon's history: asking about the past, and what it survives."""
import gzip
import json
import os
import re
import shutil
import struct
import subprocess
import time
from collections import Counter
from urllib.parse import quote

import pytest

from support.folded import Folded
from support.pprof import Profile
from support.programs import Daemon, run, spans, wait_until
from support.workloads import ROOT

FIXTURE = ROOT / "tests/fixtures/history"
STORED = "from=2026-01-01T02:00:00Z&to=2026-01-01T04:00:00Z"

# The first window to close has the old ones rolled up, and their parts removed.
UNTOUCHED = "--retention", "36500d", "--window", "60s"


def wait_for_windows(daemon, count):
    goal = daemon.status()["history"]["windows"] + count
    wait_until(lambda: daemon.status()["history"]["windows"] >= goal, "windows have closed")


@pytest.fixture
def start_keeper(start_daemon, scratch):
    return lambda *arguments, **options: start_daemon(
        "--data-dir", scratch / "data", "--window", "1s", *arguments, **options
    )


@pytest.fixture
def stored(scratch):
    """A copy of the store that the first version wrote."""
    shutil.copytree(FIXTURE, scratch / "data")
    return scratch / "data/v1"


def stacks_in(profile, column):
    totals = Counter()
    for sample in profile.samples:
        frames = tuple(frame[:5] for frame in sample.frames)
        totals[frames, frozenset(sample.labels.items())] += sample.values[column]
    return +totals


def test_a_store_from_the_first_version_opens_whole(start_keeper, stored):
    # With zstd and a reader of our own: the two rollups, and the window that no rollup holds.
    paths = [*stored.glob("*0s.pb.zst")]
    paths = [path for path in paths if ".0s." not in path.name] + [max(paths)]
    plain = [subprocess.check_output(["zstd", "-dc", path]) for path in paths]
    files = [Profile(gzip.compress(contents)) for contents in plain]
    daemon = start_keeper(*UNTOUCHED)

    for name, total in ("cpu", 3102040776), ("offcpu", 11028196624), ("page-faults", 27100):
        column = [kind for kind, _ in files[0].types].index(name.replace("-", "_"))
        answer = daemon.pprof(f"type={name}&{STORED}")
        assert stacks_in(answer, 1) == sum((stacks_in(file, column) for file in files), Counter())
        assert sum(sample.values[1] for sample in answer.samples) == total

    assert "(too deep)" in daemon.pprof(STORED).comments[0]
    assert daemon.folded(f"{STORED}&frames=python").under("<module>", "outer", "inner").seconds > 0
    series = json.loads(daemon.get(f"/timeline?{STORED}"))["series"]
    assert sum(sum(line["values"]) for line in series) / 1e9 == daemon.pprof(STORED).seconds
    assert daemon.status()["history"]["damaged_files"] == 0


@pytest.mark.parametrize(
    "asked, offered",
    [
        ("cpu,offcpu,gpu", "cpu offcpu gpu rss wall gpu_idle"),
        ("wall", "cpu wall rss offcpu"),
        ("cpu,gpu", "cpu gpu rss"),
        ("alloc,heap", "alloc heap rss last_heap"),
    ],
)
def test_the_view_is_offered_every_type_that_the_daemon_has(start_daemon, asked, offered):
    daemon = start_daemon("--type", asked)
    assert json.loads(daemon.get("/timeline?from=now-1m"))["types"] == offered.split()
    for name in offered.split():
        daemon.get(f"/timeline?from=now-1m&type={name}")


def test_every_type_filter_and_format_states_its_range_and_gaps(start_keeper, stored):
    daemon = start_keeper(*UNTOUCHED)
    for spelling in "2026-01-01T03:00:10Z", "2026-01-01T04:00:10.5+01:00", "1767236410":
        reply = daemon.request(f"/profile?from={spelling}&to={quote('2026-01-01 03:02Z')}")
        assert (
            reply.headers["X-Smolder-Range"] == "2026-01-01T03:00:00.000Z/2026-01-01T03:01:30.000Z"
        )
        assert (
            reply.headers["X-Smolder-Gaps"] == "2026-01-01T03:01:30.000Z/2026-01-01T03:02:00.000Z"
        )

    gap = "no data from 2026-01-01T02:00:00Z to 2026-01-01T02:58:00Z"
    assert gap in daemon.pprof(STORED).comments[1]
    for name in "text", "svg", "json":
        assert gap in daemon.get(f"/profile?format={name}&type=wall&{STORED}").decode()
    assert b"[1767232800000.0,1767236280000.0]" in daemon.get(
        f"/flamegraph?type=cpu,offcpu&{STORED}"
    )

    cpu, offcpu, wall = (
        daemon.folded(f"type={name}&{STORED}") for name in ("cpu", "offcpu", "wall")
    )
    assert cpu.of("chain").stacks and offcpu.stacks
    assert wall.seconds == pytest.approx(cpu.seconds + offcpu.seconds)
    assert daemon.folded(f"comm=chain&label=zone=east&{STORED}").stacks == cpu.of("chain").stacks
    assert daemon.folded(f"label=zone=west&{STORED}").stacks == []

    base = "base_from=2026-01-01T02:58:00Z&base_to=2026-01-01T03:00:00Z&normalize=none"
    reply = daemon.request(f"/profile?format=folded&from=1767236400&to=1767236490&{base}")
    assert spans(reply.headers["X-Smolder-Base-Range"]) == [[1767236280, 1767236400]]
    assert b";a;b;spin;burn 1102040802 857142846\n" in reply.body

    for query, name in [
        ("from=yesterday", "from"),
        ("from=2026-02-30T00:00:00Z", "from"),
        ("from=2026-01-01T03:00:00", "from"),
        ("from=1767236410000", "from"),
        ("from=-1m&to=-2m", "from"),
        ("from=2200-01-01T00:00:00Z&to=2201-01-01T00:00:00Z", "from"),
        ("to=now", "to"),
        ("from=-1m&seconds=1", "seconds"),
        ("base_from=-1h", "base_from"),
        ("from=-1m&type=page-faults", "type"),
    ]:
        reply = daemon.request(f"/profile?{query}")
        assert (reply.status, reply.body.decode().split(":")[0]) == (400, name)


@pytest.mark.statistical
def test_the_past_outlives_a_kill_and_its_programs(start_keeper, workload, scratch):
    daemon, began = start_keeper("--hz", 997), time.time()
    for name in "before", "after":
        shutil.copy(workload("chain.c"), scratch / name)
        run(scratch / name, 0.4, check=True)
        (scratch / name).unlink()

        # What was just run is found in the open window, and then in a closed one.
        daemon.catch_up()
        live = daemon.folded(f"from={began}&comm={name}")
        assert live.seconds == pytest.approx(0.4, rel=0.15)
        wait_for_windows(daemon, 1)
        if name == "before":
            wait_until(
                lambda: len(list(scratch.glob("data/v1/*.0s.*")))
                >= daemon.status()["history"]["windows"],
                "they are saved",
            )
            daemon.process.kill()
            daemon.process.wait()
            first, daemon = live, start_keeper("--hz", 997)

    assert daemon.folded(f"from={began}&comm=before").stacks == first.stacks
    first.assert_chain("a", "b", "spin", least=0.9)

    ((stopped, restarted),) = spans(
        daemon.request(f"/profile?from={began}").headers["X-Smolder-Gaps"]
    )
    change = daemon.get(
        f"/profile?format=folded&base_from={began}&base_to={stopped}&from={restarted}"
    )
    assert re.search(rb"^before;.*;spin.* [1-9]\d* 0$", change, re.M)
    assert re.search(rb"^after;.*;spin.* 0 [1-9]\d*$", change, re.M)


@pytest.mark.statistical
def test_a_stop_saves_the_open_window(start_keeper, chain):
    daemon = start_keeper("--hz", 997, "--window", "60s")
    run(chain, 0.3, check=True)
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    assert start_keeper().folded("from=-5m&comm=chain").seconds == pytest.approx(0.3, rel=0.15)


def test_a_damaged_file_is_set_aside_and_reported(start_keeper, stored):
    os.truncate(min(stored.iterdir()), 2000)
    (stored / "unfinished").write_text("half of a file")
    (stored / "notes.txt").write_text("not ours")
    daemon = start_keeper(*UNTOUCHED)

    assert spans(daemon.request(f"/profile?{STORED}").headers["X-Smolder-Gaps"])[0][1] == 1767236400
    assert daemon.status()["history"]["damaged_files"] == 1
    assert b"\nsmolder_history_damaged_files 1\n" in daemon.get("/metrics")
    wait_until(lambda: "900s.pb.zst is damaged" in daemon.log, "it is logged")
    assert len(list(stored.glob("*.damaged"))) == 1 and (stored / "notes.txt").exists()


def test_retention_removes_what_is_older(start_keeper, stored):
    start_keeper("--retention", "1h")
    wait_until(lambda: not list(stored.glob("17672*")), "the old files have gone")


def test_a_directory_in_use_or_from_a_newer_version_is_refused(start_keeper, smolderd, scratch):
    start_keeper()
    (scratch / "newer/v2").mkdir(parents=True)
    (scratch / "file").touch()

    for name, cause in (
        ("data", "another smolderd"),
        ("newer", "format 2"),
        ("file", "Not a directory"),
    ):
        result = run(smolderd, "--listen", "127.0.0.1:0", "--data-dir", scratch / name)
        assert result.returncode == 1 and cause in result.stderr and result.stderr.count("\n") == 1
    assert os.listdir(scratch / "newer") == ["v2"]


def test_on_a_full_disk_everything_goes_on_and_is_written_later(start_keeper, chain, scratch):
    (scratch / "data").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m", "none", scratch / "data", check=True)
    try:
        (scratch / "data/filler").write_bytes(bytes(1 << 20))
        daemon = start_keeper("--hz", 997)
        run(chain, 0.3, check=True)
        wait_until(lambda: daemon.status()["history"]["write_error"], "a write fails")

        daemon.catch_up()
        assert daemon.get("/healthz") and daemon.log.count("No space left on device") == 1
        expected = daemon.folded("comm=chain").stacks
        assert expected and daemon.folded("from=-5m&comm=chain").stacks == expected

        (scratch / "data/filler").unlink()
        daemon.process.terminate()
        assert daemon.process.wait() == 0
        assert start_keeper().folded("from=-5m&comm=chain").stacks == expected
    finally:
        run("umount", "--lazy", scratch / "data")


@pytest.mark.statistical
def test_with_no_directory_the_past_is_in_memory(start_daemon, chain):
    daemon = start_daemon("--hz", 997, "--window", "1s")
    run(chain, 0.3, check=True)
    wait_until(lambda: daemon.status()["history"]["memory_bytes"], "a window is kept")

    daemon.catch_up()
    assert daemon.folded("from=-1h&comm=chain").seconds == pytest.approx(0.3, rel=0.15)
    assert "no --data-dir" in daemon.log and daemon.status()["history"]["files"] == 0


@pytest.fixture
def shifted(prefix, start, workload, scratch):
    """A daemon, and a function that sets its wall clock off by some seconds."""
    library, shift = workload("shifted_clock.c", "-shared", "-fPIC"), scratch / "shift"
    shift.write_bytes(struct.pack("q", 0))

    # The collector dates the windows, and is started with no environment.
    shutil.copytree(prefix / "bin", scratch / "bin")
    (scratch / "libexec").mkdir()
    wrapper, collector = (top / "libexec/smolder-collector" for top in (scratch, prefix))
    wrapper.write_text(f'#!/bin/sh\nLD_PRELOAD={library} SHIFT_FILE={shift} exec {collector} "$@"')
    wrapper.chmod(0o755)
    options = "--listen", "127.0.0.1:0", "--window", "1s", "--data-dir", scratch / "data"
    command = [scratch / "bin/smolderd", *options, "--hz", 997]
    variables = {"LD_PRELOAD": library, "SHIFT_FILE": shift}

    def set_clock(seconds):
        with open(shift, "r+b") as file:
            file.write(struct.pack("q", seconds))

    return Daemon(start, command, scratch / "log", env=variables), set_clock


@pytest.mark.statistical
def test_a_program_that_is_newer_than_the_clock_has_its_names(shifted, chain):
    daemon, set_clock = shifted
    set_clock(-86400)
    run(chain, 0.3, check=True)
    daemon.catch_up()
    daemon.folded("comm=chain").assert_chain("a", "b", "spin", least=0.9)


def test_a_clock_that_is_set_overwrites_nothing(shifted, scratch):
    daemon, set_clock = shifted
    for seconds in -1, 600, 0:
        wait_for_windows(daemon, 1)
        daemon.catch_up()
        set_clock(seconds)
    daemon.process.terminate()
    assert daemon.process.wait() == 0

    names = [[*map(int, re.findall(r"\d+", path.name))] for path in scratch.glob("data/v1/*.0s.*")]
    names.sort(key=lambda name: name[2])
    assert [name[2] - names[0][2] for name in names] == list(range(len(names)))
    assert all(0 < end - begin <= 1e9 for begin, end, *_ in names)
    steps = [round((after[0] - before[1]) / 1e9) for before, after in zip(names, names[1:])]
    assert [step for step in steps if step] == [-1, 601, -600]


def test_a_rollup_makes_no_false_gap_and_is_not_added_to_its_parts(start_daemon, scratch, prefix):
    shutil.copytree(FIXTURE / "v1", scratch / "v1")
    run("chown", "-R", "nobody", scratch / "v1")
    daemon = start_daemon("--data-dir", scratch, "--user", "nobody", *UNTOUCHED)

    reply = daemon.request("/profile?from=2026-01-01T02:59:52Z&to=2026-01-01T03:01:30Z")
    assert reply.headers["X-Smolder-Range"].startswith("2026-01-01T03:00:00")
    assert "X-Smolder-Gaps" not in reply.headers

    files = run(
        prefix / "bin" / "flamegraph",
        "--format",
        "folded",
        "--column",
        "cpu",
        *(FIXTURE / "v1").iterdir(),
    )
    assert Folded.parse(files.stdout).seconds == daemon.folded(STORED).seconds > 0
    assert "left out 2 of the files" in files.stderr
