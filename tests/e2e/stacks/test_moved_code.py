"""Code that a program moves, or copies to anonymous memory."""
from pathlib import Path

import pytest

from support.programs import cpu_seconds, wait_until


@pytest.fixture
def relay(workload):
    def build(name, *flags):
        options = "-shared", "-fPIC", "-fno-toplevel-reorder", f"-DRELAY={name}", *flags
        return workload("relay_plugin.c", *options, name=f"{name}.so")

    return build


@pytest.fixture
def record_move(record, workload, relay):
    """Gives the stacks under the moved code, which is never the leaf."""

    def record_one(how, *others):
        profile = record(workload("mover.c"), how, 0.1, relay("departed"), *others).folded
        assert profile.under("main", "run", "departed", "first_callee").stacks

        moved = profile.under("moved_callee")
        assert moved.stacks and not moved.matching("departed").stacks
        return moved

    return record_one


@pytest.mark.parametrize("how", ["anonymous", "shared"])
def test_generated_code_moved_to_a_librarys_place_never_gets_its_names(record_move, how):
    moved = record_move(how)
    assert not moved.under("run").stacks
    assert not moved.without(r";main;(\[inferred\];)?\[anonymous code\];moved_callee").stacks


def test_a_library_moved_to_anothers_place_keeps_its_own_names(record_move, relay):
    moved = record_move("library", relay("arrived", "-DPADDING=64"))
    moved.assert_chain("run", "arrived", "moved_callee", least=1)


@pytest.fixture
def huge_text(workload):
    return lambda *flags: workload("huge_text.c", "-fno-plt", *flags)


@pytest.mark.parametrize("how", ["mremap", "mprotect", "rwx"])
def test_text_copied_to_anonymous_memory_keeps_its_names(record, huge_text, how):
    profile = record(huge_text(), how, 0.05, 0.2).folded
    assert not profile.matching("anonymous code|mapping changed").stacks
    profile.under("spin").assert_chain("a", "b", "spin", least=1)


# lld gives each segment another distance between its address and its offset.
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_text_that_was_copied_before_we_attached_keeps_its_names(
    start, start_recorder, huge_text, linker
):
    program = huge_text(f"-fuse-ld={linker}")
    target = start(program, "mremap", 0, 60)
    wait_until(lambda: cpu_seconds(target.pid) > 0.02, "it spins")
    maps = Path(f"/proc/{target.pid}/maps").read_text().splitlines()
    assert not [line for line in maps if " r-xp " in line and line.endswith(str(program))]

    start_recorder("-p", target.pid, "-d", "200ms").finish().folded.assert_chain("a", "b", "spin")


def test_a_copy_that_differs_by_a_byte_is_anonymous(record, huge_text):
    profile = record(huge_text(), "altered", 0, 0.2).folded
    assert profile.matching(r"\[anonymous code\]").stacks and not profile.under("spin").stacks
