"""GPU time under Ruby's frames, over the double of CUDA."""

import re
import struct

import pytest

from support.gpu import names as all_names
from support.interpreters import GUEST, launch_times, patched_copy, times_by_line
from support.programs import run
from support.workloads import BUILD, SOURCES

SCRIPT = SOURCES / "ruby" / "launches.rb"
CALL = "Fiddle::Function#call"


@pytest.fixture
def record_cases(start_recorder, ruby):
    def record(*cases, flags=(), environment=()):
        command = "env", *environment, ruby.path, *flags, SCRIPT, GUEST, *cases
        return start_recorder("-t", "gpu", "--", *command).finish()

    return record


def outlines(profile):
    """Without the methods that differ between versions, or that only pass the call on."""
    return launch_times(profile, "[ruby]", r"(block in )?<main>|(Array|Integer|Range|Kernel)#.*")


@pytest.mark.parametrize("has_jit", [False, True])
def test_every_nanosecond_is_under_its_caller(record_cases, ruby, has_jit):
    flags = ["--yjit"] * (has_jit and "+YJIT" in run(ruby.path, "--yjit", "-v").stdout)
    cases = "start two_callers in_thread in_fiber short_lived".split()
    profile = record_cases(*cases, flags=flags).pprof
    loop = "Object#two_callers;block in Object#two_callers"
    made = "Object#short_lived;block in Object#short_lived;block (2 levels) in Object#short_lived"

    assert outlines(profile) == {
        f"{loop};Model#attend;{CALL}": 500 * (1001 + 30),
        f"{loop};Model.project;block in Model.project;{CALL}": 1000 * 50007,
        f"block in Object#in_thread;{CALL}": 7,
        f"block in Object#in_fiber;{CALL}": 11,
        **{f"{made};Object#made_{number};{CALL}": 3 * number for number in range(10, 40)},
    }
    assert times_by_line(profile, "Model#attend") == {"first": 500 * 1001, "second": 500 * 30}
    for sample in profile.samples:
        assert re.search(f";{CALL};.*;nice;cudaLaunchKernel;", ";".join(all_names(sample)))


def test_a_deep_stack_has_each_of_its_methods(record_cases):
    links = ";".join(f"Object#link{number}" for number in range(900))

    assert outlines(record_cases("start", "deep").pprof) == {
        f"Object#deep;block in Object#deep;{links};{CALL}": 3 * 13
    }


def test_a_launch_beside_compaction_is_right_or_marked(record_cases):
    found = outlines(record_cases("start", "beside_compaction").pprof)
    right = f"Object#beside_compaction;block in Object#beside_compaction;{CALL}"

    assert sum(found.values()) == 4000 and found[right] > 0
    assert all(stack == right or "[truncated: unreadable Ruby" in stack for stack in found)


def test_a_shim_with_other_walkers_gives_native_frames_and_says_why(record_cases, scratch):
    header = (BUILD / "generated" / "walkers_checksum.h").read_text()
    checksum = struct.pack("=Q", int(re.search("0x([0-9a-f]+)", header)[1], 16))
    shim = patched_copy(BUILD / "lib" / "libsmolder-gpu.so", scratch, checksum, checksum[::-1])
    recording = record_cases("without_waiting", environment=[f"CUDA_INJECTION64_PATH={shim}"])

    assert outlines(recording.pprof) == {"[truncated: unreadable Ruby frame]": 100}
    assert recording.stderr.count("so its launches have no Ruby frames") == 1
