import os

import pytest

from support.workloads import conda_python


@pytest.fixture(scope="module")
def python():
    if "SMOLDER_TORCH_PYTHON" in os.environ:
        return os.environ["SMOLDER_TORCH_PYTHON"]

    return conda_python("pytorch", "pytorch-cpu", "python=3.12")
