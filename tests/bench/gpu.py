"""What the GPU shim costs a launch, and whether 200,000 launches a second lose anything.

It runs over the double of CUDA, so CUPTI's own work is in none of the figures.
"""
import json
import os
import resource
import sys
import tempfile
from pathlib import Path
from statistics import median

from support.interpreters import GUEST
from support.pprof import Profile
from support.programs import run
from support.workloads import BUILD, ROOT, SOURCES

ROUNDS = 41
INTERPRETER_ROUNDS = 9
RATE = 200000
SECONDS = 5
KERNEL_LENGTH = 10


def record(python, types, *arguments):
    """Returns what costs.py prints, the gpu profile, and the CPU time of all that ran."""
    costs = python, ROOT / "tests/gpu/workloads/costs.py", BUILD / "tests/gpu/libdeep.so"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        options = "-t", types, "-F", 49, "-o", f"{folder}/out.pb.gz"
        result = run(BUILD / "bin/smolder", "record", *options, "--", *costs, *arguments)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)

        assert result.returncode == 0, result.stderr
        profile = Profile((Path(folder) / "out.gpu.pb.gz").read_bytes())
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(result.stdout), profile, used


def verdict(is_met):
    return "met" if is_met else "MISSED"


def measure_costs(python):
    costs, profile, _ = record(python, "cpu,gpu", ROUNDS)
    launch, added, uprobe = costs["launch"], costs["python"], costs["uprobe"]
    assert not any(frame.name.startswith("[lost") for s in profile.samples for frame in s.frames)

    print(f"{run(python, '-V').stdout.strip()}, median of {ROUNDS} rounds:")
    print(f"  a bare uprobe hit: {uprobe:.0f} ns")
    print(f"  a launch 100 native frames deep: {launch:.0f} ns ({verdict(launch < uprobe)})")
    print(
        f"  30 Python frames more: +{added:.0f} ns, {added / launch:.0%} "
        f"({verdict(added <= launch / 3)})"
    )
    print(f"  the first, by 1,000 paths in turn: {costs['varied']:.0f} ns")
    print(f"  the first, for a thread that waits in backward(): {costs['backward']:.0f} ns")


def measure_rate(python):
    count = RATE * SECONDS
    _, _, idle_cost = record(python, "gpu,gpu_idle", "rate", 1, 0)
    printed, profile, cost = record(python, "gpu,gpu_idle", "rate", count, 10**9 // RATE)
    whole = sum(
        sample.values[-1]
        for sample in profile.samples
        if sample.frames[-1].name == "_start"
        and any(f.name.endswith("forward") for f in sample.frames)
    )

    lost = count - whole // KERNEL_LENGTH
    print(f"{count} launches at {count / printed['seconds']:.0f} a second:")
    print(f"  {lost} are not under their whole stack ({verdict(lost == 0)})")
    print(f"  the profiler took {(cost - idle_cost - printed['cpu']) / SECONDS:.1%} of one CPU")


def measure_interpreter(name, *command):
    def time_launch(setting):
        options = "-t", "gpu", "-o", "/dev/null", "--format", "folded"
        environment = "env", f"LD_PRELOAD={GUEST}", *setting
        result = run(BUILD / "bin/smolder", "record", *options, "--", *environment, *command)
        return int(result.stdout)

    costs = [time_launch([]) - time_launch(["SMOLDER_GPU=off"]) for _ in range(INTERPRETER_ROUNDS)]
    print(f"a launch 30 {name} methods deep, with the double's CUPTI: {median(costs)} ns")


pythons = os.environ.get("SMOLDER_PYTHONS", sys.executable).split()
for each in pythons:
    measure_costs(each)
measure_rate(pythons[0])
measure_interpreter("Ruby", "ruby", SOURCES / "ruby/launch_cost.rb", GUEST)
measure_interpreter("PHP", "php", "-n", SOURCES / "php/launch_cost.php")
