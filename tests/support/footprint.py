"""What a daemon's processes and BPF programs use, as the kernel reports it."""
import ctypes
import os
import re
import struct
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

SYS_BPF = 321
MAP_GET_NEXT_KEY = 4
MAP_GET_FD_BY_ID = 14
ENABLE_STATS = 32
STATS_RUN_TIME = 0

# Those that we have to empty. An LRU map is meant to fill, and its memory is set from the start.
HASH_TYPES = {1, 5}

libc = ctypes.CDLL(None, use_errno=True)


def bpf(command: int, attributes: bytes) -> int:
    return int(libc.syscall(SYS_BPF, command, attributes, len(attributes)))


def count_keys(map_id: int, key_size: int) -> int:
    descriptor = bpf(MAP_GET_FD_BY_ID, struct.pack("III", map_id, 0, 0))
    assert descriptor >= 0, os.strerror(ctypes.get_errno())

    # The walk starts again where its key has been deleted meanwhile, so keys may come twice.
    key, keys, previous = ctypes.create_string_buffer(key_size), set(), 0
    while (
        bpf(MAP_GET_NEXT_KEY, struct.pack("QQQ", descriptor, previous, ctypes.addressof(key))) == 0
    ):
        keys.add(key.raw)
        previous = ctypes.addressof(key)
    os.close(descriptor)
    return len(keys)


def bpf_objects(pid: int, id_field: str, own_field: str) -> dict[int, dict[str, int]]:
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            pairs = re.findall(r"^(\w+):\s+(\d+)$", path.read_text(), re.M)
            fields = {name: int(value) for name, value in pairs}
            if own_field in fields:
                objects[fields[id_field]] = fields
    return objects


def maps_of(pid: int) -> dict[int, dict[str, int]]:
    return bpf_objects(pid, "map_id", "map_type")


def programs_of(pid: int) -> dict[int, dict[str, int]]:
    return bpf_objects(pid, "prog_id", "run_time_ns")


@contextmanager
def timed_programs() -> Iterator[None]:
    """The kernel adds to each program's `run_time_ns` only while this descriptor is open."""
    descriptor = bpf(ENABLE_STATS, struct.pack("I", STATS_RUN_TIME))
    assert descriptor >= 0, os.strerror(ctypes.get_errno())
    try:
        yield
    finally:
        os.close(descriptor)


def proportional_bytes(pid: int) -> int:
    found = re.search(r"^Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
    assert found
    return int(found[1]) * 1024


def disk_bytes(directory: Path) -> int:
    total = 0
    for path in directory.glob("*/*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def held_files(pids: list[int], prefix: Path) -> int:
    """How often paths that start so are open or mapped."""
    script = "".join(f"ls -l /proc/{pid}/fd; cat /proc/{pid}/maps;" for pid in pids)
    return subprocess.run(script, shell=True, capture_output=True).stdout.count(bytes(prefix))


def measure(pids: dict[str, int | None]) -> dict[str, int]:
    """Takes the `pids` of /status."""
    running = {role: pid for role, pid in pids.items() if pid}
    memory = {f"{role} bytes": proportional_bytes(pid) for role, pid in running.items()}
    maps = maps_of(running["collector"])

    return {
        **memory,
        "memory bytes": sum(memory.values()),
        "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in running.values()),
        "threads": sum(len(os.listdir(f"/proc/{pid}/task")) for pid in running.values()),
        "map bytes": sum(fields["memlock"] for fields in maps.values()),
        "map entries": sum(
            count_keys(number, fields["key_size"])
            for number, fields in maps.items()
            if fields["map_type"] in HASH_TYPES
        ),
    }
