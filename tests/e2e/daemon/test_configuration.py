"""The configuration file, presets and reloading."""
import json
import os
import re
import socket

import jsonschema
import pytest

from support.programs import PATIENCE, run, wait_until


@pytest.fixture
def write(scratch):
    def write_file(contents):
        path = scratch / "smolderd.json"
        text = contents if isinstance(contents, (str, bytes)) else json.dumps(contents, indent=1)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


@pytest.fixture
def effective(smolderd):
    def print_config(*arguments):
        result = run(smolderd, *arguments, "--print-config")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return print_config


def test_flags_override_the_file_which_overrides_the_preset(effective, write):
    path = write(
        {
            "preset": "latency",
            "hz": 7,
            "data_dir": "/data",
            "label": {"a": "1", "b": 2},
            "cpus": [0, "2-3"],
        }
    )
    settings = effective("--label", "c=3", "--config", path, "--retention", "2d")

    assert settings["type"] == ["cpu", "offcpu", "wakeup", "await"] and settings["window"] == "5s"
    assert (settings["hz"], settings["data-dir"], settings["cpus"]) == (7, "/data", ["0", "2-3"])
    assert (settings["label"], settings["retention"]) == ({"c": "3"}, "2d")
    assert settings["max-disk"] == "1GiB" and settings["push-url"] is None


def test_the_file_the_schema_and_the_help_have_the_same_options(smolderd, effective, write):
    schema = json.loads(run(smolderd, "--print-schema").stdout)
    settings = effective("--label", "a=b=c", "--event", "cs@5", "--pid", "1,2", "--no-auth")
    flags = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", run(smolderd, "--help").stdout, re.M))
    commands = "help version config check-config check-push print-config print-schema list-presets"

    assert set(settings) == set(schema["properties"]) - {"$schema"} == flags - set(commands.split())
    assert effective("--config", write(settings)) == settings
    jsonschema.Draft7Validator.check_schema(schema)
    jsonschema.validate(settings, schema)
    for wrong in {"hertz": 1}, {"hz": [1]}, {"no-auth": "yes"}:
        assert not jsonschema.Draft7Validator(schema).is_valid(wrong)


def test_each_preset_is_listed_and_valid(smolderd, effective):
    names = re.findall(r"^(\S+) ", run(smolderd, "--list-presets").stdout, re.M)
    assert names == ["light", "latency", "gpu-training"]
    assert len({json.dumps(effective("--preset", name)["type"]) for name in names}) == 3


def test_a_mark_and_crlf_are_no_mistake(smolderd, effective, write):
    path = write(
        b'\xef\xbb\xbf{\r\n "$schema": "schema.json",\r\n "hz": 5,\r\n "window": 2.5\r\n}\r\n'
    )
    assert effective("--config", path)["hz"] == 5
    assert run(smolderd, "--config", path, "--check-config", user="nobody").returncode == 0


@pytest.mark.parametrize(
    "contents, words",
    [
        ('{\n"hz": 5,\n"window" "1s"}', ["line 3"]),
        ('{"hz": 5,\n"hz": 6}', ["line 2", "duplicate"]),
        ("", ["line 1"]),
        ("[]", ["an object"]),
        ("{}".encode("utf-16"), ["UTF-8"]),
        ({"retension": "1d"}, ['"retension"', 'nearest is "retention"']),
        ({"pushUrl": "x"}, ['nearest is "push-url"']),
        ({"config": "other.json"}, ["unknown key"]),
        ({"data-dir": "a", "data_dir": "b"}, ["twice"]),
        ({"hz": 5000}, ['"hz"', "1 to 1000"]),
        ({"hz": True}, ['"hz"', "a number"]),
        ({"no-auth": "false"}, ["true or false"]),
        ({"label": {"a": []}}, ['"label"']),
        ({"preset": "lite"}, ["light"]),
        ({"push-user": "ann"}, ["--push-url"]),
        ({"push-url": "https://ann:hunter2@localhost"}, ["--push-password-file"]),
    ],
)
def test_a_mistake_names_the_file_and_the_line_or_key(smolderd, write, contents, words):
    path = write(contents)
    result = run(smolderd, "--config", path, "--check-config")

    assert result.returncode == 2 and result.stderr.count("\n") == 1
    assert all(word in result.stderr for word in [str(path), *words]), result.stderr
    assert "hunter2" not in result.stderr


def test_checking_reads_the_files_that_are_named(smolderd, make_certificate, scratch):
    (certificate, _), (_, other_key) = make_certificate("one"), make_certificate("other")
    (scratch / "empty").write_text("\n")

    for flags, words in [
        (["--token-file", scratch / "absent"], "No such file"),
        (["--token-file", scratch / "empty"], "must contain the secret"),
        (["--tls-cert", certificate, "--tls-key", other_key], "its own key"),
        (["--user", "no-such-user"], "no user"),
    ]:
        result = run(smolderd, "--check-config", *flags)
        assert result.returncode == 1 and words in result.stderr, result.stderr


def test_a_reload_takes_what_it_can_and_a_bad_file_changes_nothing(
    start_daemon, write, start, chain
):
    start(chain, 60)
    path = write({"hz": 101, "label": {"stage": "old"}})
    daemon = start_daemon("--config", path)

    write({"hz": 202, "label": {"stage": "new"}, "window": "3s", "listen": "127.0.0.1:1"})
    assert daemon.reload().endswith("reloaded; only a restart can change window\n")
    daemon.catch_up()
    assert daemon.pprof("seconds=0.3").label_values("stage") == {"new"}
    assert daemon.status()["hz"] == 202

    write({"hz": 303, "token-file": "/absent"})
    assert "old settings stay" in daemon.reload()
    write("{")
    assert "line 1" in daemon.reload()
    assert daemon.pprof("seconds=0.3").label_values("stage") == {"new"}
    assert daemon.status()["hz"] == 202


def test_a_reload_shortens_the_history(start_daemon, write, scratch):
    settings = {"window": 1, "data-dir": str(scratch)}
    daemon = start_daemon("--config", write(settings))
    wait_until(lambda: daemon.status()["history"]["files"] >= 2, "it has files")
    oldest = daemon.status()["history"]["from"]

    write({**settings, "retention": "1s"})
    daemon.reload()
    wait_until(lambda: daemon.status()["history"]["from"] != oldest, "the oldest has gone")


def test_a_supervisor_is_told_of_each_stage(start_daemon):
    name = f"smolder-test-{os.urandom(4).hex()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(f"\0{name}")
        supervisor.settimeout(PATIENCE)
        daemon = start_daemon(env={"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "1000000"})

        def next_stage():
            return next(m for m in iter(lambda: supervisor.recv(99), None) if m != b"WATCHDOG=1")

        assert [supervisor.recv(99), supervisor.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        daemon.reload()
        assert next_stage().startswith(b"RELOADING=1\n") and next_stage() == b"READY=1"
        daemon.process.terminate()
        assert next_stage() == b"STOPPING=1"
