"""For the benchmark: prints what a launch costs the shim, or how long a run of them took, as JSON.

Usage: costs.py LIBRARY (ROUNDS | rate COUNT INTERVAL)

Each cost is the process's CPU time less that of the same launches with the double muted.
"""
import ctypes
import json
import statistics
import sys
import time
from pathlib import Path

LAUNCHES = 10000
PYTHON_DEPTH = 30


class Trial(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_uint64)
        for name in "count depth interval own_thread paths path cost".split()
    ]


def run(count, interval=0, paths=0):
    trial = Trial(count, 100, interval, False, paths)
    deep.run_trial(ctypes.byref(trial))
    assert trial.cost
    return trial.cost / count


def backward():
    trial = Trial(LAUNCHES // 4, 100, 0, True)
    deep.run_trial(ctypes.byref(trial))
    return trial.cost / trial.count


def nest(function):
    """Puts different methods above a function, in files with paths as long as PyTorch's."""
    for level in range(PYTHON_DEPTH):
        source = f"class Layer{level}:\n def forward(self):\n"
        source += "  value = inner()\n" + "  unused = value + 1\n" * (level % 8) + "  return value"
        path = f"/opt/environment/lib/python3/site-packages/torch/nn/modules/layer{level // 3}.py"
        names = {"inner": function}
        exec(compile(source, path, "exec"), names)
        function = unbind(names[f"Layer{level}"].forward)
    return function


def unbind(method):
    method.__defaults__ = (None,)
    return method


def own_work(function):
    cupti.double_mute(True)
    without = function()
    cupti.double_mute(False)
    return function() - without


def uprobe():
    maps = Path("/proc/self/maps").read_text().splitlines()
    address = next(int(line.split("-")[0], 16) for line in maps if line.endswith(sys.argv[1]))
    kind = int(Path("/sys/bus/event_source/devices/uprobe/type").read_text())
    deep.time_uprobe.restype = ctypes.c_uint64
    cost = deep.time_uprobe(
        sys.argv[1].encode(), ctypes.c_uint64(address), kind, ctypes.c_uint64(LAUNCHES)
    )
    assert cost, "the uprobe did not count"
    return cost / LAUNCHES


def measure(rounds):
    def shallow():
        return run(LAUNCHES)

    nested, waiting = nest(shallow), nest(backward)
    results = []
    for _ in range(rounds):
        base = own_work(shallow)
        results.append(
            {
                "launch": base,
                "python": own_work(nested) - base,
                "varied": own_work(lambda: run(LAUNCHES, paths=1000)),
                "backward": own_work(waiting),
                "uprobe": uprobe(),
            }
        )
        time.sleep(0.05)
    return {name: statistics.median(result[name] for result in results) for name in results[0]}


deep = ctypes.CDLL(sys.argv[1])
deep.cuInit(0)
cupti = ctypes.CDLL("libcupti.so.13")
if sys.argv[2] == "rate":
    count, interval = int(sys.argv[3]), int(sys.argv[4])
    began, used = time.monotonic(), time.process_time()
    nest(lambda: run(count, interval=interval))()
    print(json.dumps({"seconds": time.monotonic() - began, "cpu": time.process_time() - used}))
else:
    print(json.dumps(measure(int(sys.argv[2]))))
