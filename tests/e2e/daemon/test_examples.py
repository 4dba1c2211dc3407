"""docs/examples and /metrics, against Debian's Prometheus and promtool."""
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import closing

import pytest
import yaml

from support.pprof import Profile
from support.programs import Daemon, run, wait_until
from support.pyroscope import Receiver
from support.workloads import BUILD, ROOT

EXAMPLES = ROOT / "docs" / "examples"
TOKEN = "0123456789abcdef0123456789abcdef"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}

# For each alert, series at one value a minute: as they are when it must fire, and when all is well.
ALERTS = {
    "SmolderDown": {'up{job="smolder"}': ("0x70", "1x70")},
    "SmolderRestarting": {"smolder_uptime_seconds": ("90 30 " * 35, "0+60x70")},
    "SmolderLosingSamples": {
        'smolder_lost_samples_total{reason="a"}': ("0+20x70", "0+5x70"),
        "smolder_samples_total": ("0+1000x70", "0+1000x70"),
    },
    "SmolderStacksUnfinished": {
        "smolder_whole_stacks_total": ("0+800x70", "0+990x70"),
        "smolder_samples_total": ("0+1000x70", "0+1000x70"),
    },
    "SmolderCostly": {
        'smolder_process_cpu_seconds_total{process="a"}': ("0+30x70", "0+3x70"),
        "smolder_sampled_cpus": ("4x70", "4x70"),
    },
    "SmolderHistoryNotWritten": {"smolder_history_write_failures_total": ("0+1x70", "5x70")},
    "SmolderPushStalled": {
        "smolder_push_backlog_windows": ("0+6x70", "1x70"),
        "smolder_push_last_success_timestamp_seconds": ("60x70", "0+60x70"),
    },
    "SmolderPushSkipping": {"smolder_push_skipped_windows_total": ("0+1x70", "5x70")},
    "SmolderPushRefused": {'smolder_push_series_total{outcome="rejected"}': ("0+1x70", "5x70")},
}


def read_example(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


@pytest.fixture(scope="module")
def tools():
    """Unpacked rather than installed, since the package would leave a server on the machine."""
    directory = BUILD / "debian" / "prometheus"
    if not (directory / "usr/bin/promtool").exists():
        directory.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "prometheus"], cwd=directory, check=True)
        for package in directory.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, directory], check=True)
            package.unlink()

        owner = BUILD.stat()
        run("chown", "-R", f"{owner.st_uid}:{owner.st_gid}", directory.parent, check=True)
    return directory / "usr/bin"


@pytest.fixture
def token(scratch):
    (scratch / "smolder-token").write_text(TOKEN + "\n")
    return scratch / "smolder-token"


@pytest.fixture
def busy_daemon(start_daemon, start, chain, token, scratch):
    """With every kind of metric: services, events, GPUs, history and push."""
    double = shutil.copytree(BUILD / "tests" / "gpu", scratch / "double")
    start(chain, 60)
    with closing(Receiver()) as receiver:
        daemon = start_daemon(
            *("--window", "1s", "--count", "page-faults", "--count", "derived:x=page-faults/2"),
            *("--data-dir", scratch / "data", "--push-url", receiver.url, "--token-file", token),
            env={**os.environ, "LD_LIBRARY_PATH": str(double)},
        )
        wait_until(lambda: "smolder_service_derived{" in metrics(daemon), "a window has closed")
        yield daemon


def metrics(daemon):
    return daemon.request("/metrics", headers=AUTHORIZED).body.decode()


def test_promtool_finds_no_fault_in_the_metrics(tools, busy_daemon):
    text = metrics(busy_daemon)
    for family in "process", "lost", "whole", "history", "push", "service", "gpu_power":
        assert f"\nsmolder_{family}_" in text
    checked = run(tools / "promtool", "check", "metrics", input=text)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")

    for name in re.findall(r"smolder_\w+", (EXAMPLES / "alerts.yml").read_text()):
        assert re.search(rf"^{name}[ {{]", text, re.M), name


def test_each_alert_fires_when_it_should_and_only_then(tools, scratch):
    rules = read_example("alerts.yml")["groups"][0]["rules"]
    assert [rule["alert"] for rule in rules] == list(ALERTS)
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": name, "values": values[is_well].strip()}
                for name, values in series.items()
            ],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})',
                    "eval_time": "65m",
                    "exp_samples": [] if is_well else [{"labels": "{}", "value": 1}],
                }
            ],
        }
        for alert, series in ALERTS.items()
        for is_well in (False, True)
    ]
    path = scratch / "tests.yml"
    path.write_text(yaml.dump({"rule_files": [str(EXAMPLES / "alerts.yml")], "tests": tests}))
    tested = run(tools / "promtool", "test", "rules", path)
    assert tested.returncode == 0, tested.stdout + tested.stderr


def test_prometheus_scrapes_it_and_answers_the_dashboard(tools, busy_daemon, start, scratch):
    text = (EXAMPLES / "prometheus.yml").read_text().replace("15s", "500ms")
    (scratch / "prometheus.yml").write_text(text.replace("127.0.0.1:4510", busy_daemon.address))
    shutil.copy(EXAMPLES / "alerts.yml", scratch)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=series"
    start(tools / "prometheus", *flags, f"--web.listen-address={address}", cwd=scratch)

    def ask(expression):
        query = expression.replace("$instance", ".*").replace("$__rate_interval", "1m")
        try:
            url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
            return json.load(urllib.request.urlopen(url))["data"]["result"]
        except OSError:
            return None

    panels = json.loads((EXAMPLES / "dashboard.json").read_text())["panels"]
    expressions = [panel["targets"][0]["expr"] for panel in panels if panel["type"] == "timeseries"]
    assert expressions
    for expression in expressions:
        wait_until(lambda: ask(expression), f"there is an answer to {expression}")


def test_the_daemonsets_settings_serve_what_alloy_and_parca_ask_for(
    smolderd, start, chain, token, scratch
):
    (container,) = read_example("daemonset.yaml")["spec"]["template"]["spec"]["containers"]
    kept = "".join(f",+{name}" for name in container["securityContext"]["capabilities"]["add"])
    confined = "setpriv", "--no-new-privs", f"--bounding-set=-all{kept.lower()}", smolderd
    start(chain, 60, user=1234)

    with closing(Receiver()) as receiver:
        ours = {"--listen": "127.0.0.1:0", "--token-file": token, "--push-url": receiver.url}
        ours["--data-dir"] = scratch / "data"
        ours["--data-dir"].mkdir()
        flags = dict(argument.split("=", 1) for argument in container["args"]) | ours
        command = [*confined, *(f"{flag}={value}" for flag, value in flags.items())]
        daemon = Daemon(start, command, scratch / "log")

        text = (EXAMPLES / "parca.yaml").read_text() + (EXAMPLES / "config.alloy").read_text()
        paths = set(re.findall(r"/debug/pprof/\w+", text))
        assert len(paths) == 3
        memory = daemon.request("/debug/pprof/allocs", headers=AUTHORIZED)
        assert Profile(memory.body).default_type == "alloc_space"
        for path in paths - {"/debug/pprof/allocs"}:
            reply = daemon.request(f"{path}?seconds=0.5", headers=AUTHORIZED)
            assert reply.headers["Content-Type"] == "application/octet-stream"
            names = {frame.name for each in Profile(reply.body).samples for frame in each.frames}
            assert ("spin" if path.endswith("profile") else "do_syscall_64") in names
        assert daemon.request(container["livenessProbe"]["httpGet"]["path"]).status == 200
