"""The heap shim in each version of CPython."""
import json

import pytest

from support.heap import MIB, assert_near, assert_whole, environment, size, under
from support.workloads import SOURCES

SCRIPT = SOURCES / "heap/amounts.py"


@pytest.mark.parametrize("allocator", ["", "malloc"], ids=["usual", "malloc"])
def test_each_object_is_counted_once_under_its_function(record_memory, python, allocator):
    if allocator and python.is_free_threaded:
        allocator = "mimalloc"
    variables = environment(PYTHONMALLOC=allocator)
    heap, alloc, result = record_memory(python.path, SCRIPT, env=variables)
    expected = json.loads(result.stdout)

    assert_whole(heap)
    for function, held in expected.items():
        assert_near(size(heap, function), held, name=function)
    assert 0 < size(heap) - sum(size(heap, function) for function in expected) < 6 * MIB
    assert size(heap, "churn") < MIB < 20 * MIB < size(alloc, "churn") < 36 * MIB

    largest = max(under(heap, "hold_large"), key=lambda sample: sample.values[-1])
    names = [frame.name for frame in largest.frames]
    (frame,) = (frame for frame in largest.frames if frame.name == "hold_large")
    assert 'b"x" * (2000' in SCRIPT.read_text().splitlines()[frame.line - 1]
    assert 0 < names.index("hold_large") < names.index("measure") < names.index("__libc_start_main")


def test_tracemalloc_and_the_debug_hooks_work_beside_it(record_memory, python):
    script = """if 1:
        import sys, tracemalloc
        expected = 50000 * (sys.getsizeof(b"x" * 200) + 8)
        print(expected)
        def hold():
            return [b"x" * (200 + index % 2) for index in range(50000)]
        tracemalloc.start()
        hold()
        assert expected < tracemalloc.get_traced_memory()[1] < 1.05 * expected
        tracemalloc.stop()
        kept = hold()
    """
    heap, _, result = record_memory(python.path, "-X", "dev", "-c", script, env=environment())

    assert_near(size(heap, "hold"), int(result.stdout))


def test_a_function_is_not_blamed_for_one_that_had_its_address(record_memory, python):
    script = """if 1:
        kept = []
        for number in range(100, 300):
            scope = {}
            exec(f"def hold_{number}(): return bytes({number} << 14)", scope)
            kept.append(scope.pop(f"hold_{number}")())
    """
    heap, _, _ = record_memory(python.path, "-c", script, env=environment(interval=1024))

    for number in range(100, 300):
        assert 0 <= size(heap, f"hold_{number}") - (number << 14) < 1 << 14
