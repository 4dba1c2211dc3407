"""OpenMP workers stand under the stack that began their region.

In the workloads, a region that begins under from_X works in work_X. So each sample is checked by
itself, and the workers' own clocks show that none was left out.
"""
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.programs import run
from support.workloads import SOURCES

pytestmark = pytest.mark.statistical

SECONDS = 0.4
COMPILERS = {"gnu": "gcc", "llvm": "clang"}
OUTLINED = "omp_fn|omp_outlined"

# A leader that is running is found in another way than one that is off its CPU. A short spin keeps
# the regions coming on a busy machine.
RUNNING = {"OMP_PROC_BIND": "true", "GOMP_SPINCOUNT": "30000"}
ASLEEP = {"OMP_WAIT_POLICY": "passive"}


@pytest.fixture(params=COMPILERS)
def program(request, workload):
    return workload("openmp.c", "-fopenmp", compiler=COMPILERS[request.param])


def names_of(sample):
    return [frame.name for frame in reversed(sample.frames)]


def suffixes(names, prefix):
    found = (re.fullmatch(prefix + r"([a-z_]+)\d*", name) for name in names)
    return [match.group(1) for match in found if match]


def origin_of(sample):
    """The names before the marker, or None. Unwinding may mark other links in the same way."""
    names = names_of(sample)
    for index, name in enumerate(names[1:]):
        if names[index] == "[inferred]" and re.search(OUTLINED, name):
            return names[:index]
    return None


def find_work(profile):
    """The seconds that workers have under their origins, and under their own roots, by work."""
    placed, left = Counter(), Counter()
    for sample in profile.samples:
        names = names_of(sample)
        works = suffixes(names, "work_")
        seconds = 0 if "spin_early" in names else sample.values[-1] / 1e9
        if origin := origin_of(sample):
            assert sample.labels["tid"] != sample.labels["pid"]
            assert "repeat" in origin and not suffixes(origin, "work_"), names
            assert not any(re.search(OUTLINED, name) for name in origin), names
            assert "inside_region" not in origin
            assert "start_thread" not in names[len(origin) :]

            # Where two stacks fit, the origin is only the frames that they share.
            begun = suffixes(origin, "from_")
            assert not works or begun in (works, []), names
            if works:
                (placed if begun else left)[works[0]] += seconds
        elif works and "repeat" not in names:
            left[works[0]] += seconds
    return placed, left


def check(recording, *works):
    placed, left = find_work(recording.pprof)
    clocks = {name: float(time) for name, time in map(str.split, recording.stdout.splitlines())}
    total, true_total = (sum(times[work] for work in works) for times in (placed, clocks))

    assert total >= 0.9 * (total + sum(left[work] for work in works)), (placed, left)
    assert total == pytest.approx(true_total, rel=0.3)
    for work in works:
        assert placed[work] / total == pytest.approx(clocks[work] / true_total, abs=0.1)


@pytest.mark.parametrize("policy", [RUNNING, ASLEEP], ids=["running", "asleep"])
def test_callers_of_one_kernel_get_their_own_uneven_work(record, program, policy):
    recording = record(program, "lines", SECONDS, env=os.environ | policy)
    check(recording, "even", "leader", "worker", "own")


def test_spinning_between_regions_stays_under_the_workers_root(record, program):
    policy = {"OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    samples = record(program, "lines", 0.01, env=os.environ | policy).pprof.samples

    spinning = 0
    for sample in samples:
        # A thread that is sampled at the very end of its exit has no id any more.
        if sample.labels.get("tid") in (None, sample.labels["pid"]):
            continue
        if not any(re.search(OUTLINED, name) for name in names_of(sample)):
            assert not any(frame.mapping == str(program) for frame in sample.frames)
            spinning += sample.values[0]
    assert spinning >= 10


@pytest.mark.parametrize(
    "mode, works",
    [
        ("teams", ["first", "second"]),
        ("nested", ["nested"]),
        ("tasks", ["task", "other_task"]),
        ("fork", ["child"]),
        ("deep", ["deep"]),
        ("indirect", ["small", "large"]),
        ("rare", ["usual", "rare"]),
    ],
)
def test_each_kind_of_region_finds_its_origin(record, program, mode, works):
    check(record(program, mode, SECONDS, env=os.environ | RUNNING), *works)


@pytest.mark.parametrize(
    "runtime, mode",
    [("gnu", "kernel"), ("llvm", "region"), ("gnu", "argument"), ("llvm", "argument")],
)
def test_a_new_call_is_not_taken_for_the_remains_of_an_old_one(record, workload, runtime, mode):
    program = workload("openmp_remains.c", "-fopenmp", compiler=COMPILERS[runtime])
    samples = record(program, mode, env=os.environ | RUNNING).pprof.samples

    seen = set()
    for sample in samples:
        works = suffixes(names_of(sample), "work_")
        begun = suffixes(origin_of(sample) or [], "from_")
        assert not works or begun in (works, []), names_of(sample)
        if works and sample.labels["tid"] != sample.labels["pid"]:
            seen.add((*works, *begun))
    assert ("usual", "usual") in seen and seen & {("rare",), ("rare", "rare")}


@pytest.fixture
def wheel(workload, scratch):
    """The workload as a library, and a copy of GNU's runtime that is named as pip's are."""
    runtime = run("gcc", "-print-file-name=libgomp.so.1").stdout.strip()
    copy = shutil.copy(Path(runtime).resolve(), scratch / "libgomp-a34b3233.so.1")
    library = workload("openmp.c", "-fopenmp", "-shared", "-fPIC", name="libregions.so")
    return library, copy


@pytest.mark.parametrize(
    "mode, works", [("lines", ["even", "leader", "worker"]), ("callback", ["own"])]
)
def test_python_lines_with_one_native_stack_are_told_apart(record, wheel, mode, works):
    library, runtime = wheel
    command = "/usr/bin/python3", SOURCES / "python/openmp_lines.py", library, mode, SECONDS
    recording = record("env", f"LD_PRELOAD={runtime}", *command, env=os.environ | RUNNING)

    check(recording, *works)
    mappings = {frame.mapping for sample in recording.pprof.samples for frame in sample.frames}
    assert any("libgomp-a34b3233" in mapping for mapping in mappings)


def test_the_daemon_does_it_for_wall_time_too(start, start_daemon, workload):
    program = workload("openmp.c", "-fopenmp", compiler="gcc")
    daemon = start_daemon("--hz", "997")
    process = start(program, "lines", 1000, env=os.environ | RUNNING, stdout=subprocess.DEVNULL)
    daemon.pprof(f"type=wall&seconds=1&pid={process.pid}")

    profile = daemon.pprof(f"type=wall&seconds=2&pid={process.pid}")
    profile.samples = [s for s in profile.samples if s.labels["state"] == "running"]
    placed, left = find_work(profile)
    assert placed.total() > 9 * left.total()
    assert placed["worker"] > placed["leader"] > 0
