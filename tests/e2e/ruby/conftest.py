import pytest

from support.interpreters import Interpreter, chosen, path_of
from support.programs import run

VERSIONS = ["3.2", "3.3", "3.4", "4.0"]


def pytest_generate_tests(metafunc):
    if "ruby" in metafunc.fixturenames:
        choices = chosen("SMOLDER_RUBIES", "ruby", VERSIONS)
        metafunc.parametrize("ruby", choices, indirect=True, scope="session")


@pytest.fixture(scope="session")
def ruby(request):
    path = path_of("ruby", request.param)
    return Interpreter(path, run(path, "-e", "print RUBY_VERSION", check=True).stdout)
