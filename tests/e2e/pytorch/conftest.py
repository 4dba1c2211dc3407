import pytest

from support.workloads import torch_python


@pytest.fixture(scope="module")
def python():
    return torch_python()
