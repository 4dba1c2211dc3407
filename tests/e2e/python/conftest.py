import os
from collections import namedtuple

import pytest

from support.programs import run
from support.workloads import conda_python

VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]

Python = namedtuple("Python", "path minor has_jit is_free_threaded")


def chosen():
    names = os.environ.get("SMOLDER_PYTHONS", "/usr/bin/python3").split()
    return VERSIONS if names == ["conda-forge"] else names


def pytest_addoption(parser):
    parser.addoption("--half", type=int, help="0 or 1: take every other interpreter")


def pytest_generate_tests(metafunc):
    half = metafunc.config.getoption("--half", None)
    names = chosen() if half is None else chosen()[half::2]
    if "python" in metafunc.fixturenames:
        metafunc.parametrize("python", names, indirect=True, scope="session")


def pytest_collection_modifyitems(config, items):
    """With one interpreter, the second half has nothing to do, which is no reason to skip."""
    if config.getoption("--half", None) == 1 and len(chosen()) == 1:
        items.clear()


@pytest.fixture(scope="session")
def python(request):
    path = request.param
    if path in VERSIONS:
        build = f"=*_cp{path.replace('.', '')}" if path.endswith("t") else ""
        path = conda_python(path, f"python={path.rstrip('t')}{build}")

    minor, is_free_threaded = run(
        path, "-c", "import sys; print(sys.version_info[1], 't' in sys.abiflags)", check=True
    ).stdout.split()
    assert request.param not in VERSIONS or is_free_threaded == str(request.param.endswith("t"))

    options = "import sysconfig; print(sysconfig.get_config_var('CONFIG_ARGS'))"
    has_jit = "--enable-experimental-jit=yes" in run(path, "-c", options, check=True).stdout
    return Python(str(path), int(minor), has_jit, is_free_threaded == "True")
