"""Finding interpreters, and showing their frames. These use Debian's Python alone."""
import os
import re
import shutil
import signal
import sysconfig
from pathlib import Path

import pytest

from support.programs import cpu_seconds, run, wait_until
from support.workloads import SOURCES

PYTHON = "/usr/bin/python3"
SPIN = SOURCES / "python" / "spin.py"

# Each judges the share of a short run that has some frames.
pytestmark = pytest.mark.statistical


def assert_walked(profile):
    assert profile.share(profile.under("<module>", "outer", "inner")) > 0.85, profile


def test_an_interpreter_is_known_by_what_it_is(record, scratch):
    assert_walked(record(shutil.copy(PYTHON, scratch / "webserver"), SPIN, 0.5).folded)


def test_a_library_embedded_under_another_name(record, scratch):
    library = shutil.copy(
        f"{sysconfig.get_config_var('LIBDIR')}/{sysconfig.get_config_var('INSTSONAME')}",
        scratch / "libscripting.so",
    )
    (scratch / "embed.c").write_text(
        "#include <dlfcn.h>\nint main(int count, char **arguments) {\n"
        f'int (*run)(int, char **) = dlsym(dlopen("{library}", RTLD_NOW), "Py_BytesMain");\n'
        "return run(count, arguments); }"
    )
    run("gcc", "-o", scratch / "embed", scratch / "embed.c", check=True)
    assert_walked(record(scratch / "embed", SPIN, 0.5).folded)


def test_a_virtual_environment_in_a_container(record, scratch):
    run(PYTHON, "-m", "venv", "--without-pip", "--copies", scratch / "venv", check=True)
    script = f"""cd {scratch} && mkdir private && mount -t tmpfs none private &&
                 cp -a venv {SPIN} private && exec private/venv/bin/python private/spin.py 0.5"""
    assert_walked(record("unshare", "-pfm", "--mount-proc", "sh", "-c", script).folded.of("python"))


def test_the_daemon_walks_an_interpreter_that_is_older_than_it(start, start_daemon):
    target = start(PYTHON, SPIN, 60)
    wait_until(lambda: cpu_seconds(target.pid) > 0.2, "it spins")
    daemon = start_daemon("--hz", 499)
    before = cpu_seconds(target.pid)

    mixed = daemon.folded(f"seconds=1&pid={target.pid}")
    assert_walked(mixed)
    assert mixed.share(mixed.under("Py_BytesMain")) > 0.99

    alone = daemon.folded(f"seconds=0.5&frames=python&pid={target.pid}")
    assert {stack for stack, _ in alone.stacks} - {"python3;<module>;outer"} == {
        "python3;<module>;outer;inner"
    }
    used = cpu_seconds(target.pid) - before
    assert daemon.folded("frames=python").seconds >= mixed.seconds + alone.seconds
    managed = daemon.folded("frames=managed").under("python3", "<module>", "outer")
    assert managed.seconds > 0.8 * used

    (seen,) = daemon.status()["interpreters"]
    assert seen["walked"] and seen["path"].startswith(PYTHON)
    assert run(PYTHON, "--version").stdout == f"{seen['language']} {seen['version']}\n"
    labels = f'language="Python",version="{seen["version"]}",walked="true"'
    assert f"smolder_interpreters{{{labels}}} 1\n" in daemon.get("/metrics").decode()


def test_record_can_show_python_frames_alone_and_keeps_the_total(start_recorder, chain):
    script = f"{PYTHON} {SPIN} 0.4; {chain} 0.4"
    recording = start_recorder("--frames", "python", "--", "sh", "-c", script).finish()
    assert re.search(rf"found Python 3[\d.]+ in {PYTHON}\S*: supported\n", recording.stderr)

    profile = recording.folded
    assert profile.under("python3", "<module>", "outer", "inner").seconds > 0.3
    assert profile.under("chain", "[no Python frames]").seconds == pytest.approx(0.4, rel=0.15)
    assert not profile.matching("_start|Py_").stacks


def claim_version(minor, destination):
    """A copy of Debian's Python whose Py_Version says that it is another."""
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", PYTHON).stdout).group(1), 16)
    base = int(re.search(r"LOAD +\w+ (\w+)", run("readelf", "-lW", PYTHON).stdout).group(1), 16)
    with open(shutil.copy(PYTHON, destination), "r+b") as copy:
        copy.seek(address - base + 2)
        copy.write(bytes([minor]))
    return destination


@pytest.mark.parametrize(
    "minor, counter, message",
    [
        (99, "unknown Python version", "frames smolder cannot read"),
        (12, "Python stack not read", "cannot read the Python frames"),
    ],
)
def test_an_interpreter_that_cannot_be_walked_has_native_stacks(
    daemon, scratch, minor, counter, message
):
    program = claim_version(minor, scratch / "other")
    for _ in range(2):
        run(program, SPIN, 0.3, check=True)
    daemon.catch_up()

    profile, status = daemon.folded("comm=other"), daemon.status()
    profile.assert_whole()
    assert profile.share(profile.under("_PyEval_EvalFrameDefault")) > 0.8
    assert not profile.matching("outer|inner").stacks
    assert daemon.log.count(message) == 1 and status["incidents"][counter] > 300
    assert [seen["walked"] for seen in status["interpreters"] if seen["path"] == str(program)] == [
        minor == 12
    ]


def test_the_doctor_says_that_a_version_is_not_supported(start, smolder, scratch):
    target = start(claim_version(99, scratch / "other"), SPIN, 60)
    wait_until(lambda: cpu_seconds(target.pid) > 0.1, "it spins")

    table = run(smolder, "doctor", "-p", target.pid, check=True).stdout
    assert re.search(r"limited +runtime +Python 3\.99\S* in \S*other is not supported", table)


def test_names_are_decoded_in_a_sandbox_that_is_replaced_when_it_dies(start, daemon, prefix):
    def find_decoder_after_a_run():
        target = start(PYTHON, SPIN, 0.5)
        target.wait()
        daemon.catch_up()
        assert_walked(daemon.folded(f"pid={target.pid}"))
        return daemon.status()["pids"]["decoder"]

    first = find_decoder_after_a_run()
    status = Path(f"/proc/{first}/status").read_text()
    assert re.search(r"^Seccomp:\s+2$", status, re.M) and not re.search(r"^Uid:\s+0", status, re.M)
    assert "python_decode" in run("nm", prefix / "libexec/smolder-inspector").stdout
    assert "python_decode" not in run("nm", prefix / "libexec/smolder-collector").stdout

    os.kill(first, signal.SIGKILL)
    assert find_decoder_after_a_run() not in (None, first)
