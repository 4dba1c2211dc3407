"""What each local user sees of a daemon that has no token."""
import gzip
import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from support.pprof import Profile
from support.programs import Daemon, wait_until
from support.workloads import ROOT

ALICE, BOB, MEMBER, GROUP = 61001, 61002, 61003, 61000
NOTICE = f"only the processes of user {ALICE} are shown; to see all, ask as root"


def as_user(user, *groups):
    return {"user": user, "group": user, "extra_groups": groups}


def become(user, *groups):
    """Words before a command. With as_user, the user would own a fork of pytest until its exec."""
    listed = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return ["setpriv", f"--reuid={user}", f"--regid={user}", listed]


def ask(user, url, *flags, groups=()):
    """Gives the status, the headers and the body."""
    command = [*become(user, *groups), "curl", "-sSi", *map(str, flags), url]
    reply = subprocess.run(command, capture_output=True, check=True)
    headers, body = reply.stdout.split(b"\r\n\r\n", 1)
    return int(headers.split()[1]), headers.decode(), body


@pytest.fixture
def start_beside_group(smolderd, start, scratch):
    """Starts a daemon whose user database has the group smolder, with one member."""
    (scratch / "passwd").write_text(f"member:x:{MEMBER}:{MEMBER}::/:/bin/sh\n")
    (scratch / "group").write_text(f"smolder:x:{GROUP}:member\n")
    script = f'for f in passwd group; do mount --bind {scratch}/$f /etc/$f; done; exec "$@"'

    def start_one(*arguments, **options):
        command = ["unshare", "-m", "sh", "-ec", script, "sh", smolderd, *arguments]
        return Daemon(start, command, scratch / "log", **options)

    return start_one


@pytest.fixture
def two_users(start, workload):
    """Runs a program for each."""
    for user, name in (ALICE, "alices"), (BOB, "bobs"):
        start(*become(user), workload("chain.c", f"-DSPIN=spin_of_{name}", name=name), 60)


def test_a_user_sees_only_its_own_processes_in_every_route_and_in_history(
    start_daemon, start, two_users, scratch
):
    shutil.copy("/usr/bin/python3", scratch / "bobs-python3")
    start(scratch / "bobs-python3", "-c", "import time; time.sleep(60)", **as_user(BOB))
    daemon = start_daemon("--window", 1, "--data-dir", scratch / "data")
    wait_until(lambda: daemon.status()["history"]["windows"] > 1, "a base has been recorded")
    middle, windows = (daemon.status()["history"][key] for key in ("to", "windows"))
    wait_until(lambda: daemon.status()["history"]["windows"] > windows + 1, "more follows it")
    assert b"bobs" in daemon.get("/status") and b"bobs" in daemon.get("/timeline?from=now-1h")

    paths = ["timeline?from=now-1h", "timeline?from=now-1h&comm=bobs", "status"]
    for when in "", "seconds=0.3", "from=now-1h", f"from={middle}&base_from=-1h&base_to={middle}":
        paths += [f"profile?type=wall&{when}", f"view/profile?{when}", f"flamegraph?{when}"]
    paths += [f"profile?format={name}" for name in ("text", "svg", "json", "folded")]
    paths += [f"profile?label=uid={BOB}", f"profile?label=uid={BOB}&label=uid={ALICE}"]

    for path in paths:
        status, headers, body = ask(ALICE, f"{daemon.address}/{path}")
        body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body

        assert status == 200 and NOTICE in headers, path
        assert not re.search(rb"bobs|smolder-collector|pytest", body), path
        assert NOTICE.encode() in body or "folded" in path, path
        assert b"alices" in body or path in ("status", f"profile?label=uid={BOB}"), path


def test_history_that_does_not_say_whose_it_is_is_shown_to_no_ordinary_user(start_daemon, scratch):
    shutil.copytree(ROOT / "tests/fixtures/history", scratch / "data")
    daemon = start_daemon("--data-dir", scratch / "data", "--retention", "36500d")

    for route in "timeline?", "profile?format=folded&":
        path = f"/{route}from=2026-01-01T02:00:00Z&to=2026-01-01T04:00:00Z"
        assert b"chain" in daemon.get(path) and b"chain" not in ask(ALICE, daemon.address + path)[2]

    misspelled = f"{path}&label=zome=east"
    assert b"zone" in daemon.request(misspelled).body
    status, _, body = ask(ALICE, daemon.address + misspelled)
    assert status == 400 and b"zone" not in body


def test_a_variable_labelled_uid_filters_as_before_and_passes_for_no_user(
    start_daemon, start, chain
):
    start(chain, 60, env={"CLAIM": str(ALICE)}, **as_user(BOB))
    daemon = start_daemon("--env-label", "CLAIM=uid")
    path = f"/profile?format=folded&seconds=0.5&label=uid={ALICE}"

    assert b"chain" in daemon.get(path) and b"chain" not in ask(ALICE, daemon.address + path)[2]


def test_another_users_waker_is_hidden(start_daemon, start, scratch):
    daemon = start_daemon("--type", "wakeup")
    for user, name in (ALICE, "own-writer"), (BOB, "bobs-writer"):
        shutil.copy("/bin/sh", scratch / name)
        writer = start(
            *[scratch / name, "-c", "while :; do echo; sleep 0.05; done"],
            stdout=subprocess.PIPE,
            **as_user(user),
        )
        start("cat", stdin=writer.stdout, stdout=subprocess.DEVNULL, **as_user(ALICE))

    path = "/profile?type=wakeup&format=folded&comm=cat"
    wait_until(
        lambda: len(set(re.findall(rb"\[thread (\w+)-writer\]", daemon.get(path)))) == 2,
        "both have woken a reader",
    )
    for query in "", "&from=now-1h":
        text = ask(ALICE, daemon.address + path + query)[2].decode()
        assert "[thread own-writer]" in text and "bobs" not in text
        assert re.search(r"\[woken by\];\[outside the target\] \d+$", text, re.M)


def test_another_users_service_that_took_the_cpu_is_hidden(daemon, start, chain, scratch):
    for user, name in (ALICE, "own-victim"), (ALICE, "own-rival"), (BOB, "bobs-rival"):
        shutil.copy(chain, scratch / name)
        start(*become(user), "taskset", "-c", min(os.sched_getaffinity(0)), scratch / name, 600)

    def rivals(body):
        return {sample.labels.get("by") for sample in Profile(body).samples}

    path = "/profile?type=offcpu&comm=own-victim"
    wait_until(lambda: {"own-rival", "bobs-rival"} <= rivals(daemon.get(path)), "both have run")

    body = ask(ALICE, daemon.address + path)[2]
    assert {"own-rival", "[outside the target]"} <= rivals(body)
    assert b"bobs" not in gzip.decompress(body)
    assert b"bobs" not in ask(ALICE, f"{daemon.address}{path}&format=text")[2]
    assert not rivals(ask(ALICE, f"{daemon.address}{path}&label=by=bobs-rival")[2]) - {None}
    assert b'by="' not in daemon.get("/metrics")


def test_a_scraper_is_refused_with_the_remedy_but_metrics_stay_open(daemon):
    for path in "profile?seconds=0.1", "offcpu?seconds=0.1", "symbol":
        status, _, body = ask(ALICE, f"{daemon.address}/debug/pprof/{path}")
        assert status == 403 and b"usermod -aG smolder" in body

    for path in "metrics", "healthz":
        status, headers, _ = ask(ALICE, f"{daemon.address}/{path}")
        assert status == 200 and "Notice" not in headers


def test_what_the_push_server_says_of_a_series_is_hidden(start_daemon, receiver, two_users):
    receiver.script = [400]
    daemon = start_daemon("--push-url", receiver.url, "--window", 1)
    wait_until(lambda: daemon.status()["push"]["last_error"], "a push has been refused")

    status = json.loads(ask(ALICE, f"{daemon.address}/status")[2])
    assert status["push"]["last_error"] == "hidden from this user"


def users_seen(user, url, *flags, **options):
    body = ask(user, f"{url}/profile?type=wall&seconds=0.3", *flags, **options)[2]
    return {sample.labels["uid"] for sample in Profile(body).samples} & {ALICE, BOB}


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_root_the_group_and_the_caller_of_sudo_see_everything(start_beside_group, two_users, host):
    sudo = {**os.environ, "SUDO_UID": str(BOB), "SUDO_GID": str(BOB)}
    daemon = start_beside_group("--listen", f"{host}:0", env=sudo)

    for user in 0, MEMBER, BOB:
        assert users_seen(user, daemon.address) == {ALICE, BOB}
        assert ask(user, f"{daemon.address}/debug/pprof/profile?seconds=0.1")[0] == 200
    assert users_seen(ALICE, daemon.address) == {ALICE}

    # The server runs as this user, as other services do.
    assert users_seen(65534, daemon.address) == set()


def test_a_unix_socket_knows_its_caller_and_that_callers_groups(
    start_beside_group, two_users, scratch
):
    start_beside_group("--listen", f"unix:{scratch}/socket", "--socket-mode", "666")
    where = "http://any", "--unix-socket", scratch / "socket"

    assert users_seen(ALICE, *where) == {ALICE}
    assert users_seen(ALICE, *where, groups=[GROUP]) == users_seen(MEMBER, *where) == {ALICE, BOB}


def test_no_auth_and_a_token_open_everything(start_daemon, two_users, scratch):
    (scratch / "token").write_text("a-token")
    assert users_seen(ALICE, start_daemon("--no-auth").address) == {ALICE, BOB}

    guarded = start_daemon("--token-file", scratch / "token")
    assert users_seen(ALICE, guarded.address, "-u", "any:a-token") == {ALICE, BOB}


def test_a_client_that_has_finished_sending_is_still_known(daemon):
    """The kernel gives root as the owner of a socket that is further along in closing."""
    os.seteuid(ALICE)
    try:
        client = socket.create_connection(daemon.address.split(":"))
    finally:
        os.seteuid(0)

    with client:
        client.sendall(b"GET /status HTTP/1.0\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        body = client.makefile("rb").read().split(b"\r\n\r\n", 1)[1]
    assert NOTICE in json.loads(body)["notice"]
