import os
import subprocess

import pytest

from support.java import DEBIAN_HOME, Jdk

VERSIONS = ["8", "11", str(DEBIAN_HOME), "21", "25"]


def chosen():
    names = os.environ.get("SMOLDER_JAVAS", str(DEBIAN_HOME)).split()
    return VERSIONS if names == ["conda-forge"] else names


def pytest_generate_tests(metafunc):
    if "jdk" in metafunc.fixturenames:
        names = chosen()
        ids = [os.path.basename(name) for name in names]
        metafunc.parametrize("jdk", names, ids=ids, indirect=True, scope="session")


def pytest_collection_modifyitems(items):
    """Leaves out the tests of what a version does not have."""

    def applies(item):
        mark = item.get_closest_marker("since_java")
        name = item.callspec.params["jdk"] if mark else ""
        return not mark or (int(name) if name.isdigit() else Jdk(name).version) >= mark.args[0]

    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def jdk(request):
    return Jdk(request.param)


@pytest.fixture(scope="session")
def classes(jdk, prefix):
    directory = prefix / f"classes-{jdk.release}"
    names = ["Brief", "Calls", "Churn", "Collected", "Known", "Native", "Parked", "Stalled"]
    names += ["Unrecorded"]
    newer = {"Virtual": 21, "Yielding": 21, "Upcall": 22}
    names += [name for name, since in newer.items() if jdk.version >= since]
    jdk.compile(directory, *names)
    return directory


@pytest.fixture
def start_java(jdk, classes, start, scratch):
    """Returns once the program is ready. What it printed before that is the process's `said`."""

    def start_one(*arguments, wrapper=()):
        command = [*wrapper, jdk.java, "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8"]
        process = start(
            *command, "-cp", classes, *arguments, stdout=subprocess.PIPE, text=True, cwd=scratch
        )
        process.said = []
        while (line := process.stdout.readline()) != "ready\n":
            assert line, process.said
            process.said.append(line)
        return process

    return start_one
