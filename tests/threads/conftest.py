"""The fixtures of the end-to-end tests, for the programs that are built with ThreadSanitizer."""
import shutil
import tempfile
from pathlib import Path

import pytest

from e2e.conftest import *  # noqa: F401,F403
from support.workloads import BUILD


@pytest.fixture(scope="session")
def prefix():
    with tempfile.TemporaryDirectory(prefix="smolder-test-") as name:
        Path(name).chmod(0o755)
        for part in "threads/bin", "threads/libexec", "lib", "tests/gpu":
            shutil.copytree(BUILD / part, Path(name, Path(part).name))
        yield Path(name)
