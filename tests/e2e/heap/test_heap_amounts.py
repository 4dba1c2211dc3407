"""What `smolder record` finds in programs that hold known amounts."""
import pytest

from support.heap import (
    ALLOCATORS,
    MIB,
    USUAL_INTERVAL,
    assert_near,
    assert_whole,
    blocks,
    environment,
    size,
    under,
)
from support.programs import run

FAMILY = "malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign valloc".split()
FORMS = "object array nothrow aligned aligned_array".split()


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_of_each_allocator_is_counted_once(record_memory, amounts, allocator):
    variables = environment(ALLOCATORS[allocator])
    heap, alloc, result = record_memory(amounts, "family", env=variables)

    assert "cannot be preloaded" not in result.stderr and "nothing lost" in result.stderr
    assert_whole(heap)
    for name in *FAMILY, "strdup", "strndup":
        assert_near(size(heap, f"hold_by_{name}"), 16 * MIB, name=name)
        assert_near(size(alloc, f"hold_by_{name}"), 32 * MIB, name=name)
    assert_near(size(heap), 160 * MIB)
    assert_near(blocks(heap, "hold_by_malloc") * 1024, 16 * MIB)
    assert {sample.frames[0].name for sample in under(heap, "hold_by_malloc")} == {"hold_by_malloc"}


def assert_each_form(heap, alloc):
    for name in FORMS:
        assert_near(size(heap, f"hold_{name}"), 16 * MIB, name=name)
        assert_near(size(alloc, f"hold_{name}"), 32 * MIB, name=name)
    assert 16 * MIB <= size(heap, "hold_until_destructors") <= 16 * MIB + 16


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_form_of_new_is_counted_once(record_memory, workload, allocator):
    # Debian's mimalloc is built as C, so its own new aborts where it should throw.
    arguments = ["enough memory"] if allocator == "mimalloc" else []
    program = workload("heap/operators.cc")
    heap, alloc, _ = record_memory(program, *arguments, env=environment(ALLOCATORS[allocator]))

    assert_each_form(heap, alloc)


@pytest.mark.parametrize("flags", ["-DREPLACED", "-static-libstdc++ -rdynamic"])
def test_a_program_keeps_its_own_new_and_delete(record_memory, workload, flags):
    heap, alloc, _ = record_memory(workload("heap/operators.cc", *flags.split()), env=environment())

    assert_each_form(heap, alloc)


def test_new_throws_in_a_plugin_that_brings_the_library_of_cpp(record_memory, workload):
    plugin = workload("heap/operators.cc", "-shared", "-fPIC", name="libforms.so")
    script = f"import ctypes; ctypes.CDLL('{plugin}').run(1)"
    heap, alloc, _ = record_memory("/usr/bin/python3", "-c", script, env=environment())

    assert_each_form(heap, alloc)


@pytest.mark.parametrize("interval", [32768, USUAL_INTERVAL])
def test_no_size_is_favoured(record_memory, amounts, interval):
    heap, _, _ = record_memory(amounts, "sizes", env=environment(interval=interval))

    for each in 32, 2048, 16384, 65536:
        assert_near(size(heap, f"hold_{each}"), 64 * MIB, interval)
        assert_near(blocks(heap, f"hold_{each}") * each, 64 * MIB, interval)
    assert_near(size(heap), 256 * MIB, interval)


def test_brief_and_exiting_threads_have_their_share(record_memory, amounts):
    heap, _, _ = record_memory(amounts, "brief_threads", env=environment())

    assert_whole(heap)
    assert_near(size(heap, "hold_in_thread"), 8 * MIB)
    assert_near(size(heap, "hold_while_exiting"), 8 * MIB)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_resized_block_counts_at_its_last_size(record_memory, amounts, allocator):
    heap, alloc, _ = record_memory(amounts, "resizing", env=environment(ALLOCATORS[allocator]))

    assert size(heap, "hold_resized_in_place") == 7 * MIB - 1
    assert size(heap, "allocate_too_much") == 0
    assert 0.96 * 8 * MIB <= size(heap, "hold_grown") <= 8 * MIB
    assert size(heap, "hold_despite_failure") == size(alloc, "hold_despite_failure") == 4 * MIB
    # Its 131,072 sizes add up to 512 GiB.
    assert size(alloc, "hold_grown") < 5120 * MIB


@pytest.mark.parametrize("allocator", ["glibc", "tcmalloc"])
def test_anonymous_mappings_count_until_they_are_unmapped(record_memory, amounts, allocator):
    heap, alloc, _ = record_memory(amounts, "mappings", env=environment(ALLOCATORS[allocator]))

    assert size(heap, "hold_mapped_in_parts") == pytest.approx(8 * MIB, abs=8)
    assert size(heap, "hold_remapped") == 32 * MIB
    assert size(heap, "hold_shared") == 4 * MIB
    assert size(heap, "map_nothing_that_counts") == 0
    assert size(alloc, "map_nothing_that_counts") == 64 * MIB


def test_a_full_buffer_loses_nothing(record_memory, amounts):
    heap, alloc, result = record_memory(amounts, "hold_large", "many_stacks", "hold_more")

    assert (size(heap, "hold_large"), size(heap, "hold_more")) == (10 * MIB, 30 * MIB)
    assert size(heap, "many_stacks") == 0
    assert (size(alloc, "hold_large"), size(alloc, "hold_more")) == (10 * MIB, 30 * MIB)
    # A second's stacks beyond 4,096 are thinned, and each one kept may stand for eight.
    assert_near(size(alloc, "many_stacks"), 16384 * MIB, 8 * MIB)
    assert "incidents" not in result.stderr and "lost:" not in result.stderr


def test_a_library_is_not_blamed_for_one_that_had_its_addresses(record_memory, amounts, workload):
    first, second = (
        str(workload("heap/plugin.c", "-shared", "-fPIC", f"-DNAME=hold_in_{name}"))
        for name in ("first", "second")
    )
    heap, _, _ = record_memory(amounts, "plugins", env=environment(FIRST=first, SECOND=second))

    assert size(heap, "hold_in_second") == 2 * MIB
    (orphan,) = (sample for sample in under(heap, "[unloaded code]") if sample.values[-1] > MIB)
    assert [frame.name for frame in orphan.frames[:2]] == ["[unloaded code]", "call_plugin"]


def test_a_constructor_that_runs_before_the_shims_is_seen(record_memory, workload):
    library = workload("heap/plugin.c", "-shared", "-fPIC", "-DAT_START", name="libearly.so")
    heap, _, _ = record_memory("true", env=environment(library))

    assert size(heap, "hold_in_plugin") == 2 * MIB


@pytest.mark.parametrize("ending, status", [("crash", 139), ("fail", 1)])
def test_a_brief_command_that_fails_leaves_its_heap(record_memory, amounts, ending, status):
    heap, _, _ = record_memory(amounts, "hold_large", ending, status=status)

    assert size(heap, "hold_large") == 10 * MIB


def test_runs_one_after_another_are_not_added_up(record_memory, amounts):
    script = f"{amounts} hold_large; sleep 0.01; {amounts} hold_more; true"
    types = "heap", "last_heap", "alloc"
    heap, last_heap, alloc, _ = record_memory("sh", "-c", script, types=types)

    assert (size(heap, "hold_large"), size(heap, "hold_more")) == (0, 30 * MIB)
    assert size(last_heap, "main") == size(alloc, "main") == pytest.approx(40 * MIB, abs=2 * MIB)


def test_workers_that_end_with_the_command_count_once(record_memory):
    script = """if 1:
        import os
        def preload():
            return bytearray(20 << 20)
        def work():
            return bytearray(30 << 20)
        model = preload()
        waiting, release = os.pipe()
        for _ in range(3):
            if os.fork() == 0:
                cache = work()
                os.close(release)
                os.read(waiting, 1)
                os._exit(0)
        os.close(release)
        for _ in range(3):
            os.wait()
    """
    heap, _, _ = record_memory("/usr/bin/python3", "-c", script)

    assert (size(heap, "preload") // MIB, size(heap, "work") // MIB) in [(20, 90), (20, 91)]
    assert not any("libsmolder" in frame.mapping for each in heap.samples for frame in each.frames)


def test_an_allocator_before_the_shim_is_reported(smolder, amounts, heap_shim):
    variables = environment(ALLOCATORS["jemalloc"], heap_shim)
    result = run(smolder, "record", "-t", "heap", "--", amounts, "hold_large", env=variables)

    assert "put the shim first in LD_PRELOAD" in result.stderr
    assert "malloc bypasses the heap shim" in result.stdout


def test_a_program_that_cannot_load_the_shim_is_reported(smolder, workload):
    program = workload("heap/hazards.c", "-static")
    result = run(smolder, "record", "-t", "heap", "--", "env", program, "other_stacks")

    assert result.returncode == 0 and "statically linked" in result.stderr


@pytest.mark.parametrize("interval", ["512K", "0", "-1", "9999999999"])
def test_a_bad_interval_is_refused(smolder, interval):
    result = run(smolder, "record", "-t", "alloc", "--", "true", env=environment(interval=interval))

    assert result.returncode == 1 and "SMOLDER_HEAP_INTERVAL must be a number" in result.stderr
