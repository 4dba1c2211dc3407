"""Training with the heap shim, against a run without it and the sizes of PyTorch's tensors."""
import json

from support.heap_programs import (
    assert_near,
    assert_whole,
    record_memory,
    size,
    under,
    with_interval,
)
from support.programs import run
from support.workloads import SOURCES


def test_the_losses_are_the_same_and_each_tensor_is_under_its_function(smolder, scratch, python):
    command = python, SOURCES / "train_heap.py"
    expected = json.loads(run(*command, check=True).stdout)
    profile, result = record_memory(
        smolder, scratch, "heap", "--", *command, env=with_interval(16384)
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == expected
    assert len(set(expected["losses"])) == 3

    tensors = under(profile.samples, "c10::alloc_cpu(unsigned long)")
    assert_whole(tensors)
    for function, held in expected["sizes"].items():
        assert_near(f"what {function} keeps", size(under(tensors, function)), held, 0.02)
