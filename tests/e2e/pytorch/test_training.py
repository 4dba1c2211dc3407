"""CPU training in conda-forge's PyTorch, whose matrix kernels have no CFI and no frame pointer."""
import os
import subprocess

import pytest

from support.workloads import BUILD, SOURCES


@pytest.fixture(scope="module")
def python():
    if "SMOLDER_TORCH_PYTHON" in os.environ:
        return os.environ["SMOLDER_TORCH_PYTHON"]

    environment = BUILD / "conda" / "pytorch"
    if not (environment / "bin" / "python").exists():
        subprocess.run(
            [
                "micromamba",
                "create",
                "-y",
                "-q",
                "-p",
                environment,
                "-c",
                "conda-forge",
                "--override-channels",
                "pytorch-cpu",
                "python=3.12",
            ],
            check=True,
        )
    return environment / "bin" / "python"


def test_training_is_whole_on_every_thread(start, start_recorder, python):
    training = start(python, SOURCES / "train.py", 8, stdout=subprocess.PIPE)
    assert training.stdout.readline() == b"training\n"

    recording = start_recorder("-F", 499, "-p", training.pid, "-d", 6).finish()
    print(recording.stderr)
    recording.folded.assert_whole(0.95)
    assert len(recording.pprof.label_values("tid")) >= 2
    assert recording.folded.share(recording.folded.matching("gemm")) > 0.1
