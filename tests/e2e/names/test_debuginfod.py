"""Fetching debug files: from Debian's own server, and from ones that misbehave."""
import http.server
import os
import shutil
import socket
import subprocess
import threading

import pytest

from support.debug_files import assert_has_lines, build_id_of, has_lines, split_debug
from support.pprof import Profile
from support.programs import run, wait_until


@pytest.fixture
def program(workload, scratch):
    """Stripped, with its debug file where only a server looks."""
    path = shutil.copy(workload("inlined.c", "-g"), scratch / "app")
    split_debug(path, scratch / "served" / "app.debug")
    return path


@pytest.fixture
def real_server(start, program, scratch):
    # It cannot be told to listen on loopback alone, so it gets a network that has nothing else.
    url = f"http://127.0.0.1:8002/buildid/{build_id_of(program)}/debuginfo"
    server = start(
        "unshare",
        "-n",
        "sh",
        "-c",
        f"ip link set lo up; exec debuginfod -d :memory: -p 8002 -F {scratch}/served",
        stderr=subprocess.DEVNULL,
    )
    inside = ["nsenter", "-n", "-t", str(server.pid)]
    wait_until(
        lambda: os.readlink(f"/proc/{server.pid}/ns/net") != os.readlink("/proc/self/ns/net")
        and subprocess.call([*inside, "curl", "-sf", "-o", "/dev/null", url]) == 0,
        "debuginfod has the file",
    )
    return server, inside


@pytest.fixture
def fake_server():
    """Answers with `files[build id]`, or 404, once `may_answer` is set."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            build_id = self.path.split("/")[2]
            server.asked.append(build_id)
            server.may_answer.wait()
            self.send_response(200 if build_id in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(build_id, b""))

        def log_message(self, *arguments):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.files, server.may_answer = [], {}, threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}/"
    server.may_answer.set()
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield server
    server.may_answer.set()
    server.shutdown()


@pytest.fixture
def fetch(start_recorder, program, scratch):
    def record_with(url, *options, command=None):
        return start_recorder(
            "--debuginfod-url",
            url,
            "--debuginfod-cache",
            scratch / "cache",
            *options,
            "--",
            command or program,
            0.2,
        ).finish()

    return record_with


def test_debians_server_gives_names_and_the_cache_keeps_them(
    real_server, smolder, program, scratch
):
    server, inside = real_server
    environment = {
        **os.environ,
        "XDG_CACHE_HOME": str(scratch),
        "DEBUGINFOD_URLS": "http://127.0.0.1:1 http://127.0.0.1:8002",
    }

    for prefix in inside, ["unshare", "-n"]:
        run(
            *prefix,
            smolder,
            "record",
            "-F",
            997,
            "-o",
            scratch / "out.pb.gz",
            "--",
            program,
            0.2,
            env=environment,
            check=True,
        )
        assert_has_lines(Profile((scratch / "out.pb.gz").read_bytes()))
    assert (scratch / "smolder/debuginfod" / f"{build_id_of(program)}.debug").exists()


def test_it_is_off_unless_set(record, program, scratch):
    recording = record(program, 0.2, env={**os.environ, "XDG_CACHE_HOME": str(scratch)})
    assert not has_lines(recording.pprof) and not (scratch / "smolder").exists()


def test_what_was_not_found_is_not_asked_for_again(fetch, fake_server, program):
    for _ in range(2):
        assert not has_lines(fetch(fake_server.url).pprof)
    assert fake_server.asked.count(build_id_of(program)) == 1


@pytest.mark.parametrize("kind", ["another build", "not ELF"])
def test_a_wrong_file_is_rejected(fetch, fake_server, program, workload, scratch, kind):
    wrong = workload("chain.c", "-g").read_bytes() if kind == "another build" else b"<html>"
    fake_server.files[build_id_of(program)] = wrong

    recording = fetch(fake_server.url)
    cause = "sent a file that does not match" if kind == "another build" else "not an ELF"
    assert cause in recording.stderr
    assert not recording.folded.matching(";(spin|main)").stacks
    assert not list((scratch / "cache").glob("*.debug"))


def test_the_cache_keeps_to_its_size_and_leaves_other_files(fetch, fake_server, program, scratch):
    contents = (scratch / "served/app.debug").read_bytes()
    fake_server.files[build_id_of(program)] = contents
    (scratch / "cache").mkdir()
    for name in "0123abcd.debug", "notes.txt":
        (scratch / "cache" / name).write_bytes(bytes(100 << 10))

    assert_has_lines(fetch(fake_server.url, "--debuginfod-cache-size", "64K").pprof)
    assert (
        not (scratch / "cache/0123abcd.debug").exists() and (scratch / "cache/notes.txt").exists()
    )

    shutil.rmtree(scratch / "cache")
    assert "larger than" in fetch(fake_server.url, "--debuginfod-cache-size", "4K").stderr


def test_a_server_that_is_down_costs_one_message_without_its_password(fetch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        recording = fetch(f"http://user:secret@127.0.0.1:{unused.getsockname()[1]}")
    assert recording.stderr.count("cannot fetch") == 1 and "secret" not in recording.stderr


def test_the_daemon_goes_on_while_a_server_stalls(
    start_daemon, start, fake_server, program, scratch
):
    fake_server.files[build_id_of(program)] = (scratch / "served/app.debug").read_bytes()
    fake_server.may_answer.clear()
    daemon = start_daemon(
        "--pid",
        start(program, 60).pid,
        "--debuginfod-url",
        fake_server.url,
        "--debuginfod-cache",
        scratch / "cache",
    )

    assert daemon.folded("seconds=1").matching(r";app\+0x").stacks and fake_server.asked
    fake_server.may_answer.set()
    wait_until(lambda: has_lines(daemon.pprof("seconds=0.5")), "the names improve")


def test_a_file_that_one_server_lacked_is_asked_of_another(fetch, fake_server, program, scratch):
    assert not has_lines(fetch(fake_server.url).pprof)
    fake_server.files[build_id_of(program)] = (scratch / "served/app.debug").read_bytes()
    assert_has_lines(fetch(fake_server.url.replace("127.0.0.1", "localhost")).pprof)
