import itertools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from support.pprof import Profile
from support.programs import Daemon, Recorder, run, wait_until
from support.pyroscope import REAL_URL, Receiver
from support.real_pyroscope import RealServer
from support.timelines import Tracer
from support.workloads import BUILD, compile_workload


def is_wanted(item):
    marker = item.get_closest_marker("only_with")
    return not marker or any(item.callspec.params.get(x) in marker.args for x in ("python", "ruby"))


def pytest_collection_modifyitems(items):
    items[:] = filter(is_wanted, items)


def pytest_sessionstart():
    if b"pytest" not in Path("/proc/1/cmdline").read_bytes():
        pytest.exit(
            "These tests profile every process that they can see, so they need a PID "
            "namespace of their own. Use: sudo make test PYTEST_ARGS='-k NAME'",
            2,
        )

    # A shell ignores SIGINT in a job that it starts in the background, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    for name in "DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID", "NOTIFY_SOCKET":
        os.environ.pop(name, None)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]


@pytest.fixture(scope="session")
def prefix():
    """A copy of the build that any user can reach, as an installed one would be."""
    with tempfile.TemporaryDirectory(prefix="smolder-test-") as name:
        os.chmod(name, 0o755)
        for part in "bin", "lib", "libexec":
            shutil.copytree(BUILD / part, Path(name) / part)
        yield Path(name)


@pytest.fixture(scope="session")
def smolder(prefix):
    return prefix / "bin" / "smolder"


@pytest.fixture(scope="session")
def smolderd(prefix):
    return prefix / "bin" / "smolderd"


@pytest.fixture
def scratch(prefix):
    """A directory that any user can write to."""
    path = Path(tempfile.mkdtemp(dir=prefix))
    path.chmod(0o1777)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="session")
def workload(prefix):
    """Builds a workload with some flags, once. Copy it before changing it."""
    built = {}

    def build(source, *flags, name=None, compiler=None):
        key = (source, flags, name, compiler)
        if key not in built:
            output = prefix / "workloads" / str(len(built)) / (name or Path(source).stem)
            built[key] = compile_workload(source, output, *flags, compiler=compiler)
        return built[key]

    return build


@pytest.fixture(scope="session")
def chain(workload):
    return workload("chain.c")


@pytest.fixture
def start():
    """Starts a process, which is ended with its descendants when the test is over."""
    processes = []

    def start_process(*command, **options):
        processes.append(
            subprocess.Popen([str(part) for part in command], start_new_session=True, **options)
        )
        return processes[-1]

    yield start_process
    for process in processes:
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        process.wait()


@pytest.fixture
def start_recorder(smolder, start, scratch):
    numbers = itertools.count()

    def start_one(*arguments, **options):
        directory = scratch / f"recording-{next(numbers)}"
        directory.mkdir()
        directory.chmod(0o777)
        return Recorder(start, [smolder, "record", "-F", "997", *arguments], directory, **options)

    return start_one


@pytest.fixture
def record(start_recorder):
    """Records a command to its end."""
    return lambda *command, **options: start_recorder("--", *command, **options).finish()


@pytest.fixture(scope="session")
def heap_shim(prefix):
    return prefix / "lib" / "libsmolder-heap.so"


@pytest.fixture
def record_memory(smolder, scratch):
    """Records a command to its end. Gives the profile of each type, and the finished process."""

    def record_one(*command, types=("heap", "alloc"), status=0, **options):
        path = scratch / "memory.pb.gz"
        arguments = "record", "-t", ",".join(types), "-o", path, "--", *command
        result = run(smolder, *arguments, **options)
        assert result.returncode == status, result.stderr
        paths = [scratch / f"memory.{name}.pb.gz" for name in types] if types[1:] else [path]
        return *(Profile(each.read_bytes()) for each in paths), result

    return record_one


@pytest.fixture
def start_tracer(smolder, start, scratch):
    numbers = itertools.count()
    return lambda *arguments, **options: Tracer(
        start, smolder, scratch / f"{next(numbers)}.trace", *arguments, **options
    )


@pytest.fixture
def start_daemon(smolderd, start, scratch):
    numbers = itertools.count()

    def start_one(*arguments, **options):
        return Daemon(
            start,
            [smolderd, "--listen", "127.0.0.1:0", *arguments],
            scratch / f"daemon-{next(numbers)}.log",
            **options,
        )

    return start_one


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--hz", "997")


@pytest.fixture
def make_cgroup():
    """Makes cgroups below our own. Gives each one's name and directory."""
    mounts = run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").stdout.split()
    if not mounts:
        pytest.skip("the kernel has no cgroup v2 hierarchy mounted")

    own = re.search("^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M).group(1).rstrip("/")
    top = f"{own}/smolder-test-{os.urandom(4).hex()}"

    def make(path):
        directory = Path(f"{mounts[0]}{top}/{path}")
        directory.mkdir(parents=True, exist_ok=True)
        return f"{top}/{path}", directory

    yield make
    for directory, _, _ in os.walk(mounts[0] + top, topdown=False):
        for pid in Path(directory, "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                Path(f"{mounts[0]}{own}/cgroup.procs").write_text(pid)

        # A process that is exiting cannot be moved, and keeps its cgroup busy.
        wait_until(
            lambda: "populated 0" in Path(directory, "cgroup.events").read_text(), "it empties"
        )
        os.rmdir(directory)


@pytest.fixture
def make_certificate(scratch):
    """Makes a self-signed certificate for 127.0.0.1, and gives its file and its key's."""

    def make(name):
        certificate, key = scratch / f"{name}.pem", scratch / f"{name}.key"
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split()
        names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
        run("openssl", *options, *names, "-out", certificate, "-keyout", key, check=True)
        key.chmod(0o644)
        return certificate, key

    return make


@pytest.fixture
def make_receiver():
    receivers = []

    def make(kind=Receiver, **options):
        receivers.append(kind(**options))
        return receivers[-1]

    yield make
    for receiver in receivers:
        receiver.close()
        receiver.check_client()


@pytest.fixture
def receiver(make_receiver):
    return make_receiver()


@pytest.fixture
def server(make_receiver, request):
    """The real Pyroscope if there is one. Otherwise a test may give a storage as its parameter."""
    if REAL_URL:
        return make_receiver(RealServer, url=REAL_URL)
    return make_receiver(storage=getattr(request, "param", "v2"), waits=False)
