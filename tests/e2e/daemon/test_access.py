"""Who the daemon answers, and how it treats clients that are slow or many."""
import http.client
import shutil
import socket
import ssl
import stat

import pytest

from support.programs import Daemon, run, wait_until
from support.pyroscope import basic
from support.workloads import ROOT


@pytest.fixture
def token(scratch):
    (scratch / "token").write_text("first-token\n")
    return scratch / "token"


def status_of(daemon, path="/status", **headers):
    return daemon.request(path, headers=headers).status


def connect(daemon):
    host, port = daemon.address.removeprefix("https://").rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=60)


def test_a_token_guards_everything_but_health(start_daemon, token):
    daemon = start_daemon("--token-file", token)

    for path in (
        "/",
        "/status",
        "/metrics",
        "/profile",
        "/debug/pprof/profile?seconds=0.1",
        "/nothing",
    ):
        assert status_of(daemon, path) == 401
    for wrong in "", "first-toke", "first-tokens", "First-token":
        assert status_of(daemon, Authorization=f"Bearer {wrong}") == 401
        assert status_of(daemon, Authorization=basic("first-token", wrong)) == 401

    assert status_of(daemon, "/healthz") == 200
    assert status_of(daemon, Authorization="Bearer first-token", Host="any.example") == 200
    reply = daemon.request("/status", headers={"Authorization": basic("anyone", "first-token")})
    assert (
        reply.status == 200 and b"first-token" not in reply.body and "first-token" not in daemon.log
    )

    token.write_text("second-token")
    daemon.reload()
    assert status_of(daemon, Authorization="Bearer first-token") == 401
    assert status_of(daemon, Authorization="Bearer second-token") == 200


def test_beyond_loopback_needs_a_token_or_the_flag(smolderd, start, scratch):
    for address in "0.0.0.0:0", "[::]:0", ":0":
        result = run(smolderd, "--listen", address, "--check-config")
        assert result.returncode == 2 and "--token-file, or --no-auth" in result.stderr

    # In a network of its own, every address is still only loopback.
    script = (
        f"ip link set lo up; exec {smolderd} --listen :4510 --no-auth --allow-host profiles.example"
    )
    daemon = Daemon(start, ["unshare", "-n", "sh", "-c", script], scratch / "log")
    curl = [
        "nsenter",
        "-n",
        "-t",
        daemon.process.pid,
        "curl",
        "-s",
        "-o",
        "/dev/null",
        "-w",
        "%{http_code}",
    ]

    assert daemon.address == "0.0.0.0:4510"
    for host, status in [
        ("192.0.2.1:4510", 200),
        (socket.gethostname(), 200),
        ("Profiles.example:4510", 200),
        ("profiles.example.rebound.example", 403),
    ]:
        assert run(*curl, "-H", f"Host: {host}", "127.0.0.1:4510/status").stdout == str(status)


def test_tls_takes_a_new_certificate_at_a_reload(start_daemon, make_certificate):
    old, new = make_certificate("old"), make_certificate("new")
    daemon = start_daemon("--tls-cert", old[0], "--tls-key", old[1])

    def open_trusting(certificate):
        context = ssl.create_default_context(cafile=certificate)
        return http.client.HTTPSConnection(daemon.address.removeprefix("https://"), context=context)

    waiting, before = open_trusting(old[0]), open_trusting(new[0])
    waiting.request("GET", "/profile?seconds=1")
    with pytest.raises(ssl.SSLCertVerificationError):
        before.request("GET", "/healthz")

    shutil.copy(new[0], old[0])
    assert "old settings stay" in daemon.reload()
    shutil.copy(new[1], old[1])
    assert "reloaded" in daemon.reload()

    after = open_trusting(new[0])
    after.request("GET", "/healthz")
    assert after.getresponse().status == waiting.getresponse().status == 200
    daemon.process.terminate()
    assert daemon.process.wait() == 0


@pytest.mark.parametrize("flags, mode", [([], 0o660), (["--socket-mode", "0666"], 0o666)])
def test_a_unix_socket_has_its_mode(start_daemon, scratch, flags, mode):
    path = scratch / "socket"
    start_daemon("--listen", f"unix:{path}", *flags)
    curl = ["curl", "-sf", "--unix-socket", path, "http://any/healthz"]

    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert (run(*curl, user=1234, group=1234, extra_groups=[]).stdout == "ok\n") == (mode == 0o666)
    assert run(*curl, user=1234, group=path.stat().st_gid, extra_groups=[]).stdout == "ok\n"


def test_pages_carry_a_content_security_policy(daemon):
    for path in "/", "/flamegraph", "/profile?format=svg":
        policy = daemon.request(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors" in policy


def test_idle_and_slow_clients_give_way_to_new_ones(daemon):
    waiting = http.client.HTTPConnection(daemon.address, timeout=60)
    waiting.request("GET", "/profile?seconds=2")
    wait_until(lambda: daemon.status()["waiting_requests"] == 1, "it is waiting")

    crowd = []
    for _ in range(400):
        crowd.append(connect(daemon))
        crowd[-1].sendall(b"GET /status HTTP/1.1\r\nHost: loc")

    assert status_of(daemon) == 200 and waiting.getresponse().status == 200
    try:
        assert crowd[0].recv(1) == b""
    except ConnectionResetError:
        pass
    crowd[-1].sendall(b"alhost\r\n\r\n")
    assert crowd[-1].recv(12) == b"HTTP/1.1 200"
    for client in crowd:
        client.close()


def test_a_range_past_the_limit_is_refused(start_daemon, scratch):
    (scratch / "v1").mkdir()
    stored = next((ROOT / "tests" / "fixtures" / "history" / "v1").glob("*.0s.pb.zst"))
    shutil.copy(stored, scratch / "v1" / f"{10**18}-{10**18 + 10**10}.1-1.0s.pb.zst")
    run("chown", "-R", "nobody", scratch / "v1", check=True)
    daemon = start_daemon(
        "--data-dir", scratch, "--retention", "36500d", "--window", 1, "--user", "nobody"
    )
    wait_until(lambda: daemon.status()["history"]["windows"] > 0, "a window closes")

    reply = daemon.request("/profile?from=2001-01-01T00:00:00Z")
    assert reply.status == 400 and b"366 days" in reply.body
    assert status_of(daemon, "/profile?from=now-400d") == 400
    assert status_of(daemon, "/profile?from=now-365d") == 200


def test_a_reload_does_not_drop_the_token_for_an_address_that_it_cannot_move_to(
    smolderd, start, token, scratch
):
    config = scratch / "config"
    config.write_text(f'{{"listen": "127.0.0.1:0", "token-file": "{token}"}}')
    daemon = Daemon(start, [smolderd, "--config", config], scratch / "log")

    config.write_text(f'{{"listen": "unix:{scratch}/socket"}}')
    assert "old settings stay" in daemon.reload() and status_of(daemon) == 401


def test_a_secret_on_the_command_line_is_refused_and_not_repeated(smolderd):
    for flags in ["--token", "hunter2"], ["--push-password=hunter2"]:
        result = run(smolderd, "--check-config", *flags)
        assert result.returncode == 2 and "hunter2" not in result.stderr


def test_a_password_in_a_url_is_in_no_output(smolderd, start_daemon, scratch):
    spaced = run(smolderd, "--debuginfod-url", "http://bob:hun ter2@host", "--print-config")
    assert '"http://*@host"' in spaced.stdout

    for password in "hunter2", "h@un/ter2", "123/ter2", "/ter2":
        url = f"http://bob:{password}@127.0.0.1:9"
        printed = run(smolderd, "--debuginfod-url", url, "--print-config", check=True).stdout
        assert "http://*@127.0.0.1:9" in printed and "ter2" not in printed

        for flags in [url], ["--listen", url], ["--config", url], ["--push-url", url]:
            result = run(smolderd, "--check-config", *flags)
            said = result.stdout + result.stderr
            assert said and "ter2" not in said

    # What was printed cannot log in, so it is not taken for the real URL.
    (scratch / "printed").write_text(printed)
    assert "--print-config" in run(smolderd, "--config", scratch / "printed").stderr

    daemon = start_daemon(f"--debuginfod-url={url}", "--debuginfod-cache", scratch)
    arguments = run("ps", "-ww", "-o", "args", "-p", daemon.process.pid).stdout
    assert "127.0.0.1:9" in arguments and "ter2" not in arguments + daemon.log
