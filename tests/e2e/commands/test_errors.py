"""Each mistake gets one line that names the cause and the remedy."""
import re
import shutil
import socket

import pytest

from support.programs import run

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def assert_refused(result, status, *words):
    assert result.returncode == status, result.stderr
    assert result.stdout == "" and result.stderr.count("\n") == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


@pytest.fixture(params=["smolder", "smolderd"])
def front_end(request, smolder, smolderd):
    if request.param == "smolder":
        return [smolder, "record", "-a"]
    return [smolderd, "--listen", "127.0.0.1:0"]


def test_without_privilege(front_end):
    assert_refused(run(*AS_NOBODY, *front_end), 1, "needs root", "sudo")


def test_as_root_of_a_user_namespace(front_end):
    if run("unshare", "-r", "true").returncode:
        pytest.skip("the kernel has no user namespaces")
    assert_refused(run("unshare", "-r", *front_end), 1, "does not permit", "user namespace")


def test_without_btf(front_end):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    assert_refused(
        run("unshare", "-m", "sh", "-c", hide, "sh", *front_end),
        1,
        "no BTF",
        "CONFIG_DEBUG_INFO_BTF",
    )


def test_with_another_namespaces_proc(front_end):
    assert_refused(run("unshare", "-pf", *front_end), 1, "/proc", "--mount-proc")


def test_in_a_namespace_with_a_shifted_clock(front_end):
    shift = ["unshare", "-Tf", "--monotonic", 100]
    if run(*shift, "true").returncode:
        pytest.skip("the kernel has no time namespaces")
    assert_refused(run(*shift, *front_end), 1, "time namespace")


def test_on_a_port_in_use(smolderd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert_refused(run(smolderd, "--listen", address), 1, address, "in use", "--listen")


def test_with_the_helpers_missing(smolder, scratch):
    (scratch / "bin").mkdir()
    alone = shutil.copy(smolder, scratch / "bin")
    assert_refused(run(alone, "record", "-a"), 1, "smolder-collector")


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("-p 4000000", 1, ["no process with pid 4000000", "pgrep"]),
        ("-p abc", 2, ["--pid", "'abc'"]),
        ("--cgroup /no/such", 1, ["no cgroup /no/such"]),
        ("--cgroup /etc", 1, ["not in the cgroup v2"]),
        ("--image /no/such", 1, ["/no/such"]),
        ("--image /usr/bin", 1, ["not a binary"]),
        ("-a --env-label RANK", 2, ["--env-label", "RANK=rank"]),
        ("-a --env-label A=k --label k=1", 2, ["--label", "another label"]),
        ("-a --debuginfod-url ftp://x", 2, ["--debuginfod-url", "http"]),
        ("-a --debuginfod-cache-size big", 2, ["--debuginfod-cache-size", "64M"]),
        ("-a --debuginfod-url http://127.0.0.1:1 --debuginfod-cache /proc/x", 1, ["/proc/x"]),
        ("-a -c 8000", 1, ["no CPU 8000"]),
        ("-a -F 0", 2, ["--hz", "1 to 1000"]),
        ("-a -d soon", 2, ["--duration", "30s"]),
        ("-a -t leaks", 2, ["--type", "cpu"]),
        ("-a -o out.xyz", 2, ["out.xyz", ".pb.gz"]),
        ("-a -o /no/such/out.txt", 1, ["cannot write /no/such/out.txt"]),
        ("-a --label pid=1", 2, ["--label"]),
        ("-a --frobnicate", 2, ["unknown option '--frobnicate'", "--help"]),
        ("-a -d", 2, ["no value after '-d'"]),
        ("-a -p 1", 2, ["only one target"]),
        ("-p 1 sleep 5", 2, ["'sleep'", "-d"]),
        ("", 2, ["say what to profile"]),
    ],
)
def test_record_with_a_bad_argument(smolder, arguments, status, words):
    assert_refused(run(smolder, "record", *arguments.split()), status, *words)


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("--listen 4510", 2, ["HOST:PORT"]),
        ("--listen 0.0.0.0:0", 2, ["loopback"]),
        ("--listen 127.0.0.1:0 --pid 4000000", 1, ["no process with pid 4000000"]),
        ("--user no-such-user", 1, ["no-such-user"]),
        ("--user root", 1, ["--user", "root"]),
        ("--window 0", 2, ["--window"]),
        ("start", 2, ["'start'"]),
    ],
)
def test_the_daemon_with_a_bad_argument(smolderd, arguments, status, words):
    assert_refused(run(smolderd, *arguments.split()), status, *words)


def test_a_command_that_does_not_exist_leaves_the_old_profile(smolder, scratch):
    (scratch / "out.txt").write_text("precious")
    result = run(smolder, "record", "-o", scratch / "out.txt", "--", "no-such-command")
    assert result.returncode == 127 and "cannot run no-such-command" in result.stderr
    assert (scratch / "out.txt").read_text() == "precious"


def test_a_command_is_not_run_if_it_cannot_be_recorded(smolder, scratch):
    result = run(smolder, "record", "-o", "/no/such/out.txt", "--", "touch", scratch / "ran")
    assert result.returncode == 1 and not (scratch / "ran").exists()


def test_help_and_version_need_no_privilege(smolder, smolderd):
    for command in [smolder], [smolder, "record"], [smolderd]:
        shown = run(*AS_NOBODY, *command, "--help", check=True).stdout
        assert shown.startswith("Usage: ") and "Examples:\n  sudo smolder" in shown
        assert re.fullmatch(r"smolderd? \d+\.\d+\.\d+\n", run(*command, "--version").stdout)
