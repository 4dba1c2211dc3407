"""The shim's walks through real PyTorch, whose matrix products launch on the double of CUDA."""
from collections import Counter

from support.gpu import names
from support.workloads import BUILD

PROGRAM = """
import ctypes, torch
blas = ctypes.CDLL(None)
in_backward = ctypes.c_int.in_dll(blas, "blas_is_in_backward")
model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(3)))

def train_step():
    loss = model(torch.ones(256, 256, requires_grad=True)).sum()
    in_backward.value = 1
    loss.backward()
    in_backward.value = 0

for _ in range(50):
    train_step()
blas.cuCtxSynchronize()
print(ctypes.c_int.in_dll(blas, "blas_launch_count").value)
"""


def test_both_passes_stand_under_the_step(start_recorder, python):
    preload = f"LD_PRELOAD={BUILD}/tests/gpu/libblas.so"
    recording = start_recorder("-t", "gpu", "--", "env", preload, python, "-c", PROGRAM).finish()
    assert int(recording.stdout) == 50 * 9

    found = Counter()
    for sample in recording.pprof.samples:
        stack = names(sample)
        assert stack[0] == "_start"
        if "[inferred]" in stack:
            waiter = [
                "<module>",
                "train_step",
                "Tensor.backward",
                "backward",
                "_engine_run_backward",
            ]
            assert stack[stack.index("<module>") : stack.index("[inferred]")] == waiter
        else:
            assert stack.index("train_step") < stack.index("Linear.forward")
            assert any("addmm" in name for name in stack[stack.index("Linear.forward") :])
        found["[inferred]" in stack] += sample.values[-1]
    assert found == {False: 50 * 3, True: 50 * 6 * 1000}
