"""The push to Pyroscope."""
import os
import shutil
import socket
import time

import pytest

from support.programs import run, wait_until
from support.pushing import CPU, FAULTS, OFFCPU, drain, figures, stored
from support.pyroscope import PATH, basic
from support.workloads import ROOT


@pytest.fixture
def start_pusher(start_daemon):
    def start_one(server, *arguments):
        return start_daemon("--push-url", server.url, "--window", "1s", "--hz", "499", *arguments)

    return start_one


@pytest.mark.statistical
def test_each_type_arrives_with_its_total_and_legal_labels(
    start_pusher, server, chain, workload, scratch
):
    run_id = os.urandom(4).hex()
    labels = ["--label", f"my-key={run_id}", "--label", "my.key=2", "--label", "service_name=x"]
    daemon = start_pusher(server, *labels, "--env-label", "RANK=rank", "--event", "page-faults@7")

    # The kernel cuts the second name within a character.
    odd_names = ["a,b={c}", "é" * 8]
    for name in odd_names:
        run(shutil.copy(chain, scratch / name), 0.2)
    run(chain, 4, env={"RANK": "3"})
    run(workload("recurse.c"), 0.2, 1010)
    run("sleep", 1.5)
    drain(daemon)

    def total(type_id, service, **more):
        return server.total(type_id, my_key=run_id, service_name=service, **more)

    server.compact()
    assert total(CPU, "chain", rank="3") == pytest.approx(4e9, rel=0.05)
    assert total(OFFCPU, "sleep", state="sleep") == pytest.approx(1.5e9, rel=0.05)
    assert total(CPU, "chain", my_key_2="2", service_name_2="x", host=socket.gethostname()) > 0
    for service in "chain", "recurse", *odd_names:
        query = f"label=service%3D{''.join(f'%{byte:02x}' for byte in service.encode())}"
        assert total(CPU, service) == stored(daemon, query) > 0
    assert total(FAULTS, "chain") == stored(daemon, "type=page-faults&label=service=chain") > 0
    assert figures(daemon)["requests"]["rejected"] == figures(daemon)["requests"]["failed"] == 0


def test_a_series_has_unix_times_few_labels_and_the_leaf_of_a_deep_stack(
    start_pusher, receiver, workload
):
    began = time.time()
    daemon = start_pusher(receiver, "--push-tenant", "team-a", "--type", "wall")
    run(workload("recurse.c"), 0.3, 1010)
    drain(daemon)

    assert {push.labels["__name__"] for push in receiver.pushes} == {
        "process_cpu",
        "offcpu",
        "wall",
    }
    assert all(headers["X-Scope-OrgID"] == "team-a" for _, _, headers, _ in receiver.requests)
    for push in receiver.pushes:
        assert began <= push.profile.time / 1e9 <= time.time() and push.profile.duration == 1e9
        assert set(push.labels) == {"__name__", "__delta__", "service_name", "host"}
        assert all(set(sample.labels) <= {"state"} for sample in push.profile.samples)

    deep = [
        s.frames for push in receiver.pushes for s in push.profile.samples if len(s.frames) >= 1000
    ]
    assert any(f[0].name == "spin" and f[-1].name == "[truncated: too deep]" for f in deep)


def test_a_failing_server_is_tried_again_unless_it_refused(start_pusher, receiver, start, chain):
    receiver.script = [400, 429, 503, 200, "stall"]
    pid = start(chain, 60).pid
    daemon = start_pusher(receiver, "--type", "cpu", "--pid", pid)
    wait_until(lambda: len(receiver.requests) == 5, "the server stalls")

    times, _, _, bodies = zip(*receiver.requests)
    assert bodies[0] != bodies[1] == bodies[2] == bodies[3] != bodies[4]
    assert times[2] - times[1] >= 0.25 and times[3] - times[2] >= 0.5
    assert "refused a profile, which is dropped: HTTP 400: told to answer 400" in daemon.log
    assert "will try again: HTTP 429: told to answer 429" in daemon.log

    assert daemon.folded("seconds=1.5").under("spin").seconds > 0
    assert figures(daemon)["requests"] == {"accepted": 1, "rejected": 1, "failed": 2}
    assert figures(daemon)["series"] == {"accepted": 1, "rejected": 1}
    assert figures(daemon)["backlog_windows"] >= 2
    assert b'smolder_push_requests_total{outcome="failed"} 2\n' in daemon.get("/metrics")

    daemon.process.terminate()
    assert daemon.process.wait() == 0


@pytest.mark.statistical
def test_an_outage_and_a_restart_lose_nothing_and_repeat_nothing(
    start_pusher, receiver, chain, scratch
):
    daemon = start_pusher(receiver, "--data-dir", scratch)
    run(chain, 0.3)
    drain(daemon)

    receiver.otherwise = 503
    run(chain, 0.5)
    daemon.process.terminate()
    assert daemon.process.wait() == 0 and receiver.total(CPU, service_name="chain") < 0.35e9

    receiver.otherwise = 200
    daemon = start_pusher(receiver, "--data-dir", scratch)
    drain(daemon)
    receiver.compact()
    assert receiver.total(CPU, service_name="chain") == stored(daemon, "label=service=chain")
    assert receiver.total(CPU, service_name="chain") == pytest.approx(0.8e9, rel=0.1)
    assert figures(daemon)["skipped_windows"] == 0 and figures(daemon)["last_error"] is None


def test_what_is_too_old_for_the_server_is_skipped_and_counted(start_pusher, receiver, scratch):
    shutil.copytree(ROOT / "tests" / "fixtures" / "history" / "v1", scratch / "v1")
    firsts, lasts = zip(
        *(path.name.split(".")[1].split("-") for path in (scratch / "v1").glob("*.zst"))
    )
    (scratch / "v1" / "pushed").write_text(f"1 {int(min(firsts)) - 1:019} {0:019} {0:019}\n")
    run("chown", "-R", "nobody", scratch / "v1")

    daemon = start_pusher(
        receiver, "--data-dir", scratch, "--retention", "36500d", "--user", "nobody"
    )
    wait_until(lambda: receiver.pushes, "a new window is pushed")
    assert figures(daemon)["skipped_windows"] == int(max(lasts)) - int(min(firsts)) + 1


@pytest.mark.parametrize("kind", ["basic", "bearer"])
def test_tls_and_credentials_from_files(
    smolderd, start_pusher, make_receiver, make_certificate, scratch, kind
):
    certificate = make_certificate("server")
    right = basic("ann", "new-secret") if kind == "basic" else "Bearer new-secret"
    receiver = make_receiver(certificate=certificate, authorization=right)
    secret = scratch / "secret"
    secret.write_text("old-secret\n")
    flags = (
        ["--push-user", "ann", "--push-password-file", secret]
        if kind == "basic"
        else ["--push-token-file", secret]
    )

    check = [smolderd, "--check-push", "--push-url", receiver.url, *flags]
    assert "certificate" in run(*check).stderr and not receiver.empty_requests

    daemon = start_pusher(receiver, "--push-ca-file", certificate[0], *flags)
    wait_until(lambda: "HTTP 401" in daemon.log, "it is turned away")
    shown = daemon.log + daemon.get("/status").decode()
    assert "old-secret" not in shown and basic("ann", "old-secret")[6:] not in shown

    secret.write_bytes(b"\xef\xbb\xbfnew-secret\r\n")
    assert "reloaded" in daemon.reload()
    wait_until(lambda: receiver.pushes, "the same request is accepted")
    assert (
        next(body for _, _, headers, body in receiver.requests if headers["Authorization"] == right)
        == receiver.requests[0][3]
    )
    assert run(*check, "--push-ca-file", certificate[0]).returncode == 0


def test_a_query_goes_beside_the_push_with_its_tenant_and_credentials(
    start_daemon, make_receiver, scratch
):
    receiver = make_receiver(authorization="Bearer secret")
    receiver.script = ["lose"]
    (scratch / "token").write_text("secret")
    flags = "--push-tenant", "team-a", "--push-token-file", scratch / "token", "--window", "1s"
    daemon = start_daemon("--push-url", receiver.url + PATH, *flags)

    wait_until(lambda: figures(daemon)["series"]["accepted"], "the first request is found")
    assert {query.headers["X-Scope-OrgID"] for query in receiver.queries} == {"team-a"}
    assert figures(daemon)["unchecked_series"] == 0


def test_a_proxy_is_used(start_daemon, make_receiver):
    proxy, server = make_receiver(), make_receiver()
    start_daemon("--push-url", f"{server.url}/", "--push-proxy", proxy.url, "--window", "1s")
    wait_until(lambda: proxy.pushes, "it is pushed")
    assert proxy.requests[0][1] == server.url + PATH and not server.requests


@pytest.mark.parametrize(
    "flags, proxy",
    [
        (["--push-url", "http://ann:hunter2@127.0.0.1:1"], ""),
        (["--push-url", "http://:hunter2@127.0.0.1:1"], ""),
        (["--push-url", "http://127.0.0.1:1/hunter2@127.0.0.1:1"], ""),
        (["--push-proxy", "http://127.0.0.1:1/hunter2@127.0.0.1:1"], ""),
        ([], "http://ann:hunter2@127.0.0.1:no-port"),
        ([], f"gopher://ann:hunter2{'x' * 300}@127.0.0.1:1"),
        ([], "http://ann:hunter2@{receiver}"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_no_message_has_a_urls_password(smolderd, receiver, flags, proxy):
    quoted = basic("ann", "hunter2")
    receiver.otherwise = b"HTTP/1.0 407 No\r\n\r\nProxy-Authorization: " + quoted.encode()
    variables = {"http_proxy": proxy.format(receiver=receiver.url.removeprefix("http://"))}

    result = run(smolderd, "--check-push", "--push-url", receiver.url, *flags, env=variables)
    assert result.returncode in (1, 2) and result.stderr
    assert "hunter2" not in result.stdout + result.stderr and quoted[6:] not in result.stderr


def test_an_at_sign_in_a_path_is_accepted_and_what_precedes_it_is_hidden(smolderd, receiver):
    receiver.otherwise = 400
    result = run(smolderd, "--check-push", "--push-url", f"{receiver.url}/hunter2@x")
    assert result.returncode == 0 and "hunter2" not in result.stdout + result.stderr
    assert receiver.empty_requests[0].path == f"/hunter2@x{PATH}"


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\nPlease sign in",
        b"HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.",
    ],
)
def test_an_answer_that_is_not_pyroscopes_is_a_failure(smolderd, receiver, reply):
    receiver.otherwise = reply
    assert run(smolderd, "--check-push", "--push-url", receiver.url).returncode == 1


def test_a_stop_sends_what_waited_under_the_labels_that_it_had(
    start_pusher, receiver, start, scratch
):
    for rank in range(70):
        start("sleep", 60, env={"RANK": str(rank)})
    (scratch / "config").write_text('{"label": {"version": "old"}}')
    receiver.otherwise = 503
    daemon = start_pusher(receiver, "--config", scratch / "config", "--env-label", "RANK=rank")
    wait_until(lambda: figures(daemon)["backlog_windows"] >= 2, "windows are waiting")

    (scratch / "config").write_text('{"label": {"version": "new"}}')
    count = len(receiver.queries)
    daemon.reload()
    wait_until(lambda: len(receiver.queries) > count, "it tries again")
    receiver.otherwise = 200
    daemon.process.terminate()

    assert daemon.process.wait() == 0 and receiver.pushes[0].labels["version"] == "old"
    ranks = {
        sample.labels.get("rank") for push in receiver.pushes for sample in push.profile.samples
    }
    assert ranks - {None} == {*map(str, range(64)), "[other]"}


def test_a_stop_with_no_data_dir_does_not_wait_for_a_query(start_pusher, receiver, start, chain):
    receiver.script, receiver.query_action = [503], "stall"
    daemon = start_pusher(receiver, "--type", "cpu", "--pid", start(chain, 60).pid)
    wait_until(lambda: receiver.queries, "it asks the server")

    daemon.process.terminate()
    assert daemon.process.wait() == 0 and receiver.requests[1].body == receiver.requests[0].body
    assert daemon.log.count("cannot push") == 1
