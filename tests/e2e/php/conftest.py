import pytest

from support.interpreters import Interpreter, chosen, path_of
from support.programs import run

VERSIONS = ["8.0", "8.1", "8.5"]


def pytest_generate_tests(metafunc):
    if "php" in metafunc.fixturenames:
        choices = chosen("SMOLDER_PHPS", "php", VERSIONS)
        metafunc.parametrize("php", choices, indirect=True, scope="session")


@pytest.fixture(scope="session")
def php(request):
    path = path_of("php", request.param)
    return Interpreter(path, run(path, "-n", "-r", "echo PHP_VERSION;", check=True).stdout)


def pytest_collection_modifyitems(items):
    """PHP 8.0 has no fibers, which is no reason to skip."""
    items[:] = [item for item in items if not ("_a_fiber_" in item.name and "[8.0]" in item.name)]
