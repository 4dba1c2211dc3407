"""The GPU shim and the heap shim in one process."""
import pytest

from support.gpu import times
from support.heap import MIB, environment, size, under
from support.workloads import ROOT

CASES = ROOT / "tests/gpu/workloads/cases.py"


@pytest.mark.parametrize("order", [1, -1], ids=["heap first", "gpu first"])
def test_each_records_what_it_would_alone(record_memory, double, shim, heap_shim, order):
    command = "/usr/bin/python3", CASES, double, "two_callers", "short_lived_functions"
    alone, _ = record_memory(*command, types=["gpu"])
    variables = environment(*[heap_shim, shim][::order], interval=1024)
    gpu, alloc, _ = record_memory(*command, types=["gpu", "alloc"], env=variables)

    assert times(gpu) == times(alone) != {}
    assert under(alloc, "short_lived_functions")

    # The GPU shim maps more than this for each thread that launches.
    assert size(alloc, "two_callers") < 16 * MIB
