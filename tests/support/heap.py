"""Questions about profiles of memory."""
import math
import os
from pathlib import Path

MIB = 1 << 20
USUAL_INTERVAL = MIB
FINE_INTERVAL = 16 << 10

ALLOCATORS = {
    "glibc": "",
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}


def environment(*preloads, interval=FINE_INTERVAL, **more):
    preload = ":".join(str(path) for path in preloads if path)
    return {**os.environ, "LD_PRELOAD": preload, "SMOLDER_HEAP_INTERVAL": str(interval), **more}


def find_buffer(pid):
    (line,) = (line for line in open(f"/proc/{pid}/maps") if "/dev/zero" in line)
    return Path(f"/proc/{pid}/map_files/{line.split()[0]}")


def under(profile, function=None, **labels):
    return [
        sample
        for sample in profile.samples
        if (not function or any(frame.name == function for frame in sample.frames))
        and labels.items() <= sample.labels.items()
    ]


def size(profile, function=None, **labels):
    """A base's values are negative, in two's complement."""
    values = (sample.values[-1] for sample in under(profile, function, **labels))
    return sum(value - (value >> 63 << 64) for value in values)


def blocks(profile, function):
    return sum(sample.values[-2] for sample in under(profile, function))


def assert_near(measured, expected, interval=FINE_INTERVAL, name=""):
    """Five standard errors of independent samples. The shim's are more even than those."""
    error = math.sqrt(expected * interval)
    assert abs(measured - expected) <= 5 * error, (name, measured, expected)


def assert_whole(profile):
    markers = ("[truncated", "[lost")
    unfinished = [s for s in profile.samples if any(f.name.startswith(markers) for f in s.frames)]
    assert profile.samples and not unfinished, [[f.name for f in s.frames] for s in unfinished[:3]]
