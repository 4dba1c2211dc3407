"""CUDA jobs, over the double, that give every launch a new name."""
import os
import subprocess

from support.gpu import finish, wait_for_state
from support.workloads import BUILD

# The kind of name, the depth of the fixed ranges, a name's bytes, launches a second, and processes.
DEEP = "numbers", 63, 255, 30000, 8
EMIT_NVTX = "numbers", 4, 80, 30000, 1
WORDS = "words", 2, 255, 30000, 1
KERNELS = "kernels", 1, 20, 2000, 3

PROGRAM = BUILD / "tests" / "gpu" / "names"
SHIM = BUILD / "lib" / "libsmolder-gpu.so"
SERVICE = PROGRAM.name


def start_jobs(start, daemon, shape, seconds):
    """Returns the processes, which begin to launch once the daemon records them all."""
    kind, depth, name_bytes, rate, count = shape
    command = PROGRAM, kind, seconds, depth, name_bytes, rate
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    environment = {**os.environ, "LD_PRELOAD": str(SHIM)}
    jobs = [start(*command, env=environment, **pipes) for _ in range(count)]

    for job in jobs:
        assert job.stdout.readline() == b"ready\n"
        wait_for_state(daemon, job.pid, "recorded")
    for job in jobs:
        job.stdin.write(b"\n")
    return jobs


def launched_nanoseconds(jobs):
    """Waits for their end. Returns the GPU time of each, by pid."""
    return {job.pid: int(finish(job)) for job in jobs}
