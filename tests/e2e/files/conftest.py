import pytest

from support.programs import run

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def flamegraph(prefix):
    return lambda *arguments, **options: run(
        *AS_NOBODY, prefix / "bin/flamegraph", *arguments, **options
    )


@pytest.fixture
def save(scratch):
    """Writes text, bytes or a synthetic profile to a new file."""

    def save_file(contents, name=None):
        path = scratch / (name or f"input-{len(list(scratch.iterdir()))}")
        path.write_bytes(contents.encode() if isinstance(contents, str) else bytes(contents))
        return path

    return save_file


@pytest.fixture
def fold(flamegraph):
    def fold_files(*arguments, **options):
        result = flamegraph(*arguments, "--format", "folded", **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return fold_files


@pytest.fixture
def refusal(flamegraph):
    """The one line with which it fails."""

    def refuse(*arguments):
        result = flamegraph(*arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        return result.stderr

    return refuse
