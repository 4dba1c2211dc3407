"""The type await, on Go programs, and what is common to every runtime with tasks."""
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter, defaultdict

import pytest

from support.debug_files import line_of
from support.folded import Folded
from support.programs import run, wait_until
from support.pushing import drain, stored
from support.workloads import GO, ROOT, SOURCES, compile_go, conda_environment

AWAIT = "await:await:nanoseconds:await:nanoseconds"
STRIPPED = "-ldflags=-s -w"

# Each version builds its own standard library first, which takes a while.
EVERY_VERSION = ["1.18", "1.20", "1.21", "1.22", "1.23", "1.24", "1.25", "1.26"]
VERSIONS = EVERY_VERSION if os.environ.get("SMOLDER_GOS") == "conda-forge" else []

CAUSES = {
    "onMutex": "lock",
    "onReadLock": "lock",
    "onWaitGroup": "lock",
    "onCondition": "lock",
    "onReceive": "channel",
    "onSend": "channel",
    "onNothing": "channel",
    "onSelect": "channel",
    "onSleep": "timer",
    "main": "timer",
    "onAccept": "network",
    "onDownload": "network",
    "onPipe": "pipe",
    "descend": "channel",
}


@pytest.fixture(scope="module")
def build(prefix):
    def build_one(version, *flags, cgo=0):
        output = prefix / "parked" / "".join(filter(str.isalnum, f"{version}{flags}")) / "parked"
        go = GO
        if version != "debian":
            go = conda_environment(f"go{version}", f"go-nocgo={version}") / "go/bin/go"
        return compile_go("./parked", output, prefix, cgo, *flags, go=go)

    return build_one


@pytest.fixture(scope="module")
def parked(build):
    return build("debian", STRIPPED)


@pytest.fixture
def start_parked(start, parked):
    def start_one(mode, *arguments, program=parked, **options):
        process = start(program, mode, 600, *arguments, stdout=subprocess.PIPE, **options)
        assert process.stdout.readline() == b"ready\n"
        return process

    return start_one


@pytest.fixture
def record_tasks(start_recorder):
    return lambda *arguments: start_recorder("-t", "await", *arguments).finish()


def assert_every_cause(profile):
    """Each goroutine of the mode `causes` waits all the time, and no other may appear."""
    seconds, causes = Counter(), defaultdict(set)
    for sample in profile.samples:
        own = [frame.name for frame in sample.frames if frame.name.startswith("main.")]
        assert own, sample
        name = own[-1].split(".")[1]
        seconds[name] += sample.values[-1] / 1e9
        causes[name].add(sample.labels["cause"])

    assert causes == {name: {cause} for name, cause in CAUSES.items()}
    assert seconds == pytest.approx(dict.fromkeys(CAUSES, profile.duration / 1e9), rel=0.1)


@pytest.mark.statistical
def test_a_commands_totals_match_its_own_clock(record_tasks, parked):
    recording = record_tasks("--", parked, "service", 3)
    assert recording.pprof.types[-1] == ("await", "nanoseconds")
    recording.folded.assert_whole()

    for name, seconds in (line.split() for line in recording.stdout.splitlines()[1:]):
        measured = recording.folded.under(f"main.{name}").seconds
        print(f"figure: {name}: {measured:.2f} s, and {float(seconds):.2f} s by its own clock")
        assert measured == pytest.approx(float(seconds), rel=0.1)

    lines = {
        frame.line
        for sample in recording.pprof.samples
        for frame in sample.frames
        if frame.name == "main.updateLedger" and sample.labels["cause"] == "lock"
    }
    assert lines == {line_of("lock line", SOURCES / "go/parked/main.go")}


def test_the_first_screen_names_what_is_blocked(smolder, start_parked):
    table = run(smolder, "record", "-t", "await", "-d", 1, "-p", start_parked("service").pid).stdout
    screen = "\n".join(table.splitlines()[:24])
    assert "updateLedger" in screen and "enqueue" in screen, table


@pytest.mark.parametrize(
    "version, flags",
    [("debian", [STRIPPED]), ("debian", [f"{STRIPPED} -linkmode=external"])]
    + [(version, ["-buildmode=pie", STRIPPED]) for version in ["debian", *VERSIONS]],
    ids=str,
)
def test_each_wait_has_its_cause(record_tasks, start_parked, build, version, flags):
    program = build(version, *flags, cgo=int("external" in flags[0]))
    process = start_parked("causes", program=program)
    recording = record_tasks("-d", 0.5, "-p", process.pid)

    assert_every_cause(recording.pprof)
    assert recording.folded.unfinished.stacks == recording.folded.under("main.descend").stacks
    assert recording.pprof.label_values("pid") == {process.pid}
    assert recording.pprof.label_values("exe") == {str(program)}
    assert recording.pprof.label_values("tid") == {None}


@pytest.mark.parametrize("version", ["debian", *VERSIONS])
def test_the_offsets_are_those_in_gos_own_dwarf(build, version):
    program = build(version, "-buildmode=pie")
    dump = subprocess.Popen(["readelf", "-wi", program], stdout=subprocess.PIPE, text=True)
    with dump:
        offsets, structure, member = defaultdict(dict), None, None
        for line in dump.stdout:
            if line.startswith(" <1>"):
                if structure == "runtime.gobuf" and "runtime.g" in offsets:
                    break
                structure = None
            elif "DW_AT_name" in line:
                member = line.split()[-1]
                structure = structure or member
            elif "DW_AT_data_member_location" in line:
                offsets[structure][member] = int(line.split()[-1])
        dump.kill()

    header = (ROOT / "lib/runtime/go/layout.h").read_text()
    ours = {name: int(value) for name, value in re.findall(r"#define GO_G_(\w+) (\d+)", header)}
    g, saved = offsets["runtime.g"], offsets["runtime.gobuf"]
    assert (ours["STACK_LOW"], ours["THREAD"]) == (g["stack"], g["m"])
    assert [ours[name] - g["sched"] for name in ("SAVED_SP", "SAVED_PC", "SELF")] == [
        saved[name] for name in ("sp", "pc", "g")
    ]
    assert ours["STATUS"] == g["atomicstatus"] - g["stktopsp"]
    assert ours["ID"] == g["goid"] - g["stktopsp"]
    assert 0 < g["trackingSeq"] - g["stktopsp"] < ours["TAIL_SIZE"]


@pytest.mark.statistical
def test_a_crowd_is_sampled_without_bias(record_tasks, start_parked):
    recording = record_tasks("-d", 2, "-p", start_parked("crowd", 100_000).pid)
    seconds = recording.pprof.duration / 1e9
    samples = sum(sample.values[0] for sample in recording.pprof.samples)

    assert 100 < samples < 100_000
    assert recording.folded.seconds == pytest.approx(100_000 * seconds, rel=0.02)
    share = recording.folded.share(recording.folded.under("main.inMinority"))
    assert share == pytest.approx(0.1, abs=5 * (0.09 / samples) ** 0.5)


def test_a_stack_that_changes_while_it_is_read_is_never_shown(record_tasks, parked):
    recording = record_tasks("--", parked, "churn", 1.5)
    profile = recording.folded

    whole = (
        r"^parked;runtime\.goexit;main\.churn\.func\d;main\.(left|right)Outer;(main\.descend;){41}"
        r"main\.\1Outer\.func1;main\.\1Inner;runtime\.chanrecv1;runtime\.chanrecv;runtime\.gopark$"
    )
    assert profile.matching(whole).stacks
    assert not profile.matching("Inner").without(whole).without(r"runtime\.mallocgc").stacks
    assert not profile.unfinished.without(r"^parked;\[lost: task changed while read\]$").stacks
    assert all("cause" in sample.labels for sample in recording.pprof.samples)


@pytest.mark.parametrize(
    "old, new",
    [(b"runtime.allgadd\0", b"runtime.allgxxx\0"), (b"go1.19", b"go1.17"), (b"go1.19", b"go1.23")],
    ids=["no list", "too old", "another layout"],
)
def test_an_unsupported_build_is_reported_once_and_shows_nothing(
    record_tasks, start_parked, parked, scratch, old, new
):
    program = scratch / "odd"
    assert old in parked.read_bytes()
    program.write_bytes(parked.read_bytes().replace(old, new))
    program.chmod(0o755)

    pids = ",".join(str(start_parked("service", program=program).pid) for _ in range(2))
    recording = record_tasks("-d", 0.5, "-p", pids)
    assert recording.stderr.count(f"cannot read the goroutines of {program}") == 1
    assert "2 (tasks of an unsupported build)" in recording.stderr
    assert not recording.folded.stacks


def test_a_default_daemon_reads_tasks_only_during_a_request(start_daemon, start_parked):
    start_parked("crowd", 10, user=65534, env={"RANK": "3"})
    daemon = start_daemon("--window", "1s", "--env-label", "RANK=rank")
    daemon.catch_up()
    assert daemon.status()["pids"]["task_reader"] is None

    profile = daemon.pprof("type=await&seconds=1&comm=parked")
    assert profile.seconds == pytest.approx(11, rel=0.1)
    assert [profile.label_values(key) for key in ("uid", "rank")] == [{65534}, {"3"}]

    for past in "", "&from=now-1m":
        reply = daemon.request(f"/profile?type=await{past}")
        assert reply.status == 400 and b"await was not recorded" in reply.body

    def has_no_reader():
        daemon.catch_up()
        return daemon.status()["pids"]["task_reader"] is None

    wait_until(has_no_reader, "the reader has ended")


def test_an_abandoned_request_stops_the_reading(start_daemon, start_parked):
    start_parked("service")
    daemon = start_daemon()

    def find_reader():
        daemon.catch_up()
        return daemon.status()["pids"]["task_reader"]

    host, port = daemon.address.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"GET /debug/pprof/await?seconds=3600 HTTP/1.0\r\n\r\n")
        wait_until(find_reader, "tasks are read")
    wait_until(lambda: not find_reader(), "the reader has ended")


def test_the_latency_preset_stores_and_pushes_them(
    start_daemon, start_parked, receiver, prefix, scratch
):
    options = "--data-dir", scratch / "data", "--window", "1s", "--push-url", receiver.url
    daemon = start_daemon("--preset", "latency", *options)
    process = start_parked("crowd", 10)
    time.sleep(1)

    # A reader that dies is replaced.
    daemon.catch_up()
    os.kill(wait_until(lambda: daemon.status()["pids"]["task_reader"], "it reads"), signal.SIGKILL)
    asleep = daemon.pprof("type=await&seconds=1&label=cause=timer")
    assert asleep.label_values("cause") == {"timer"} and asleep.seconds > 1
    process.kill()
    drain(daemon)

    total = stored(daemon, "type=await&label=service=parked")
    receiver.compact()
    assert receiver.total(AWAIT, service_name="parked") == total > 20e9

    (scratch / "tasks.pb.gz").write_bytes(daemon.get("/profile?type=await&from=now-1h&comm=parked"))
    text = run(prefix / "bin/flamegraph", scratch / "tasks.pb.gz", "--format", "folded").stdout
    assert Folded.parse(text).seconds == pytest.approx(total / 1e9)


@pytest.mark.statistical
def test_a_tenant_with_many_processes_does_not_slow_anothers_readings(
    record_tasks, start_parked, parked, scratch
):
    many = shutil.copy(parked, scratch / "many")
    crowd = [start_parked("crowd", 200, program=many, user=65534) for _ in range(48)]
    lone = start_parked("crowd", 10)
    profile = record_tasks("-d", 2, "-p", ",".join(str(each.pid) for each in [*crowd, lone])).pprof

    readings, seconds = Counter(), Counter()
    for sample in profile.samples:
        seconds[sample.labels["comm"]] += sample.values[-1] / 1e9
        readings[sample.labels["pid"]] += sample.values[0] / (128 if sample.labels["uid"] else 11)

    expected = {"many": 48 * 201, "parked": 11}
    assert {comm: total / profile.duration * 1e9 for comm, total in seconds.items()} == (
        pytest.approx(expected, rel=0.1)
    )
    assert readings[lone.pid] > 4 * max(readings[each.pid] for each in crowd)
