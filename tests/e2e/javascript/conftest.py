import os
import subprocess

import pytest

from support.javascript import Node
from support.programs import run
from support.workloads import conda_environment

VERSIONS = ["18", "20", "22", "24", "25", "26"]


def chosen():
    names = os.environ.get("SMOLDER_NODES", "/usr/bin/node").split()
    return VERSIONS if names == ["conda-forge"] else names


def pytest_addoption(parser):
    parser.addoption("--node-half", type=int, help="0 or 1: take every other Node.js")


def pytest_generate_tests(metafunc):
    half = metafunc.config.getoption("--node-half", None)
    names = chosen() if half is None else chosen()[half::2]
    if "node" in metafunc.fixturenames:
        metafunc.parametrize("node", names, indirect=True, scope="session")


def pytest_collection_modifyitems(config, items):
    """With one Node.js, the second half has nothing to do, which is no reason to skip."""
    if config.getoption("--node-half", None) == 1 and len(chosen()) == 1:
        items.clear()


@pytest.fixture(scope="session")
def node(request):
    path = request.param
    if path in VERSIONS:
        path = conda_environment(f"node{path}", f"nodejs={path}") / "bin" / "node"

    version = run(path, "-p", "process.versions.node", check=True).stdout.strip()
    maglev = run(path, "-p", "process.config.variables.v8_enable_maglev", check=True).stdout
    return Node(str(path), version, int(version.split(".")[0]), maglev.strip() == "1")


@pytest.fixture
def start_node(start, node):
    """Starts Node.js, and waits for its first line, which becomes the process's `greeting`."""

    def start_one(*arguments, **options):
        process = start(node.path, *arguments, stdout=subprocess.PIPE, text=True, **options)
        process.greeting = process.stdout.readline()
        assert process.greeting
        return process

    return start_one
