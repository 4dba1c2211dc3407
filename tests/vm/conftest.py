import pytest

from machine import boot


@pytest.fixture(scope="session", params=["6.1"])
def guest(request, tmp_path_factory):
    results = boot(request.param, tmp_path_factory.mktemp("vm"))
    assert (results / "release").read_text().startswith(request.param + ".")
    return results
