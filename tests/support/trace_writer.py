"""Makes trace files from docs/commands/trace-files.md alone, so tests know every answer."""
import struct
import zlib
from collections import namedtuple

from support.synthetic import varint

KINDS = """name switch_out switch_in wakeup fork exec exit sample wait hard_interrupt soft_interrupt
    queued_work counters gpu_launch gpu_work probe span_begin span_end lost""".split()
PREEMPTED, SLEEP, IO, UNINTERRUPTIBLE, STOPPED, EXITED = range(6)
NO_CPU = 0xFFFF
ORIGIN, UNIX_ORIGIN, MS = 5_000_000_000_000, 1_772_334_720_000_000_000, 1_000_000
CHUNK = 250 * MS

Event = namedtuple("Event", "chunk time kind pid tid cpu detail duration value link total data")
Total = namedtuple("Total", "type stack pid tid state loss")


class Pointer(int):
    pass


def text(value):
    return (value if isinstance(value, bytes) else value.encode()) + b"\0"


def numbers(*values):
    return b"".join(varint(value) for value in values)


def table(items):
    return varint(len(items)) + b"".join(items)


def arguments(**values):
    data = b""
    for name, value in values.items():
        if value is None:
            data += b"\4" + text(name)
        elif isinstance(value, int):
            kind = 2 if isinstance(value, Pointer) else 0 if value < 2**63 else 1
            data += bytes([kind]) + text(name) + struct.pack("<Q", value % 2**64)
        else:
            data += b"\3" + text(name) + text(value)
    return data


class Index(dict):
    def __missing__(self, key):
        self[key] = len(self) + 1
        return self[key]


def encode_profile(totals):
    strings, symbols, frames, stacks, labels, streams = (Index() for _ in range(6))
    rows = []
    for name in "cpu", "offcpu":
        streams[numbers(strings[text(name)], strings[text("nanoseconds")], 0)]

    for total, (count, value) in totals.items():
        stack = chain = 0
        for name in total.stack.split(";"):
            symbol = 0
            for function in name.split("+"):
                symbol = symbols[numbers(symbol, strings[text(function)], 0, 0, 0, 0)]
            stack = stacks[stack, frames[numbers(5 if name[0] == "[" else 0, 0, symbol, 0)]]
        for key in "pid", "tid", "state":
            if label := getattr(total, key):
                parts = (strings[text(label)], 0) if key == "state" else (0, label)
                chain = labels[numbers(chain, strings[text(key)], *parts)]
        stream = streams[numbers(strings[text(total.type)], strings[text("nanoseconds")], 0)]
        rows.append(numbers(stream, stack, chain, count, value) + text(total.loss))

    links = [numbers(index - 1 - parent, frame) for (parent, frame), index in stacks.items()]
    tables = strings, [], symbols, frames, links, labels, streams, rows
    return b"".join(map(table, tables)) + varint(0)


def encode_events(events, begin, indices):
    first = min([begin] + [event.time for event in events])
    columns, shapes, last = [bytearray() for _ in range(8)], Index(), first
    for event in events:
        optional = (
            event.duration,
            event.value,
            event.link,
            indices.get(event.total),
            len(event.data),
        )
        mask = sum(1 << place for place, value in enumerate(optional) if value)
        shape = numbers(event.kind, mask, event.cpu, event.pid, event.tid, event.detail)
        is_new = shape not in shapes
        columns[0] += shape * is_new
        columns[1] += varint(shapes[shape] * (not is_new))
        columns[2] += varint(event.time - last)
        for column, value in zip(columns[3:], optional):
            column += varint(value) if value else b""
        columns[7] += event.data
        last = event.time
    return numbers(len(events), begin - first) + table([varint(len(c)) + c for c in columns])


def record(kind, body):
    """As zstd blocks that are not compressed."""
    whole = struct.pack("<BII", kind, len(body), zlib.crc32(bytes([kind]) + body)) + body
    blocks = [whole[start : start + 65536] for start in range(0, len(whole), 65536)]
    return b"".join((len(part) << 3 | (kind == 3)).to_bytes(3, "little") + part for part in blocks)


class Trace:
    """Times are nanoseconds from the start. A thread is a pid and a tid."""

    def __init__(self, probes=(), counters=(), labels=()):
        self.probes, self.counters, self.labels = probes, counters, dict(labels)
        self.events, self.totals = [], {}

    def amount(self, chunk, total, value):
        count, known = self.totals.setdefault(chunk, {}).get(total, (0, 0))
        self.totals[chunk][total] = count + 1, known + value

    def add(self, kind, time, thread=(0, 0), cpu=0, total=None, late=0, **members):
        members = {"detail": 0, "duration": 0, "value": 0, "link": 0, "data": b"", **members}
        chunk, number = time // CHUNK + late, KINDS.index(kind)
        self.events.append(
            Event(chunk, ORIGIN + time, number, *thread, cpu, total=total, **members)
        )
        if total:
            self.amount(chunk, total, members["value"])

    def name(self, time, thread, name, comm=None):
        self.add("name", time, thread, data=text(name) + text(comm or name))

    def sleep(self, thread, begin, woken, end, waker=None, reason=SLEEP, cpu=0):
        link = waker[0] << 32 | waker[1] if waker else 0
        self.add("switch_out", begin, thread, cpu, detail=reason)
        self.add("wakeup", woken, thread, cpu, detail=0 if waker else 1, link=link)
        self.add("switch_in", end, thread, cpu)

    def stack(self, kind, time, thread, stack, value, **members):
        type = {"sample": "cpu", "wait": "offcpu", "gpu_work": "gpu"}.get(kind, "probe")
        total = Total(type, stack, *thread, "sleep" if kind == "wait" else "", "")
        self.add(kind, time, thread, total=total, value=value, **members)

    def span(self, thread, begin, end, probe=0, depth=0, link=0, **values):
        shared = {"detail": probe, "duration": depth, "link": link}
        if begin is not None:
            self.add("span_begin", begin, thread, data=arguments(**values), **shared)
        if end is not None:
            self.add("span_end", end, thread, **shared)

    def records(self):
        yield record(
            1,
            numbers(ORIGIN, UNIX_ORIGIN)
            + b"".join(map(text, ("example", "6.1.0", "0.1.0")))
            + table([text(key) + text(value) for key, value in self.labels.items()])
            + table([text(name) for name in self.counters])
            + table([b"".join(map(text, probe)) for probe in self.probes]),
        )
        for chunk in range(max(event.chunk for event in self.events) + 1):
            begin, totals = ORIGIN + chunk * CHUNK, self.totals.get(chunk, {})
            events = sorted((e for e in self.events if e.chunk == chunk), key=lambda e: e.time)
            indices = {total: index + 1 for index, total in enumerate(totals)}
            body = encode_profile(totals) + encode_events(events, begin, indices)
            yield record(2, numbers(begin, CHUNK) + body)
        yield record(3, b"")

    def save(self, path):
        signature = b"\x5a\x2a\x4d\x18\x11\0\0\0smolder trace\1\0\0\0"
        path.write_bytes(signature + b"\x28\xb5\x2f\xfd\0\x60" + b"".join(self.records()))
        return path
