"""What the heap shim costs an allocation, a compiler and a Python service, beside its peers.

Each figure is the median of pairs of runs on one CPU, which take turns to go first. A peer's figure
leaves out its other processes.
"""
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from support.measuring import children_seconds, running, spread
from support.programs import run
from support.workloads import BUILD, SOURCES, compile_workload

PYTHON = "/usr/bin/python3"
SHIM = ["env", f"LD_PRELOAD={BUILD}/lib/libsmolder-heap.so"]
PLAIN = ["env"]
PAIRS = 41
PEER_PAIRS = 5
WARM_UP = 1000
BATCHES = 40
BATCH_SIZE = 20

UNIT = """
#include <map>
#include <string>
#include <unordered_map>
#include <vector>
std::map<std::string, std::vector<int>> index(const std::unordered_map<int, std::string> &names) {
    std::map<std::string, std::vector<int>> result;
    for (auto &[id, name] : names)
        result[name + std::to_string(id % 7)].push_back(id);
    return result;
}
"""


def in_turns(count, measure, base, other):
    """Gives each pair's figures for `base` and for `other`."""
    for number in range(count):
        order = 1 if number % 2 else -1
        yield [measure(each) for each in (base, other)[::order]][::order]


def verdict(values, limit):
    return f"at most {limit}: {'met' if median(values) <= limit else 'MISSED'}"


def install_memray():
    folder = BUILD / "memray"
    if not (folder / "memray").exists():
        run(PYTHON, "-m", "pip", "install", "-q", "--target", folder, "memray", check=True)
    return ["env", f"PYTHONPATH={folder}", PYTHON, *"-m memray run -q -f -o /dev/null".split()]


def measure_allocation(folder, heaptrack, memray):
    program = compile_workload("heap/costs.c", folder / "costs")
    library = compile_workload("heap/costs.c", folder / "costs.so", "-shared", "-fPIC")
    in_python = ["-c", f"import ctypes; ctypes.CDLL('{library}').main()"]

    def cost(command):
        return float(run(*command, check=True).stdout)

    def added(count, base, other):
        return [after - before for before, after in in_turns(count, cost, base, other)]

    rarely = [*SHIM, "SMOLDER_HEAP_INTERVAL=1073741824", program]
    unsampled = added(PAIRS, [program], rarely)
    print(f"An allocation and its release take {cost([program]):.1f} ns. Added to that:")
    print(f"  the shim, if not sampled: {spread(unsampled, '.1f')} ns ({verdict(unsampled, 5)})")
    sampled = added(PAIRS, [program], [*SHIM, program])
    print(f"  the shim, samples included: {spread(sampled, '.1f')} ns")
    print(f"  heaptrack: {spread(added(PEER_PAIRS, [program], [*heaptrack, program]), '.0f')} ns")
    by_memray = added(PEER_PAIRS, [PYTHON, *in_python], [*memray, "--native", *in_python])
    print(f"  memray --native: {spread(by_memray, '.0f')} ns")


def measure_compiler(folder, heaptrack):
    source = folder / "unit.ii"
    run("g++", "-E", "-x", "c++", "-", "-o", source, input=UNIT, check=True)
    compiler = run("g++", "-print-prog-name=cc1plus").stdout.strip()
    output = "/dev/null"

    def cost(prefix):
        before = children_seconds()
        run(*prefix, compiler, "-quiet", "-O2", "-fpreprocessed", source, "-o", output, check=True)
        return children_seconds() - before

    def added(count, other):
        return [100 * (after / before - 1) for before, after in in_turns(count, cost, PLAIN, other)]

    ours = added(3 * PAIRS, SHIM)
    print(f"GCC compiles C++ in {cost(PLAIN):.2f} s of CPU time. Added to that:")
    print(f"  the shim: {spread(ours, '.1f')}% ({verdict(ours, 2)})")
    print(f"  heaptrack: {spread(added(PEER_PAIRS, heaptrack), '.0f')}%")


def serve(process, count=BATCH_SIZE):
    print(count, file=process.stdin, flush=True)
    return float(process.stdout.readline().split()[1])


def compare_services(base, other):
    """The percentage that `other` adds, in two new processes that take turns to serve a batch."""
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        script = SOURCES / "heap/batches.py"
        pair = [stack.enter_context(running(*each, script, **pipes)) for each in (base, other)]
        for process in pair:
            serve(process, WARM_UP)
        before, after = map(sum, zip(*in_turns(BATCHES, serve, *pair)))
    return 100 * (after / before - 1)


def measure_service(folder, heaptrack, memray):
    flags = "-shared", "-fPIC", "-fno-plt", "-foptimize-sibling-calls"
    hooks = compile_workload("heap/forward.c", folder / "forward.so", *flags)
    forwarding = ["env", f"LD_PRELOAD={hooks}", PYTHON]

    def added(count, base, other):
        return [compare_services(base, other) for _ in range(count)]

    print("Added to the CPU time of a Django service:")
    print(f"  hooks that only forward: {spread(added(PAIRS, [PYTHON], forwarding), '.1f')}%")
    ours = added(PAIRS, forwarding, [*SHIM, PYTHON])
    print(f"  the shim, over those hooks: {spread(ours, '.1f')}% ({verdict(ours, 2)})")

    peers = {
        "heaptrack, which sees no small object": [*heaptrack, PYTHON],
        "heaptrack with PYTHONMALLOC=malloc": [*heaptrack, "PYTHONMALLOC=malloc", PYTHON],
        "memray, which sees no small object": memray,
        "memray with all objects": [*memray, "--native", "--trace-python-allocators"],
    }
    for name, command in peers.items():
        print(f"  {name}: {spread(added(PEER_PAIRS, [PYTHON], command), '.0f')}%")


def main():
    memray = install_memray()
    preload = "LD_PRELOAD=/usr/lib/heaptrack/libheaptrack_preload.so"
    heaptrack = ["env", preload, "DUMP_HEAPTRACK_OUTPUT=/dev/null"]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    with tempfile.TemporaryDirectory() as name:
        parts = {
            "allocation": lambda: measure_allocation(Path(name), heaptrack, memray),
            "compiler": lambda: measure_compiler(Path(name), heaptrack),
            "service": lambda: measure_service(Path(name), heaptrack, memray),
        }
        for part in sys.argv[1:] or parts:
            parts[part]()


main()
