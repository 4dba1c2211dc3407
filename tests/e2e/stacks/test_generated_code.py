"""Stacks through code that a program has generated, with a frame pointer and without."""
from pathlib import Path

import pytest

from support.programs import wait_until

GENERATED = "[anonymous code]"


@pytest.fixture
def generated(workload):
    """Its own functions keep frame pointers, so a wrong step by one would look right."""
    return workload("generated.c", "-fno-omit-frame-pointer")


@pytest.mark.statistical
@pytest.mark.parametrize(
    "shape, marks",
    [
        ("untouched", ["[inferred]"]),
        ("clobbers", ["[inferred]"]),
        ("replaced", ["[inferred]"]),
        ("keeps", []),
    ],
)
def test_generated_code_that_calls_a_library_stands_on_its_caller(record, generated, shape, marks):
    profile = record(generated, 0.3, shape).folded.under("spin")
    profile.assert_chain("a", "b", *marks, GENERATED, "spin", least=0.98)


@pytest.mark.statistical
@pytest.mark.parametrize("shape, marks", [("trampolines", ["[inferred]"]), ("runtime", [])])
def test_thousands_of_call_sites_are_not_examined_one_by_one(
    start, start_daemon, generated, shape, marks
):
    daemon = start_daemon("--hz", 997, "--pid", start(generated, 60, shape).pid)
    wait_until(lambda: daemon.status()["samples"] > 400, "it has met some")
    before = daemon.status()
    profile = daemon.folded("seconds=0.5").under("spin")
    after = daemon.status()

    profile.assert_chain("a", "b", *marks, GENERATED, "spin", least=0.98)
    in_bpf = after["finished_in_bpf"] - before["finished_in_bpf"]
    assert in_bpf > 0.9 * (after["samples"] - before["samples"])


@pytest.mark.statistical
def test_a_stub_among_code_with_frame_pointers_keeps_its_caller(record, generated):
    profile = record(generated, 0.4, "stub").folded.under(GENERATED).without(";spin")
    profile.assert_chain("a", "b", GENERATED, "[inferred]", GENERATED, least=0.95)


@pytest.mark.statistical
def test_one_call_site_without_a_frame_pointer_among_thousands_keeps_its_caller(record, generated):
    profile = record(generated, 0.4, "stray").folded.under("late").under("spin")
    profile.assert_chain("a", "late", GENERATED, "[inferred]", GENERATED, "spin", least=0.98)


@pytest.mark.statistical
def test_a_method_that_is_replaced_in_a_loop_keeps_its_caller(record, generated):
    profile = record(generated, 0.2, "dotnet").folded.under(GENERATED, GENERATED, "spin")
    profile.assert_chain("a", "replace_in_loop", "[inferred]", GENERATED, GENERATED, least=0.98)


def test_a_caller_that_has_just_been_mapped_never_vanishes_unmarked(record, generated):
    profile = record(generated, 0.4, "new").folded.under("late").under("spin")
    assert profile.stacks and not profile.under("late", GENERATED, "spin").stacks, profile


def test_a_thread_that_is_blocked_under_generated_code_is_whole(start, start_recorder, generated):
    target = start(generated, 60, "sleeps")
    wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text(), "it sleeps")
    profile = start_recorder("-p", target.pid, "-t", "offcpu", "-d", "200ms").finish().folded
    profile.assert_chain("a", "b", "[inferred]", GENERATED, "nap")
