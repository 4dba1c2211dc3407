"""A CUDA job with endless names costs bounded memory, keeps all its time, and spares the others."""
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.gpu import FIRST, finish, names, times, wait_for_state
from support.programs import wait_until
from support.tenants import gpu_names
from support.tenants.gpu_names import launched_nanoseconds, start_jobs

# The GPU's 96 MiB, and the open slices. Without a budget, each of these takes several times that.
GROWTH_LIMIT = 160 << 20
# Seconds. All of a job's records then fit in its buffer, however slowly they are read.
BRIEFLY = 1.3
FOLDED = "aten::conv2d, seq = *, op_id = *"


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def ranges_of(sample):
    found = (re.fullmatch(r"\[nvtx: (.*?)( *\.)?\]", name) for name in names(sample))
    return tuple(match[1] for match in found if match)


@pytest.fixture
def run_beside_neighbour(start, start_daemon):
    """Checks what holds for every shape. Returns the daemon, and the jobs' samples."""

    def run_jobs(shape, seconds):
        daemon = start_daemon()
        neighbour = start(
            gpu_names.PROGRAM.with_name("cases-13"),
            *("start", "pause_here", "in_ranges", "first_caller"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "LD_PRELOAD": str(gpu_names.SHIM)},
        )
        wait_for_state(daemon, neighbour.pid, "recorded")
        collector = daemon.status()["pids"]["collector"]
        before = peak_bytes(collector)

        jobs = start_jobs(start, daemon, shape, seconds)
        wait_until(lambda: daemon.pprof("type=gpu").samples, "the jobs are under way")
        finish(neighbour)
        launched = launched_nanoseconds(jobs)

        def find_all_time():
            profile, by_pid = daemon.pprof("type=gpu"), Counter()
            for sample in profile.samples:
                by_pid[sample.labels["pid"]] += sample.values[-1]
            return all(by_pid[pid] >= launched[pid] for pid in launched) and (profile, by_pid)

        daemon.catch_up()
        profile, by_pid = wait_until(find_all_time, "all GPU time has come")
        assert by_pid == {**launched, neighbour.pid: 10046}
        assert peak_bytes(collector) - before < GROWTH_LIMIT

        own = times(profile, pid=neighbour.pid)
        assert own[FIRST] == 10000
        assert own["main;in_ranges;cudaLaunchKernel;[nvtx: step];[gpu:launch];ranged"] == 12
        assert "cases-13" not in {each["tenant"] for each in daemon.status()["over_share"]}
        return daemon, [sample for sample in profile.samples if sample.labels["pid"] in launched]

    return run_jobs


def assert_named(daemon, resource):
    entries = {(each["tenant"], each["resource"]) for each in daemon.status()["over_share"]}
    assert (gpu_names.SERVICE, resource) in entries
    assert f"{gpu_names.SERVICE} went over its share of {resource}" in daemon.log


@pytest.mark.parametrize("shape", [gpu_names.DEEP, gpu_names.EMIT_NVTX], ids=["deep", "emit_nvtx"])
def test_changing_numbers_are_folded_and_fixed_ones_stay(run_beside_neighbour, shape):
    _, samples = run_beside_neighbour(shape, BRIEFLY)
    layers = tuple(f"layer{depth}" for depth in range(shape[1]))

    assert {ranges_of(sample) for sample in samples} == {(*layers, FOLDED)}
    assert {names(sample)[-1] for sample in samples} == {"gemm"}


def test_names_that_cannot_be_folded_are_dropped_and_the_job_is_named(run_beside_neighbour):
    daemon, samples = run_beside_neighbour(gpu_names.WORDS, BRIEFLY)

    assert ("layer0", "layer1", "?") in {ranges_of(sample) for sample in samples}
    assert_named(daemon, "GPU range names")


def test_jobs_that_fill_the_memory_lose_their_own_detail_and_are_named(run_beside_neighbour):
    daemon, _ = run_beside_neighbour(gpu_names.KERNELS, 2)
    assert_named(daemon, "the memory for GPU records")


def test_a_trace_keeps_the_numbers(start_tracer):
    job = gpu_names.PROGRAM, "numbers", 0.2, 1, 80, 10000
    events = start_tracer("--", *job, stdin=subprocess.DEVNULL).finish().events
    stacks = [";".join(event["stack"]) for event in events if event["kind"] == "gpu_work"]

    numbers = sorted(int(re.search(r"seq = (\d+)", stack)[1]) for stack in stacks)
    assert len(numbers) > 600 and numbers == list(range(len(numbers)))
