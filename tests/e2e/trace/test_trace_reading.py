"""trace info, export and spans: on made-up traces for exact answers, then on real ones."""
import gzip
import json
import random
import resource
import subprocess
from collections import Counter

import jsonschema
import pytest

from support.perfetto import Timeline
from support.programs import run
from support.sample_trace import CLIENT, DISK, PROBES, SERVER, make_sample_trace
from support.trace_writer import EXITED, KINDS, MS, UNIX_ORIGIN, Trace, text
from support.workloads import ROOT

FIXTURE = ROOT / "tests/fixtures/trace/version-1.trace"


class Reader:
    def __init__(self, smolder, path):
        self.smolder, self.path = smolder, path

    def run(self, command, *options, status=0, **more):
        result = run(self.smolder, "trace", command, self.path, *options, **more)
        assert result.returncode == status, result.stderr
        return result

    def objects(self, command, *options):
        return [json.loads(line) for line in self.run(command, *options).stdout.splitlines()]

    def info(self):
        return self.objects("info", "--json")[0]

    def spans(self, *options):
        return self.objects("spans", "--json", *options)

    def ids(self, *options):
        return [span["args"]["id"] for span in self.spans(*options)]

    def lines(self, *options):
        return self.objects("export", "-o", "-", *options)

    def folded(self, *options):
        lines = self.run("export", "-o", "-", "--format", "folded", *options).stdout.splitlines()
        return Counter({stack: int(n) for stack, n in (line.rsplit(" ", 1) for line in lines)})

    def timeline(self, *options):
        output = self.path.with_suffix(".pftrace")
        self.run("export", "-o", output, *options)
        return Timeline(output.read_bytes())


@pytest.fixture
def read(smolder, scratch):
    return lambda trace: Reader(smolder, trace.save(scratch / "made.trace"))


@pytest.fixture
def sample(read):
    return read(make_sample_trace())


def split_of(span):
    parts = [span[f"{state}_ns"] for state in ("running", "runnable", "blocked", "unknown")]
    assert sum(parts) == span["latency_ns"] == span["end_ns"] - span["start_ns"]
    return [part / MS for part in parts]


def in_milliseconds(slices):
    return [(name, begin / MS, end / MS) for name, begin, end in slices]


def test_info_gives_the_duration_labels_counts_and_losses(sample):
    info, printed = sample.info(), sample.run("info", user="nobody").stdout
    assert info["kinds"] == Counter(KINDS[event.kind] for event in make_sample_trace().events)
    assert all(info["kinds"].values()) and info["losses"] == {"ring full": 17}
    assert (info["duration_ns"], info["ending"], info["labels"]) == (
        500 * MS,
        "whole",
        {"build": "42"},
    )
    assert (info["processes"], info["threads"], info["spans"]) == (2, 3, 5)
    for part in "2026-03-01T03:12:00.000000000Z", "500 ms", "build=42", "17 (ring full)":
        assert part in printed


def test_a_file_of_the_first_release_opens_whole(smolder, sample):
    stored = Reader(smolder, FIXTURE)
    assert stored.info()["ending"] == "whole"
    assert stored.lines() == sample.lines() and stored.folded() == sample.folded()
    assert "ring full" in run("zstd", "-dc", FIXTURE, check=True).stdout


def test_a_cut_or_damaged_file_is_read_up_to_there_and_says_so(sample):
    whole = sample.path.read_bytes()
    for contents, word in (whole[:-40], "cut"), (whole[:-40] + b"?" + whole[-39:], "damaged"):
        sample.path.write_bytes(contents)
        assert (sample.info()["ending"], sample.info()["duration_ns"]) == (word, 250 * MS)
        assert sample.ids() == [1] and word in sample.run("spans").stderr
        assert "unfinished" in sample.timeline().named("serve 2")[0].args


def test_what_is_no_trace_is_refused_by_name(sample):
    whole = sample.path.read_bytes()
    for contents, reason in (
        (b"", "empty"),
        (b"main 1\n", "not a trace"),
        (whole[:21] + b"\2\0\0\0", "newer"),
    ):
        sample.path.write_bytes(contents)
        assert reason in sample.run("info", status=1).stderr


def test_a_trace_may_come_through_a_pipe(smolder, sample):
    piped = run("sh", "-c", 'cat "$1" | "$0" trace spans -', smolder, sample.path, check=True)
    assert piped.stdout == sample.run("spans").stdout != ""


def test_the_slow_span_comes_first_with_its_arguments_and_its_time_split(sample):
    slow = sample.spans()[0]
    assert (slow["name"], slow["args"]) == ("serve 2", {"id": 2, "ret": -5, "end_id": 9})
    assert split_of(slow) == [11, 9, 200, 0]
    assert sample.run("spans").stdout.splitlines()[1].split()[:6] == [
        "0.100000000s",
        "0.320000000s",
        "220.000ms",
        "11.000ms",
        "9.000ms",
        "200.000ms",
    ]
    assert sample.folded("--from", slow["start"], "--to", slow["end"], "--tid", 10).most_common(
        1
    ) == [("main;serve;read", 200 * MS)]


@pytest.mark.parametrize(
    "options, ids",
    [
        ([], [2, 5, 4, 3, 1]),
        (["--reverse", "--top", 2], [1, 3]),
        (["--sort", "running"], [5, 4, 2, 3, 1]),
        (["--sort", "id", "--top", 1], [5]),
        (["--sort", "ret", "--reverse"], [2, 1, 3, 4, 5]),
        (["--filter", "latency>3ms"], [2, 5, 4]),
        (["--filter", "latency >= 3000us", "--filter", "name~serve"], [2, 3]),
        (["--filter", "args.id!=2", "--filter", "thread=server"], [4, 3, 1]),
        (["--filter", "ret<-1"], [2]),
        (["--filter", "name=job {5}"], [5]),
        (["--from", "319ms", "--to", "0.41"], [2, 3]),
        (["--tid", 11], [5]),
        (["--pid", 20], []),
    ],
)
def test_spans_are_sorted_and_filtered(sample, options, ids):
    assert sample.ids(*options) == ids


@pytest.mark.parametrize(
    "command, options, message",
    [
        ("spans", ["--filter", "latency"], "such as 'latency>1ms'"),
        ("spans", ["--filter", "latency>soon"], "a duration"),
        ("spans", ["--filter", "latency>1000"], "such as 20us"),
        ("spans", ["--filter", "latncy>1ms"], "'latncy'; the fields are latency"),
        ("spans", ["--filter", "id>1ms"], "'id' is a number"),
        ("spans", ["--sort", "size"], "thread, id, ret"),
        ("spans", ["--from", "2s", "--to", "1s"], "--to must be after --from"),
        ("export", ["-o", "out.png"], ".pftrace"),
        ("export", ["-o", "-", "--from", "yesterday"], "an offset"),
        ("export", ["-o", "-", "-t", "cpu"], "only to a profile"),
        ("export", [], "give -o"),
    ],
)
def test_a_mistake_is_explained(sample, command, options, message):
    assert message in sample.run(command, *options, status=2).stderr


def test_ends_are_paired_by_owner_and_depth(read):
    trace = Trace(PROBES)
    trace.span(SERVER, None, MS, depth=9)
    trace.span(SERVER, 2 * MS, 9 * MS, depth=1, id=1)
    trace.span(SERVER, 3 * MS, None, depth=2, id="thrown")
    trace.span(SERVER, 4 * MS, 5 * MS, depth=2, id=2)
    trace.span(SERVER, 6 * MS, None, depth=3, id="thrown")
    trace.span(SERVER, 10 * MS, None, link=500, id=3)
    trace.span(DISK, None, 14 * MS, link=500)
    trace.span(DISK, 15 * MS, None, id="never")
    reader = read(trace)
    assert [(span["args"]["id"], split_of(span)) for span in reader.spans()] == [
        (1, [7, 0, 0, 0]),
        (3, [0, 0, 0, 4]),
        (2, [1, 0, 0, 0]),
    ]
    assert "--unfinished lists: 3\n" in reader.run("spans").stderr
    unfinished = [span for span in reader.spans("--unfinished") if span.get("unfinished")]
    assert sorted(span["args"]["id"] for span in unfinished) == ["never", "thrown", "thrown"]
    assert "not in the trace: 1\n" in reader.run("spans").stderr


def test_a_goroutine_is_not_given_its_threads_time(read):
    trace = Trace(PROBES)
    trace.span(SERVER, MS, 5 * MS, link=500, id=1)
    assert [split_of(span) for span in read(trace).spans()] == [[0, 0, 0, 4]]
    assert "its thread may have run other goroutines" in read(trace).run("spans").stderr


def test_time_is_unknown_where_events_were_lost(read):
    trace = Trace(PROBES)
    trace.span(SERVER, MS, 20 * MS, id=1)
    trace.sleep(SERVER, 2 * MS, 10 * MS, 11 * MS)
    trace.add("lost", 4 * MS, duration=MS, value=2, data=text("ring full"))
    trace.span(SERVER, 30 * MS, 31 * MS, id=2)
    reader = read(trace)
    assert [(split_of(span), span["events_lost"]) for span in reader.spans()] == [
        ([10, 1, 0, 8], True),
        ([1, 0, 0, 0], False),
    ]
    assert ("unknown", 2 * MS, 10 * MS) in reader.timeline().on("None 10/state")


def test_a_reused_id_is_another_thread(read):
    trace = Trace(PROBES)
    for begin, name in (0, "first"), (10 * MS, "second"):
        trace.name(begin, CLIENT, name)
        trace.add("fork", begin, CLIENT)
        trace.add("switch_in", begin + MS, CLIENT)
        trace.span(CLIENT, *((2 * MS, None) if name == "first" else (None, 12 * MS)))
        trace.add("switch_out", begin + 3 * MS, CLIENT, detail=EXITED)
    reader = read(trace)
    assert reader.spans() == [] and reader.info()["processes"] == 2
    assert in_milliseconds(reader.timeline().on("second 20/state")) == [
        ("runnable", 10, 11),
        ("running", 11, 13),
    ]


def test_a_users_text_stays_text(read):
    trace = Trace([("uspan:\x1b[2J", "{id}", "")], labels={"key": "\x1b]0;title\7"})
    trace.span(SERVER, 0, MS, id=b"a\nb\x1b[2J\xc2\x9b\xff")
    for command in ["info"], ["spans"], ["spans", "--json"], ["export", "-o", "-"]:
        printed = read(trace).run(*command).stdout
        assert "[2J" in printed and printed.replace("\n", "").isprintable()
    assert len(read(trace).run("spans").stdout.splitlines()) == 2


def check_lines(reader, *options):
    schema = json.loads(run(reader.smolder, "trace", "export", "--json-schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    header, *events = reader.lines(*options)
    for line in header, *{tuple(event) + (event["kind"],): event for event in events}.values():
        validator.validate(line)

    assert not validator.is_valid({"kind": "wakeup", "time_ns": 0}) and header["kind"] == "header"
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)
    return events


def test_json_lines_hold_every_event_exactly(sample):
    events = check_lines(sample)
    by_kind = {event["kind"]: event for event in events}
    assert Counter(event["kind"] for event in events) == sample.info()["kinds"]
    assert by_kind["probe"]["args"] == {
        "low": -(2**63),
        "high": 2**64 - 1,
        "at": "0xffff800000001000",
        "gone": None,
        "text": 'café ?"\\\n\x1b[2J\x9b',
    }
    assert by_kind["counters"]["counters"] == {"cycles": 5e6, "ipc": None}
    assert (by_kind["wakeup"]["waker_tid"], by_kind["exit"]["code"]) == (11, 3)
    assert (by_kind["span_end"]["name"], by_kind["span_end"]["latency_ns"]) == ("job {5}", 25 * MS)


def test_json_lines_are_narrowed_and_clipped(sample):
    events = check_lines(sample, "--from", "2026-03-01T03:12:00.1Z", "--to", "0.2s", "--pid", 10)
    assert [event["kind"] for event in events] == ["span_begin", "sample", "switch_out", "wait"]
    assert events[1]["stack"] == ["main", "serve", "inlined", "compute"]
    assert (events[3]["duration_ns"], events[3]["value"], events[3]["clipped"]) == (
        95 * MS,
        95 * MS,
        True,
    )


def test_profiles_of_adjoining_ranges_add_up_to_the_whole(sample):
    assert sample.folded("-t", "cpu") == {
        "main;serve;parse": MS,
        "main;serve;inlined;compute": MS,
        "main;spin": MS,
        "[lost: ring full]": 10 * MS,
    }
    assert sample.folded("-t", "cpu", "--from", "0.125", "--to", "0.275", "--pid", 20) == {
        "main;spin": MS,
        "[lost: ring full]": MS,
    }
    assert sample.folded("-t", "gpu", "--to", "62ms")["main;[gpu:launch];left"] == 2 * MS
    for middle in "102ms", "0.277777777s", "1772334720.25":
        assert sample.folded("--to", middle) + sample.folded("--from", middle) == sample.folded()


def test_every_profile_format_is_written(sample, scratch):
    for extension in "html", "svg", "json", "txt", "folded", "pb.gz":
        sample.run("export", "-o", scratch / f"out.{extension}", "-t", "offcpu", "--from", "0.3")
        contents = (scratch / f"out.{extension}").read_bytes()
        assert b"offcpu" in (gzip.decompress(contents) if extension == "pb.gz" else contents) or (
            contents == b"main;serve;read 5000000\n"
        )
    assert "[no Python frames]" in sample.folded("--frames", "python")
    assert (
        "wall, cpu, offcpu"
        in sample.run("export", "-o", scratch / "a.txt", "-t", "x", status=1).stderr
    )


def test_perfetto_has_each_threads_states_and_each_cpus_turns(sample):
    timeline = sample.timeline()
    assert timeline.unix_origin == UNIX_ORIGIN
    assert in_milliseconds(timeline.on("server 10/state")) == [
        ("running", 1, 105),
        ("blocked: io", 105, 305),
        ("runnable", 305, 309),
        ("running", 309, 310),
        ("runnable", 310, 315),
        ("unknown", 315, 500),
    ]
    assert in_milliseconds(timeline.on("CPUs/CPU 2")) == [("client", 3, 201)]
    assert [item[0] for item in timeline.on("client 20")] == ["fork", "exec", "GPU launch", "exit"]
    assert timeline.on("CPUs/CPU 1 hard interrupts") == [("eth0", 21 * MS, 21 * MS + 1000)]
    assert timeline.on("CPUs/CPU 1 soft interrupts") and timeline.on("CPUs/CPU 3 queued work")
    assert timeline.counters == [
        ("server 10/cycles", 309 * MS, 5e6),
        ("server 10/cycles", 310 * MS, 0),
    ]
    assert timeline.named("lost: ring full")[0].args == {"count": 17, "cpu": 1}


def test_perfetto_has_spans_stacks_and_arrows(sample):
    timeline = sample.timeline()
    assert timeline.named("serve 2")[0].args == {"id": 2, "ret": -5, "end_id": 9}
    assert timeline.named("parse")[0].args["high"] == 2**64 - 1
    assert in_milliseconds(timeline.on("process server 10/jobs")) == [
        ("job {4}", 410, 430),
        ("job {5}", 420, 445),
    ]
    assert (102 * MS, 10, "main;serve;inlined;compute") in timeline.samples
    assert {wait.stack for wait in timeline.named("read")} == {"main;serve;read"}

    stream = "process client 20/GPU 0 stream 7"
    assert [(a.track, a.begin / MS, b.track, b.name, b.begin / MS) for a, b in timeline.arrows] == [
        ("client 20", 50, stream, "early", 50),
        ("client 20", 50, stream, "left", 60),
        ("client 20", 50, stream, "right", 61),
        ("disk 11", 305, "server 10/state", "running", 309),
    ]


def test_perfetto_slices_are_clipped_to_the_range(sample):
    timeline = sample.timeline("--from", "0.2", "--to", "0.307", "--pid", 10)
    assert in_milliseconds(timeline.on("server 10")) == [("serve 2", 200, 307)]
    assert in_milliseconds(timeline.on("server 10/state")) == [
        ("blocked: io", 200, 305),
        ("runnable", 305, 307),
    ]
    assert not [track for track in timeline.tracks.values() if "client" in track["path"]]


@pytest.mark.parametrize("bounds", [(0, 400), (100, 200)])
def test_spans_that_overlap_keep_their_own_ends_in_perfetto(read, bounds):
    """An end closes the latest slice on its track, so a span on the wrong one gets a wrong end."""
    generator, trace = random.Random(1), Trace(
        [("", "{id}", track) for track in ("", "", "a", "a")]
    )
    for number in range(1500):
        owner = generator.choice([(SERVER, 0), (DISK, 0), (SERVER, 7), (DISK, 8)])
        ends = generator.choice([(number // 4 * MS, None), (None, number // 4 * MS)])
        trace.span(owner[0], *ends, probe=generator.randrange(4), link=owner[1], id=number)

    reader, (low, high) = read(trace), (bound * MS for bound in bounds)
    options = "--from", f"{low}ns", "--to", f"{high}ns"
    spans = {
        (s["name"], max(s["start_ns"], low), min(s["end_ns"], high)) for s in reader.spans(*options)
    }
    drawn = [
        s for s in reader.timeline(*options).slices if "id" in s.args and "unfinished" not in s.args
    ]
    assert {(s.name, s.begin, s.end) for s in drawn} == spans and len(spans) > 150
    assert max(item.depth for item in drawn) > 1


def test_a_timeline_may_be_compressed(sample, scratch):
    sample.run("export", "-o", scratch / "out.pftrace.gz")
    assert Timeline(gzip.decompress((scratch / "out.pftrace.gz").read_bytes())).named("serve 1")


def test_a_failed_export_leaves_the_old_output_and_the_input(sample, scratch):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before = sample.path.read_bytes()
    for name in "old.pftrace", "old.ndjson", "old.html":
        (scratch / name).write_text("old")
        limited = {"preexec_fn": limit_files, "restore_signals": False}
        assert "too large" in sample.run("export", "-o", scratch / name, status=1, **limited).stderr
        assert "outside" in sample.run("export", "-o", scratch / name, "--from", 9, status=1).stderr
        assert (scratch / name).read_text() == "old"

    (scratch / "link.ndjson").symlink_to(sample.path)
    assert "itself" in sample.run("export", "-o", scratch / "link.ndjson", status=2).stderr
    assert sample.path.read_bytes() == before and len(list(scratch.iterdir())) == 5


def test_a_killed_export_leaves_nothing(smolder, start, scratch):
    trace, output = Trace(), scratch / "old.pftrace"
    for time in range(10000):
        trace.name(time * 100_000, SERVER, "a name that fills the pipe")
    output.write_text("old")
    process = start(smolder, "trace", "export", "-", "-o", output, stdin=subprocess.PIPE)

    # The pipe holds much less, so by the time this returns the export is under way.
    process.stdin.write(trace.save(scratch / "in.trace").read_bytes()[:-20])
    process.kill()
    process.wait()
    assert output.read_text() == "old" and len(list(scratch.iterdir())) == 2


def test_a_real_recording_is_read_in_every_form(smolder, workload, scratch):
    reader = Reader(smolder, scratch / "real.trace")
    probe = "uspan:serve (arg:0:s32/name(id))"
    command = workload("slow_request.c", "-foptimize-sibling-calls")
    recorded = run(smolder, "trace", "record", "-o", reader.path, "--probe", probe, "--", command)
    assert recorded.returncode == 0, recorded.stderr

    events, timeline, spans = (
        check_lines(reader),
        reader.timeline(),
        reader.spans("--sort", "blocked"),
    )
    assert sorted(span["args"]["id"] for span in spans) == list(range(100))
    assert spans[0]["args"]["id"] == 42 and split_of(spans[0])[2] > 45
    cause = reader.folded("--from", spans[0]["start"], "--to", spans[0]["end"], "-t", "offcpu")
    assert sum(time for stack, time in cause.items() if ";usleep;" in stack) > 45 * MS
    assert len(timeline.samples) == sum(event["kind"] == "sample" for event in events)
    assert len([item for item in timeline.slices if "id" in item.args]) == 100 and timeline.arrows
