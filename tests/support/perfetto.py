"""Has protoc decode a Perfetto file, and asserts the rules that Perfetto's importer relies on."""
import ast
import subprocess
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
REALTIME, BOOTTIME = 1, 6
PAYLOADS = {"track_event", "track_descriptor", "clock_snapshot", "perf_sample"}
REPEATED = {"packet", "clocks", "frame_ids", "path_string_ids", "debug_annotations"}
REPEATED |= {"flow_ids", "terminating_flow_ids"}


def parse_value(value):
    if value[0] == '"':
        return ast.literal_eval("b" + value).decode()
    return int(value) if value.lstrip("-").isdigit() else value == "true" or float(value)


def decode(contents):
    command = ["protoc", "--decode=Trace", "-I", Path(__file__).parent, "perfetto.proto"]
    result = subprocess.run(command, input=contents, capture_output=True, check=True)
    assert not result.stderr, result.stderr

    nest = [{}]
    for line in result.stdout.decode().splitlines():
        name, _, value = line.strip().partition(" ")
        if name == "}":
            nest.pop()
            continue

        # protoc shows an unknown field, or one of the wrong wire type, by its number.
        name, item = name.rstrip(":"), {} if value == "{" else parse_value(value)
        assert not name.isdigit(), line
        if name in REPEATED:
            nest[-1].setdefault(name, []).append(item)
        else:
            assert name not in nest[-1]
            nest[-1][name] = item
        nest += [item] * (value == "{")
    return nest[0]["packet"]


class Timeline:
    """Times count from the snapshot. A slice's track is its names from the top, joined by '/'."""

    def __init__(self, contents):
        self.interned, self.tracks = defaultdict(dict), {}
        self.slices, self.counters, self.samples, self.arrows = [], [], [], []
        self.open, self.flows, self.latest = defaultdict(list), {}, None

        first, *rest = decode(contents)
        assert first["sequence_flags"] & 1 and first["trusted_packet_sequence_id"]
        clocks = {c["clock_id"]: c["timestamp"] for c in first["clock_snapshot"]["clocks"]}
        assert first["clock_snapshot"]["primary_trace_clock"] == BOOTTIME
        self.origin, self.unix_origin = clocks[BOOTTIME], clocks[REALTIME]

        for packet in rest:
            assert packet["trusted_packet_sequence_id"] == first["trusted_packet_sequence_id"]
            assert packet["sequence_flags"] == 2 and "timestamp_clock_id" not in packet
            assert len(PAYLOADS & set(packet)) <= 1
            self.take(packet)
        assert not any(self.open.values()), "a slice never ends"
        assert not any(self.flows.values()), "an arrow leads nowhere"

    def take(self, packet):
        for table, entry in packet.get("interned_data", {}).items():
            assert entry["iid"] >= 1 and entry["iid"] not in self.interned[table]
            self.interned[table][entry["iid"]] = self.resolve(table, entry)
        if "track_descriptor" in packet:
            self.declare(packet["track_descriptor"])
        if "track_event" in packet or "perf_sample" in packet:
            time = packet["timestamp"] - self.origin
            assert self.latest is None or time >= self.latest
            self.latest = time
        if "track_event" in packet:
            self.draw(time, packet["track_event"])
        if sample := packet.get("perf_sample"):
            stack = self.interned["callstacks"][sample["callstack_iid"]]
            self.samples.append((time, sample["tid"], stack))

    def resolve(self, table, entry):
        """Each look-up fails if an id is used before it is defined."""
        if table == "callstacks":
            return ";".join(self.interned["frames"][id] for id in entry["frame_ids"])
        if table == "mappings":
            return [self.interned["mapping_paths"][id] for id in entry["path_string_ids"]]
        if table == "frames":
            assert self.interned["mappings"][entry["mapping_id"]] and "rel_pc" in entry
            assert entry.get("source_path_iid") in (None, *self.interned["source_paths"])
            return self.interned["function_names"][entry["function_name_id"]]
        return entry["str"]

    def declare(self, track):
        assert track["uuid"] and track["uuid"] not in self.tracks and self.latest is None
        if "thread" in track:
            path = f"{track['thread'].get('thread_name')} {track['thread']['tid']}"
        elif "process" in track:
            path = f"process {track['process'].get('process_name')} {track['process']['pid']}"
        elif "parent_uuid" in track:
            path = f"{self.tracks[track['parent_uuid']]['path']}/{track['name']}"
        else:
            path = track["name"]
        self.tracks[track["uuid"]] = {**track, "path": path}

    def draw(self, time, event):
        uuid = event["track_uuid"]
        track = self.tracks[uuid]["path"]
        assert ("counter" in self.tracks[uuid]) == (event["type"] == COUNTER)
        if event["type"] == COUNTER:
            self.counters.append((track, time, event["double_counter_value"]))
        elif event["type"] == END:
            self.open[uuid].pop().end = time
        else:
            item = SimpleNamespace(track=track, uuid=uuid, begin=time, end=time, args={})
            item.name, item.depth = self.interned["event_names"][event["name_iid"]], len(
                self.open[uuid]
            )
            if "callstack_iid" in event:
                item.stack = self.interned["callstacks"][event["callstack_iid"]]
            for annotation in event.get("debug_annotations", []):
                name = self.interned["debug_annotation_names"][annotation.pop("name_iid")]
                (item.args[name],) = annotation.values()

            assert event["type"] in (BEGIN, INSTANT)
            self.open[uuid] += [item] * (event["type"] == BEGIN)
            self.slices.append(item)
            self.connect(item, event)

    def connect(self, item, event):
        """An id that came a third time would make a chain, not a fan."""
        for flow in event.get("terminating_flow_ids", []):
            assert self.flows[flow]
            self.arrows.append((self.flows[flow], item))
            self.flows[flow] = None
        for flow in event.get("flow_ids", []):
            assert flow not in self.flows
            self.flows[flow] = item

    def on(self, track):
        return [(item.name, item.begin, item.end) for item in self.slices if item.track == track]

    def named(self, name):
        return [item for item in self.slices if item.name == name]
