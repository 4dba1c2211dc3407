"""The heap shim does no harm to the process that loads it."""
import os
from pathlib import Path

import pytest

from support.heap import (
    ALLOCATORS,
    MIB,
    assert_near,
    assert_whole,
    environment,
    find_buffer,
    size,
    under,
)
from support.programs import run


@pytest.fixture(scope="session")
def hazards(workload):
    return workload("heap/hazards.c")


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_threads_signals_and_forks_at_once(record_memory, hazards, allocator):
    variables = environment(ALLOCATORS[allocator], interval=1024)
    heap, alloc, _ = record_memory(hazards, "storm", env=variables)

    assert size(heap, "hold_throughout") == size(alloc, "hold_throughout") == 8 * MIB
    assert size(heap, "churn") == size(heap, "map_in_handler") == 0
    assert size(alloc, "churn") > 0 and size(alloc, "map_in_handler") >= 100 * MIB


def assert_other_stacks(heap):
    assert_whole(heap)
    assert (size(heap, "hold_in_handler"), size(heap, "hold_in_fiber")) == (2 * MIB, 3 * MIB)
    assert under(heap, "hold_in_handler") == under(heap, "raise_signal")


def test_stacks_pass_through_handlers_and_fibers(record_memory, hazards):
    assert_other_stacks(record_memory(hazards, "other_stacks")[0])


def test_a_strict_sandbox_survives_samples(start_daemon, start_shimmed, hazards):
    process = start_shimmed(hazards, "sandboxed")

    assert_other_stacks(start_daemon().pprof(f"type=heap&pid={process.pid}"))
    process.communicate(b"\n")
    assert process.returncode == 0


def test_it_adds_no_thread_and_no_descriptor_and_keeps_the_name(start_shimmed, amounts):
    process = start_shimmed(amounts, "many_stacks", "pause")
    proc = Path(f"/proc/{process.pid}")

    assert os.listdir(proc / "task") == [str(process.pid)]
    assert sorted(os.listdir(proc / "fd")) == ["0", "1", "2"]
    assert (proc / "comm").read_text() == "amounts\n"

    begin, end = (int(address, 16) for address in find_buffer(process.pid).name.split("-"))
    assert end - begin == 8 * MIB


@pytest.mark.parametrize("limit", ["--fsize=4", "--nofile=4"])
def test_it_needs_no_room_for_files(record_memory, amounts, limit):
    heap, _, _ = record_memory("prlimit", limit, amounts, "fork_child", "hold_large", "many_stacks")

    assert size(heap, "hold_large") == 10 * MIB


def test_a_process_with_no_room_for_a_buffer_still_runs(heap_shim, amounts):
    command = "prlimit", f"--as={8 * MIB}", amounts, "fork_child", "many_stacks", "pause"
    result = run(*command, input="\n", env=environment(heap_shim))

    assert (result.returncode, result.stdout, result.stderr) == (0, "ready\n", "")


def test_a_plugin_keeps_its_own_allocator(record_memory, workload):
    flags = "-shared", "-fPIC", "-DREPLACED", "-Wl,-Bsymbolic-functions"
    plugin = workload("heap/operators.cc", *flags, name="libreplacing.so")
    script = f"""if 1:
        import ctypes
        ctypes.CDLL("{plugin}").run(1)
        print(hasattr(ctypes.CDLL(None), "dallocx"))
    """
    heap, _, result = record_memory("/usr/bin/python3", "-c", script, env=environment())

    assert result.stdout == "False\n"
    assert_near(size(heap, "hold_array"), 16 * MIB)


def test_a_child_that_uses_musl_still_runs(record_memory, workload):
    program = workload("heap/plugin.c", "-DNAME=main", "-Wno-main", compiler="musl-gcc")
    _, alloc, result = record_memory("sh", "-c", f"{program}; echo done")

    assert result.stdout == "done\n" and "Error" not in result.stderr
    assert size(alloc, "main") == 2 * MIB


def test_it_needs_only_an_old_glibc(heap_shim):
    needs = run("objdump", "-p", heap_shim, check=True).stdout.split()
    versions = [word.split("_")[1].split(".") for word in needs if word.startswith("GLIBC_")]

    assert max((int(major), int(minor)) for major, minor, *_ in versions) <= (2, 28)
