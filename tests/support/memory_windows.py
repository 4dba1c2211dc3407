"""Writes windows of history that hold memory, sharing nothing with smolder's writer."""
import struct
import subprocess
import time

from support.pprof import Message
from support.synthetic import Writer, field, message

SECOND = 10**9
WINDOW = 10 * SECOND
LEVELS = "heap", "rss"
# A push position of 0 means that there is none.
BEFORE_FIRST = 100


class Window(Writer):
    def __init__(self, begin, types=("alloc", "heap", "last_heap")):
        super().__init__(columns=())
        self.begin, self.end, self.types = begin, begin + WINDOW, types
        for name in types:
            values = message(self.string(name), self.string("bytes"))
            values += field(1000, self.string(name))
            values += field(1002, self.end) if name in LEVELS else b""
            self.parts += [field(1, self.value_type(f"{name}_samples/count")), field(1, values)]
        self.parts += [field(9, begin), field(10, WINDOW)]

    def put(self, type_name, stack, blocks, size, service="app", pid=7, **labels):
        values = [0] * 2 * len(self.types)
        at = 2 * self.types.index(type_name)
        values[at : at + 2] = blocks, size
        return self.add(stack, *values, service=service, comm=service, pid=pid, **labels)

    def put_truncated(self, type_name, function, blocks, size, reason):
        marker = f"[truncated: {reason}]"
        self.put(type_name, [marker, function], blocks, size)
        (sample,) = Message(self.parts.pop()).fields[2]
        self.parts.append(field(2, sample + field(1000, self.string(marker))))
        return self

    def store(self, folder, number):
        """Its outline has stacks too, which does no harm."""
        packed = subprocess.run(
            ["zstd", f"--stream-size={len(bytes(self))}"],
            input=bytes(self),
            capture_output=True,
            check=True,
        ).stdout
        number += BEFORE_FIRST
        path = folder / "v1" / f"{self.begin}-{self.end}.{number}-{number}.0s.pb.zst"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(struct.pack("<II", 0x184D2A50, len(packed)) + packed + packed)
        return path


def store_leak(folder, count):
    """
    Returns the windows, which begin on a minute some time ago. In each, `leak` keeps 10 more blocks
    of 1,000 bytes, `churn` frees all that it allocates, and `cache` holds what it always has.
    """
    began = (time.time_ns() - count * WINDOW) // (60 * SECOND) * 60 * SECOND - 120 * SECOND
    windows = [Window(began + number * WINDOW) for number in range(count)]
    for number, window in enumerate(windows, 1):
        window.put("alloc", "main leak", 10, 10_000).put("alloc", "main churn", 5000, 80_000)
        window.put("heap", "main leak", 10 * number, 10_000 * number)
        window.put("heap", "main cache", 1, 500_000)
        window.put("last_heap", "main crashed", 3, 777, "gone", number, ended_at=f"{number:02}")
        window.store(folder, number)
    return windows
