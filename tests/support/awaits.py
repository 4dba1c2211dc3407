"""Starts the asyncio workloads, and checks what `await` shows of them."""
import json
import signal
import subprocess
import time
from collections import Counter

from support.python_frames import python_frames
from support.workloads import SOURCES

DEEPEST = 256
LOST = "[lost: task changed while read]"

# By the outermost function. The rest sleep.
CAUSES = {
    **dict.fromkeys(["locking", "counting", "on_condition", "on_event"], "lock"),
    **dict.fromkeys(["getting", "joining"], "channel"),
    **dict.fromkeys(["reading", "receiving"], "network"),
    **dict.fromkeys(["on_future", "yielding", "Opaque"], "other"),
    "waiting_for_child": "child",
    "reading_child": "pipe",
}


def start_workload(start, python, name, *arguments):
    return start(python, "-B", SOURCES / "python" / name, *arguments, stdout=subprocess.PIPE)


def read_report(process):
    return json.loads(process.stdout.readline())


def read_clock(process):
    """The time, and how long each kind of task in many_tasks.py has waited."""
    process.send_signal(signal.SIGUSR1)
    return Counter(read_report(process), now=time.monotonic())


def samples_of(profile, process):
    return [sample for sample in profile.samples if sample.labels["pid"] == process.pid]


def chain_of(sample):
    return tuple((frame.name, frame.file, frame.line) for frame in python_frames(sample))


def seconds_by_root(samples):
    totals = Counter()
    for sample in samples:
        totals[(python_frames(sample) or sample.frames)[0].name] += sample.values[-1] / 1e9
    return totals


def check_every_await(samples, reported):
    """Against the chains that awaits.py reports. It cannot see into its class Opaque."""
    expected = {tuple(map(tuple, chain[-DEEPEST:])) for chain in reported}
    expected = {chain for chain in expected if chain[0][0] != "never_started"}
    assert len(expected) == 25
    assert {chain_of(sample) for sample in samples} == expected | {(("Opaque", "", 0),)}

    for sample in samples:
        root = chain_of(sample)[0][0]
        assert sample.labels["cause"] == CAUSES.get(root, "timer"), root
        assert sample.frames[-1].name.startswith("[truncated") == (root == "recursive")

    totals = seconds_by_root(samples).values()
    assert max(totals) - min(totals) < 1e-3 * max(totals)


def is_possible(chain):
    """For `many_tasks.py restless`, whose functions call only others with the same letter."""
    if len(chain) == 1:
        return chain[0][0] == "main"

    letter = chain[-1][0][-1]
    calls = ("outer", 9), ("middle", 7), ("inner", 5)
    source = (SOURCES / "python" / "many_tasks.py").read_text().splitlines()
    call = f"outer_{letter}()" if letter in "ab" else "compile_restless("
    return call in source[chain[0][2] - 1] and chain[1:] == tuple(
        (f"{name}_{letter}", f"file_{letter}", line) for name, line in calls
    )
