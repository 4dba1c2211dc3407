"""CPU training in conda-forge's PyTorch, whose matrix kernels have no CFI and no frame pointer."""
import re
import subprocess
from collections import Counter

import pytest

from support.workloads import SOURCES

# The files that an OpenMP worker runs while it waits for work.
WAITING = r"/(libomp|libgomp|libc|ld-linux)[.-]|^\[(kernel|vdso)"
# For a layer, the library that does its work, and the one that does the other layer's.
LAYERS = {"Linear.forward": ("mkl_blas", "dnnl"), "Conv2d._conv_forward": ("dnnl", "mkl_blas")}


@pytest.mark.statistical
def test_training_is_whole_on_every_thread(start, start_recorder, python):
    training = start(python, SOURCES / "train.py", 30, stdout=subprocess.PIPE)
    assert training.stdout.readline() == b"training\n"

    recording = start_recorder("-F", 249, "-p", training.pid, "-d", 20).finish()
    recording.folded.assert_whole(0.95)
    assert len(recording.pprof.label_values("tid")) >= 2
    assert recording.folded.share(recording.folded.matching("gemm")) > 0.1

    main_thread = [
        sample for sample in recording.pprof.samples if sample.labels["tid"] == training.pid
    ]
    in_step = [sample for sample in main_thread if runs_through_the_step(sample)]
    share = sum(sample.values[0] for sample in in_step) / sum(
        sample.values[0] for sample in main_thread
    )
    print(f"figure: {share:.2%} of the main thread runs through the step into libtorch")
    assert share >= 0.99

    check_workers([s for s in recording.pprof.samples if s.labels["tid"] != training.pid])


def check_workers(samples):
    work, layers = Counter(), Counter()
    for sample in samples:
        code = [frame for frame in sample.frames if not frame.name.startswith("[")]
        if all(re.search(WAITING, frame.mapping) for frame in code):
            assert not runs_through_the_step(sample)
            continue

        names = [frame.name for frame in sample.frames]
        work[runs_through_the_step(sample)] += sample.values[0]
        for layer in LAYERS.keys() & names:
            marker = max(index for index, name in enumerate(names) if name == "[inferred]")
            own, other = (library in " ".join(names[:marker]) for library in LAYERS[layer])
            assert not other, names
            layers[layer] += own * sample.values[0]

    share = work[True] / work.total()
    print(f"figure: {share:.2%} of the OpenMP workers' work is under its Python line")
    assert share >= 0.9
    assert all(layers[layer] >= 10 for layer in LAYERS), layers


def runs_through_the_step(sample):
    frames = iter(reversed(sample.frames))
    return all(
        any(frame.name == name for frame in frames) for name in ("<module>", "main", "train_step")
    ) and any("libtorch" in frame.mapping for frame in frames)
