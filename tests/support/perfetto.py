"""Has protoc decode a Perfetto file, and asserts the rules that Perfetto's importer relies on.

It uses our own schema, which tests/e2e/viewers checks against Perfetto's.
"""
import ast
import subprocess
from collections import defaultdict
from types import SimpleNamespace

from support.workloads import ROOT

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
REALTIME, BOOTTIME = 1, 6
PAYLOADS = {"event", "track", "clock_snapshot", "sample"}
REPEATED = {"packets", "clocks", "flows", "ended_flows", "annotations"}
# In an interned entry these are lists of ids. In a packet's table of them, each is one entry.
LISTS_IN_ENTRIES = {"frames", "path_parts"}


def parse_value(name, value):
    if value[0] == '"':
        contents = ast.literal_eval("b" + value)
        return contents if name == "bytes" else contents.decode()
    return int(value) if value.lstrip("-").isdigit() else value == "true" or float(value)


def decode(contents):
    folder = ROOT / "lib/trace/export/perfetto"
    command = ["protoc", "--decode=perfetto.File", "-I", folder, "perfetto.proto"]
    result = subprocess.run(command, input=contents, capture_output=True, check=True)
    assert not result.stderr, result.stderr

    nest = [{}]
    for line in result.stdout.decode().splitlines():
        name, _, value = line.strip().partition(" ")
        if name == "}":
            nest.pop()
            continue

        # protoc shows an unknown field, or one of the wrong wire type, by its number.
        name = name.rstrip(":")
        item = {} if value == "{" else parse_value(name, value)
        assert not name.isdigit(), line
        if name in REPEATED or (name in LISTS_IN_ENTRIES and value != "{"):
            nest[-1].setdefault(name, []).append(item)
        else:
            assert name not in nest[-1]
            nest[-1][name] = item
        nest += [item] * (value == "{")
    return nest[0]["packets"]


class Timeline:
    """Times count from the snapshot. A slice's track is its names from the top, joined by '/'."""

    def __init__(self, contents):
        self.interned, self.tracks = defaultdict(dict), {}
        self.slices, self.counters, self.samples, self.arrows = [], [], [], []
        self.open, self.flows, self.latest = defaultdict(list), {}, None

        first, *rest = decode(contents)
        assert first["sequence_flags"] & 1 and first["sequence"]
        clocks = {c["id"]: c["timestamp"] for c in first["clock_snapshot"]["clocks"]}
        assert first["clock_snapshot"]["primary"] == BOOTTIME
        self.origin, self.unix_origin = clocks[BOOTTIME], clocks[REALTIME]

        for packet in rest:
            assert packet["sequence"] == first["sequence"]
            assert packet["sequence_flags"] == 2
            assert len(PAYLOADS & set(packet)) <= 1
            self.take(packet)
        assert not any(self.open.values()), "a slice never ends"
        assert not any(self.flows.values()), "an arrow leads nowhere"

    def take(self, packet):
        for table, entry in packet.get("interned", {}).items():
            assert entry["id"] >= 1 and entry["id"] not in self.interned[table]
            self.interned[table][entry["id"]] = self.resolve(table, entry)
        if "track" in packet:
            self.declare(packet["track"])
        if "event" in packet or "sample" in packet:
            time = packet["timestamp"] - self.origin
            assert self.latest is None or time >= self.latest
            self.latest = time
        if "event" in packet:
            self.draw(time, packet["event"])
        if sample := packet.get("sample"):
            stack = self.interned["callstacks"][sample["callstack"]]
            self.samples.append((time, sample["tid"], stack))

    def resolve(self, table, entry):
        """Each look-up fails if an id is used before it is defined."""
        if table == "callstacks":
            return ";".join(self.interned["frames"][id] for id in entry["frames"])
        if table == "build_ids":
            return entry["bytes"]
        if table == "mappings":
            assert entry.get("build_id") in (None, *self.interned["build_ids"])
            return [self.interned["path_parts"][id] for id in entry["path_parts"]]
        if table == "frames":
            assert self.interned["mappings"][entry["mapping"]] and "offset" in entry
            assert entry.get("source_path") in (None, *self.interned["source_paths"])
            return self.interned["function_names"][entry["function_name"]]
        return entry["text"]

    def declare(self, track):
        assert track["uuid"] and track["uuid"] not in self.tracks and self.latest is None
        if "thread" in track:
            path = f"{track['thread'].get('name')} {track['thread']['tid']}"
        elif "process" in track:
            path = f"process {track['process'].get('name')} {track['process']['pid']}"
        elif "parent" in track:
            path = f"{self.tracks[track['parent']]['path']}/{track['name']}"
        else:
            path = track["name"]
        self.tracks[track["uuid"]] = {**track, "path": path}

    def draw(self, time, event):
        uuid = event["track"]
        track = self.tracks[uuid]["path"]
        assert ("counter" in self.tracks[uuid]) == (event["type"] == COUNTER)
        if event["type"] == COUNTER:
            self.counters.append((track, time, event["counter_value"]))
        elif event["type"] == END:
            self.open[uuid].pop().end = time
        else:
            item = SimpleNamespace(track=track, uuid=uuid, begin=time, end=time, args={})
            item.name, item.depth = self.interned["event_names"][event["name"]], len(
                self.open[uuid]
            )
            if "callstack" in event:
                item.stack = self.interned["callstacks"][event["callstack"]]
            for annotation in event.get("annotations", []):
                name = self.interned["annotation_names"][annotation.pop("name")]
                (item.args[name],) = annotation.values()

            assert event["type"] in (BEGIN, INSTANT)
            self.open[uuid] += [item] * (event["type"] == BEGIN)
            self.slices.append(item)
            self.connect(item, event)

    def connect(self, item, event):
        """An id that came a third time would make a chain, not a fan."""
        for flow in event.get("ended_flows", []):
            assert self.flows[flow]
            self.arrows.append((self.flows[flow], item))
            self.flows[flow] = None
        for flow in event.get("flows", []):
            assert flow not in self.flows
            self.flows[flow] = item

    def on(self, track):
        return [(item.name, item.begin, item.end) for item in self.slices if item.track == track]

    def named(self, name):
        return [item for item in self.slices if item.name == name]
