"""What the benchmarks share: the loads, the daemon, and how a spread is told."""
import os
import resource
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from typing import Any, Iterable, Iterator

from support.java import DEBIAN_HOME, tomcat_arguments, tomcat_load
from support.javascript import SCRIPTS, npm_modules
from support.workloads import BUILD, SOURCES, torch_python

SMOLDER = BUILD / "bin" / "smolder"
QUIET: "dict[str, Any]" = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def running(*command: Any, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        [*map(str, command)], start_new_session=True, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def daemon(*arguments: Any) -> Iterator[str]:
    """Gives its URL."""
    command = [BUILD / "bin/smolderd", "--listen", "127.0.0.1:0", *arguments]
    with running(*command, stderr=subprocess.PIPE) as process:
        assert process.stderr
        yield process.stderr.readline().split()[-1]


@contextmanager
def busy_redis(*options: Any) -> Iterator[int]:
    """Gives the pid of a server that redis-benchmark keeps busy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with running(*command, **QUIET) as server:
        time.sleep(1)
        with running("redis-benchmark", "-p", port, "-l", "-r", 10000, *options, **QUIET):
            yield server.pid


@contextmanager
def busy_tomcat() -> Iterator[int]:
    """Gives the pid of a Tomcat that wrk keeps busy, once most of its code has been compiled."""
    with tempfile.TemporaryDirectory() as directory:
        command = [DEBIAN_HOME / "bin/java", *tomcat_arguments(directory)]
        with running(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            assert server.stdout
            with running(*tomcat_load(directory, int(server.stdout.readline())), **QUIET):
                time.sleep(30)
                yield server.pid


@contextmanager
def busy_express() -> Iterator[int]:
    """Gives the pid of an Express service that another Node.js keeps busy."""
    environment = {**os.environ, "NODE_PATH": str(npm_modules())}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("node", SCRIPTS / "shop.js", env=environment, **pipes) as server:
        assert server.stdout
        with running("node", SCRIPTS / "shop.js", server.stdout.readline().strip(), **QUIET):
            yield server.pid


@contextmanager
def training() -> Iterator[int]:
    """Gives the pid of PyTorch, once it is training on two threads."""
    with running(torch_python(), SOURCES / "train.py", 86400, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline() == "training\n"
        yield process.pid


def children_seconds() -> float:
    """The CPU time of all that we have started and waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def spread(values: Iterable[float], form: str) -> str:
    """The median, and the least and the greatest."""
    ordered = sorted(values)
    middle = statistics.median(ordered)
    return f"{middle:{form}} ({ordered[0]:{form}} to {ordered[-1]:{form}} in {len(ordered)})"
