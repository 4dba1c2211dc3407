import subprocess

import pytest

from support.heap import environment


@pytest.fixture(scope="session")
def amounts(workload):
    return workload("heap/amounts.c")


@pytest.fixture
def start_shimmed(start, heap_shim):
    """Starts a program with the shim preloaded, and returns when it first pauses."""

    def start_one(*command, **variables):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        process = start(*command, env=environment(heap_shim, **variables), **pipes)
        assert process.stdout.readline() == b"ready\n"
        return process

    return start_one
