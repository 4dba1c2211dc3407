"""Perfetto's own trace processor opens our exports, and its own schema reads the newer fields."""
import gzip
import shutil
import sys
from collections import Counter, defaultdict

import pytest

from support.perfetto_viewer import load_schema, open_viewer
from support.programs import run
from support.sample_trace import make_sample_trace
from support.trace_writer import MS, ORIGIN, UNIX_ORIGIN
from support.workloads import BUILD, compile_workload

# By Perfetto's names: every field that lib/trace/export/perfetto/perfetto.proto declares.
FIELDS = """
    Trace packet
    TracePacket clock_snapshot timestamp trusted_packet_sequence_id track_event interned_data
    TracePacket sequence_flags track_descriptor perf_sample first_packet_on_sequence
    ClockSnapshot clocks primary_trace_clock
    Clock clock_id timestamp
    TrackDescriptor uuid name process thread parent_uuid counter child_ordering sibling_order_rank
    ProcessDescriptor pid process_name
    ThreadDescriptor pid tid thread_name
    TrackEvent debug_annotations type name_iid track_uuid double_counter_value flow_ids
    TrackEvent terminating_flow_ids callstack_iid
    DebugAnnotation name_iid uint_value int_value string_value pointer_value
    PerfSample cpu pid tid callstack_iid cpu_mode
    InternedData event_names debug_annotation_names function_names frames callstacks build_ids
    InternedData mapping_paths source_paths mappings
    EventName iid name
    DebugAnnotationName iid name
    InternedString iid str
    Mapping iid build_id path_string_ids
    Frame iid function_name_id mapping_id rel_pc source_path_iid line_number
    Callstack iid frame_ids
"""

SLICES = f"""
    select slice.name, (ts - {ORIGIN}) / 1e6, (ts + dur - {ORIGIN}) / 1e6
    from slice join track on track.id = track_id where {{}} order by ts, depth
"""

SAMPLES = """
    with recursive walk(sample, parent, stack) as (
        select id, callsite_id, '' from perf_sample
        union all
        select sample, site.parent_id, frame.name || ';' || stack from walk
        join stack_profile_callsite site on site.id = parent
        join stack_profile_frame frame on frame.id = site.frame_id)
    select ts, tid, rtrim(stack, ';') from walk
    join perf_sample on perf_sample.id = sample join thread using (utid)
    where parent is null order by ts
"""

FLOWS = """
    from flow join slice source on source.id = slice_out join slice target on target.id = slice_in
"""

# Each spends its time on its second line, and then the first imports the second.
MODULE = """import time
while time.process_time() < {}: pass
"""


@pytest.fixture(scope="module")
def viewer():
    with open_viewer() as opened:
        yield opened


@pytest.fixture(scope="module")
def schema():
    return load_schema()


@pytest.fixture
def export(smolder):
    def export_one(trace, *options, suffix=".pftrace"):
        output = trace.with_suffix(suffix)
        run(smolder, "trace", "export", trace, "-o", output, *options, check=True)
        return output.read_bytes()

    return export_one


@pytest.fixture
def sample(scratch):
    return make_sample_trace().save(scratch / "sample.trace")


@pytest.fixture
def show(viewer, schema):
    """Opens a file, and allows only the error that version 52 gives for a slice's stack."""

    def show_one(contents):
        packets = schema.Trace.FromString(contents).packet
        newer = sum(packet.track_event.HasField("callstack_iid") for packet in packets)

        viewer.open(contents)
        assert viewer.errors() == ({"unknown_extension_fields": newer} if newer else {})

    return show_one


@pytest.fixture
def python_trace(start_tracer, scratch):
    (scratch / "first.py").write_text(MODULE.format(0.3) + "import second\n")
    (scratch / "second.py").write_text(MODULE.format(0.6))
    tracer = start_tracer("--", sys.executable, "-B", scratch / "first.py")
    return tracer.path, tracer.finish()


def fields_in(message):
    """The names of those that are set, at any depth. None may be unknown or of a wrong type."""
    from google.protobuf.unknown_fields import UnknownFieldSet

    assert len(UnknownFieldSet(message)) == 0, message
    names = set()
    for field, value in message.ListFields():
        names.add((message.DESCRIPTOR.name, field.name))
        if field.message_type:
            names.update(*map(fields_in, value if field.is_repeated else [value]))
    return names


def interned(packets, table):
    return {e.iid: e for packet in packets for e in getattr(packet.interned_data, table)}


def on_track(viewer, name, tid):
    """The slices of one of a thread's tracks."""
    tracks = f"select thread_track.id from thread_track join thread using (utid) where tid = {tid}"
    return viewer.query(SLICES.format(f"track.name = '{name}' and track.id in ({tracks})"))


def test_the_only_import_error_is_for_the_stacks_of_slices(viewer, schema, export, sample, show):
    show(export(sample))
    assert viewer.errors() == {"unknown_extension_fields": 6}

    trace = schema.Trace.FromString(export(sample))
    for packet in trace.packet:
        if packet.HasField("track_event"):
            packet.track_event.ClearField("callstack_iid")
    viewer.open(trace.SerializeToString())
    assert viewer.errors() == {}


def test_sql_finds_the_slices_flows_samples_and_counters(viewer, export, sample, show):
    show(export(sample))

    assert on_track(viewer, "state", 10) == [
        ("running", 1, 105),
        ("blocked: io", 105, 305),
        ("runnable", 305, 309),
        ("running", 309, 310),
        ("runnable", 310, 315),
        ("unknown", 315, 500),
    ]
    assert viewer.query(SLICES.format("slice.name glob 'serve *' or slice.name glob 'job *'")) == [
        ("serve 1", 10, 12),
        ("serve 2", 100, 320),
        ("serve 3", 400, 403),
        ("job {4}", 410, 430),
        ("job {5}", 420, 445),
    ]
    assert viewer.query(SLICES.format("track.name = 'CPU 2'")) == [("client", 3, 201)]

    ends = f"source.name, source.ts - {ORIGIN}, target.name, target.ts - {ORIGIN}"
    assert viewer.query(f"select {ends} {FLOWS} order by target.ts") == [
        ("GPU launch", 50 * MS, "early", 50 * MS),
        ("GPU launch", 50 * MS, "left", 60 * MS),
        ("GPU launch", 50 * MS, "right", 61 * MS),
        ("wakeup", 305 * MS, "running", 309 * MS),
    ]
    assert viewer.query(SAMPLES) == [
        (ORIGIN + 11 * MS, 10, "main;serve;parse"),
        (ORIGIN + 102 * MS, 10, "main;serve;inlined;compute"),
        (ORIGIN + 150 * MS, 20, "main;spin"),
    ]
    counters = "counter join track on track.id = track_id where name = 'cycles' order by ts"
    assert viewer.query(f"select ts - {ORIGIN}, value from {counters}") == [
        (309 * MS, 5e6),
        (310 * MS, 0),
    ]


def test_sql_finds_the_names_arguments_and_clock(viewer, export, sample):
    viewer.open(export(sample, suffix=".pftrace.gz"))

    threads = "thread join process using (upid) where tid > 0 order by tid"
    assert viewer.query(f"select tid, thread.name, pid, process.name from {threads}") == [
        (10, "server", 10, "server"),
        (11, "disk", 10, "server"),
        (20, "client", 20, "client"),
    ]
    arguments = "slice join args using (arg_set_id) where name = 'serve 2' and key glob 'debug.*'"
    assert dict(viewer.query(f"select key, int_value from {arguments}")) == {
        "debug.id": 2,
        "debug.ret": -5,
        "debug.end_id": 9,
    }
    assert viewer.query(f"select to_realtime({ORIGIN})") == [(UNIX_ORIGIN,)]
    assert gzip.decompress(export(sample, suffix=".pftrace.gz")) == export(sample)


def test_a_part_of_a_trace_opens_with_its_slices_clipped(viewer, export, sample, show):
    show(export(sample, "--from", "0.2", "--to", "0.307", "--pid", 10))
    assert on_track(viewer, "state", 10) == [("blocked: io", 200, 305), ("runnable", 305, 307)]


def test_a_real_recording_has_every_sample_and_no_open_slice(viewer, export, python_trace, show):
    path, timeline = python_trace
    show(export(path))

    recorded = [event for event in timeline.events if event["kind"] == "sample"]
    samples = viewer.query(SAMPLES)
    assert Counter(tid for _, tid, _ in samples) == Counter(event["tid"] for event in recorded)
    assert any(stack.count("<module>") == 2 for _, _, stack in samples)
    assert viewer.query("select count(*) > 0, min(dur) >= 0 from slice") == [(1, 1)]


def test_each_python_frame_keeps_its_own_file_and_line(viewer, schema, export, python_trace, show):
    """Version 52 shows which frames Perfetto merges. The schema gives their files and lines."""
    contents = export(python_trace[0])
    packets = schema.Trace.FromString(contents).packet
    names, paths = interned(packets, "function_names"), interned(packets, "source_paths")
    places = {
        frame.rel_pc: (paths[frame.source_path_iid].str.decode().split("/")[-1], frame.line_number)
        for frame in interned(packets, "frames").values()
        if names[frame.function_name_id].str.endswith(b"<module>")
    }

    show(contents)
    kept = viewer.query("select rel_pc from stack_profile_frame where name glob '*<module>'")
    assert {places[offset] for offset, in kept} >= {
        ("first.py", 2),
        ("first.py", 3),
        ("second.py", 2),
    }


def test_two_builds_at_one_path_and_a_function_inlined_into_itself_stay_apart(
    viewer, schema, export, start_tracer, scratch, show
):
    for number in 1, 2:
        flags = "-g", f"-Wl,--build-id=0x{number:040}"
        compile_workload("inlined_recursion.c", scratch / f"build-{number}", *flags)
    script = "for each in build-*; do cp $each new; mv new program; ./program; done"
    scratch.chmod(0o777)
    tracer = start_tracer("--", "sh", "-c", script, cwd=scratch)
    tracer.finish()

    contents = export(tracer.path)
    show(contents)
    builds = "select build_id from stack_profile_mapping where name glob '*/program*' order by 1"
    assert viewer.query(builds) == [(f"{number:040}",) for number in (1, 2)]

    packets = schema.Trace.FromString(contents).packet
    names, lines = interned(packets, "function_names"), defaultdict(set)
    for frame in interned(packets, "frames").values():
        if names[frame.function_name_id].str == b"descend":
            lines[frame.mapping_id, frame.rel_pc].add(frame.line_number)
    assert len(set().union(*lines.values())) > 1 and all(len(each) == 1 for each in lines.values())


def test_a_graph_launch_has_a_flow_to_each_kernel(viewer, export, start_tracer, scratch, show):
    double = shutil.copytree(BUILD / "tests" / "gpu", scratch / "double")
    tracer = start_tracer("--", double / "cases-13", "capture", "replay")
    tracer.finish()
    show(export(tracer.path))

    totals = "count(*), count(distinct source.id), min(source.name), sum(target.dur)"
    assert viewer.query(f"select {totals} {FLOWS} where target.name = 'node'") == [
        (1000, 1, "GPU launch", 1000 * 100)
    ]


def test_perfettos_schema_knows_every_field_that_we_write(schema, export, sample, python_trace):
    rows = [line.split() for line in FIELDS.strip().splitlines()]
    files = export(sample), export(python_trace[0])

    found = set().union(*(fields_in(schema.Trace.FromString(each)) for each in files))
    assert found == {(message, field) for message, *fields in rows for field in fields}


def test_perfettos_schema_reads_the_stack_of_a_wait(schema, export, sample):
    packets = schema.Trace.FromString(export(sample)).packet
    events, stacks = interned(packets, "event_names"), interned(packets, "callstacks")
    frames, names = interned(packets, "frames"), interned(packets, "function_names")

    assert [
        [names[frames[id].function_name_id].str for id in stacks[event.callstack_iid].frame_ids]
        for event in (packet.track_event for packet in packets)
        if event.name_iid and events[event.name_iid].name == "read"
    ] == [[b"main", b"serve", b"read"]] * 2
