"""Whatever happens on the way, the server ends up with the daemon's own totals."""
import json
import os
import shutil
import time
from itertools import chain, cycle

import pytest

from support.pprof import Message
from support.programs import run, wait_until
from support.pushing import FAULTS, TYPE_IDS, await_backlog, figures, stored_by_service
from support.pyroscope import STORAGES
from support.workloads import BUILD, ROOT

SERVICES = [f"service-{number}" for number in range(200)]
EVERY_TYPE = ["--type", "cpu,offcpu,wakeup,wall", "--event", "page-faults@7"]
WINDOW_SECONDS = 10
BACKLOG_WINDOWS = int(os.environ.get("SMOLDER_PUSH_BACKLOG", 2))

in_each_storage = pytest.mark.parametrize("server", STORAGES, indirect=True)


@pytest.fixture
def record_window(prefix, start_daemon, scratch):
    """Returns the window in which `work` ran, or several if it was slow. Tests share it."""

    def record(work, *arguments):
        kept = prefix / work.__name__
        if not kept.exists():
            daemon = start_daemon("--data-dir", scratch / "first", "--window", "60s", *arguments)
            work(daemon)
            daemon.process.terminate()
            assert daemon.process.wait() == 0
            shutil.copytree(scratch / "first" / "v1", kept)
        return sorted(kept.glob("*.0s.pb.zst"))

    return record


@pytest.fixture
def many_services(record_window, workload, start, scratch):
    def run_services(daemon):
        """Under load, a process may end before it has a sample of each type."""
        program, missing = workload("pulse.c"), SERVICES
        while missing:
            copies = [shutil.copy(program, scratch / name) for name in missing]
            assert not any([each.wait() for each in [start(copy, 1, 0.3) for copy in copies]])
            daemon.catch_up()
            found = [stored_by_service(daemon, f"type={name}") for name in TYPE_IDS]
            missing = [name for name in SERVICES if not all(totals[name] for totals in found)]

    return record_window(run_services, *EVERY_TYPE, "--hz", 499)


@pytest.fixture
def many_stacks(record_window, workload):
    program = workload("branches.c", "-g", "-O0")

    def count_stacks(daemon):
        """A busy daemon cuts some short, or lacks lines."""
        run(program, 15, 20000, env={"RANK": "3"}, check=True)
        daemon.catch_up()
        samples = daemon.pprof("from=now-1h&type=page-faults&label=service=branches").samples
        return len({tuple(frame.line for frame in sample.frames) for sample in samples})

    def branch_out(daemon):
        wait_until(lambda: count_stacks(daemon) > 16000, "there are many distinct stacks")

    flags = "--type", "cpu", "--event", "page-faults@1", "--env-label", "RANK=rank"
    return record_window(branch_out, *flags)


@pytest.fixture
def few_services():
    """Several programs, in three types."""
    return list((ROOT / "tests" / "fixtures" / "history" / "v1").glob("*.900s.pb.zst"))


class Backlog:
    """A recent history, none of which has been pushed, under a host name of its own."""

    def __init__(self, start_daemon, server, folder, idle_pid):
        self.start_daemon, self.server, self.folder = start_daemon, server, folder
        self.idle_pid, self.host = idle_pid, os.urandom(4).hex()
        self.configuration = folder.with_name("configuration")
        self.configuration.write_text(json.dumps({"label": {"host": self.host}}))

    def fill(self, windows, count=1, parts_done=0, age=0):
        count = max(count, len(windows))
        began = int(time.time()) - count * WINDOW_SECONDS - age
        replay = BUILD / "tests" / "workloads" / "replay"
        run(replay, self.folder, began, WINDOW_SECONDS, count, *windows, check=True)

        files = (self.folder / "v1").glob("*.zst")
        first = min(int(path.name.split(".")[1].split("-")[0]) for path in files)
        position = f"1 {first - 1:019} {first if parts_done else 0:019} {parts_done:019}\n"
        (self.folder / "v1" / "pushed").write_text(position)
        run("chown", "-R", "nobody", self.folder, check=True)

    def start(self, *arguments, types=("--type", "cpu")):
        """The daemon profiles a process that only sleeps, so it adds nothing that a test counts."""
        return self.start_daemon(
            *("--data-dir", self.folder, "--user", "nobody", "--pid", self.idle_pid, *types),
            *("--push-url", self.server.url, "--config", self.configuration, *arguments),
        )

    def compare(self, daemon, types, services):
        """Returns the server's totals after compaction, and the daemon's own."""
        await_backlog(daemon)
        self.server.compact()
        assert figures(daemon)["skipped_windows"] == 0

        theirs, ours = {}, {}
        for name in types:
            found = self.server.totals(TYPE_IDS[name], host=self.host)
            own = stored_by_service(daemon, f"type={name}")
            theirs |= {(name, service): found[service] for service in services}
            ours |= {(name, service): own[service] for service in services}
        return theirs, ours


@pytest.fixture
def make_backlog(start_daemon, start, scratch):
    idle = start("sleep", 3600)
    return lambda server: Backlog(start_daemon, server, scratch / "data", idle.pid)


@pytest.fixture
def backlog(make_backlog, server):
    return make_backlog(server)


def test_a_backlog_of_200_services_drains_through_an_outage(backlog, server, many_services):
    backlog.fill(many_services, BACKLOG_WINDOWS)
    server.script = [200, 503, 200, "lose"]
    began = time.monotonic()
    daemon = backlog.start(types=EVERY_TYPE)
    await_backlog(daemon)
    print(f"figure: {figures(daemon)} in {time.monotonic() - began:.0f} s")

    theirs, ours = backlog.compare(daemon, TYPE_IDS, SERVICES)
    assert theirs == ours and all(ours.values())
    assert figures(daemon)["series"]["rejected"] == 0
    assert figures(daemon)["requests"]["failed"] == 2

    # The receiver's account of its time does not depend on the machine.
    assert "real" in STORAGES or server.busy_seconds < BACKLOG_WINDOWS * WINDOW_SECONDS * 0.8


@in_each_storage
def test_a_split_series_arrives_once_though_a_restart_changes_env_label(
    backlog, server, many_stacks
):
    """Its first part is acknowledged, and its second is stored with no answer."""
    actions = chain([200, "lose"], iter(lambda: 503, None))

    def take_one_at_a_time(batch):
        if len(batch) > 1:
            return 413
        name = batch[0]["__name__"], batch[0]["service_name"]
        return next(actions) if name == ("page_faults", "branches") else 200

    backlog.fill(many_stacks)
    server.otherwise = take_one_at_a_time
    first = backlog.start("--env-label", "RANK=rank")
    wait_until(lambda: figures(first)["requests"]["failed"] > 0, "an answer is lost")
    first.process.kill()
    first.process.wait()

    server.otherwise = 200
    daemon = backlog.start("--env-label", "HOME=home")
    theirs, ours = backlog.compare(daemon, ["page-faults"], ["branches"])
    assert theirs == ours and ours["page-faults", "branches"] > 16000
    assert server.total(FAULTS, host=backlog.host, rank="3") > 16000
    assert "real" in STORAGES or len(server.rows) == len({row[:3] for row in server.rows})


@pytest.mark.parametrize("fault", ["lose", "cut"])
def test_a_request_with_no_answer_counts_once(backlog, server, few_services, fault):
    """It is the second, since libcurl itself would send it again on a connection that it reused."""
    backlog.fill(few_services, 2)
    server.script = [200, fault]
    daemon = backlog.start()

    theirs, ours = backlog.compare(daemon, ["cpu"], ["chain", "recurse"])
    assert theirs == ours and all(ours.values())
    assert len(server.requests) == 2
    assert figures(daemon)["unchecked_series"] == 0


def lose_an_answer_then_go_down(server):
    def go_down(batch):
        server.otherwise = 503
        return "lose"

    server.script = [go_down]


@in_each_storage
@pytest.mark.parametrize("restart", [None, "in the outage", "after it"])
def test_a_request_with_no_answer_counts_once_after_a_long_outage(
    backlog, server, few_services, restart
):
    """The server compacts in between, so it would not merge a copy."""
    backlog.host += ' "é\\,}'
    backlog.configuration.write_text(json.dumps({"label": {"host": backlog.host}}))
    backlog.fill(few_services)
    lose_an_answer_then_go_down(server)
    daemon = backlog.start()
    wait_until(lambda: figures(daemon)["requests"]["failed"] > 1, "the outage goes on")
    server.compact()

    if restart:
        daemon.process.kill()
        daemon.process.wait()
    if restart == "in the outage":
        daemon = backlog.start()
        wait_until(lambda: figures(daemon)["requests"]["failed"], "it finds the server down")
    server.otherwise = 200
    if restart == "after it":
        daemon = backlog.start()

    services = stored_by_service(daemon, "type=offcpu") + stored_by_service(daemon, "type=cpu")
    theirs, ours = backlog.compare(daemon, ["cpu", "offcpu", "page-faults"], services)
    assert theirs == ours and len(server.requests) == 1
    assert figures(daemon)["series"]["accepted"] == sum(map(bool, ours.values())) > 5


TROUBLES = {
    "blind": "blind",
    "cut off": b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"ser',
    "error page": b"HTTP/1.0 500 No\r\n\r\na" + "é".encode() * 200,
}
REFUSALS = {"forbidden": 403, "sign-in page": b"HTTP/1.0 200 OK\r\n\r\n<p>Sign in"}


def await_waiting(daemon):
    wait_until(lambda: "waiting for the" in (figures(daemon)["last_error"] or ""), "it waits")


@pytest.mark.parametrize("trouble", TROUBLES)
def test_it_waits_for_a_server_that_takes_pushes_before_it_answers_queries(
    backlog, server, few_services, trouble
):
    backlog.fill(few_services, age=600)
    server.script, server.query_action = ["lose", "stall"], TROUBLES[trouble]
    daemon = backlog.start()
    await_waiting(daemon)
    assert len(server.requests) == 1

    server.query_action = None
    wait_until(lambda: figures(daemon)["windows"] == 1, "the window is found on the server")
    assert figures(daemon)["requests"]["accepted"] == 0


@pytest.mark.parametrize("trouble", [*REFUSALS, "blind", "flapping", "nearly too old"])
def test_nothing_is_lost_to_a_server_that_never_answers_a_query(
    make_backlog, receiver, few_services, trouble
):
    backlog = make_backlog(receiver)
    backlog.fill(few_services, age=3490 if trouble == "nearly too old" else 0)
    receiver.script, receiver.query_action = [503], (TROUBLES | REFUSALS).get(trouble, 502)
    if trouble == "flapping":
        receiver.empty_actions = cycle([200, 200, 200, 503])
    daemon = backlog.start()

    theirs, ours = backlog.compare(daemon, ["cpu"], ["chain", "recurse"])
    assert theirs == ours and all(ours.values())
    assert receiver.requests[1].body == receiver.requests[0].body
    assert bool(receiver.empty_requests) == (trouble in ("blind", "flapping"))

    count = figures(daemon)["unchecked_series"]
    assert count == len(Message(receiver.requests[0].body).messages(1))
    assert f"sent {count} series again, which may now count twice" in daemon.log
    assert ("credentials that also allow queries" in daemon.log) == (trouble in REFUSALS)
    assert f"smolder_push_unchecked_series_total {count}\n" in daemon.get("/metrics").decode()


def test_a_gateway_that_swallows_queries_is_not_asked_at_every_failure(
    make_backlog, make_receiver, few_services
):
    receiver = make_receiver(waits=False)
    backlog = make_backlog(receiver)
    backlog.fill(few_services, 3, age=3460)
    receiver.script, receiver.query_action = [503, 200] * 3, "stall"
    daemon = backlog.start()

    theirs, ours = backlog.compare(daemon, ["cpu"], ["chain", "recurse"])
    assert theirs == ours and len(receiver.queries) == 1


def test_a_reload_does_not_change_a_request_that_had_no_answer(backlog, server, few_services):
    backlog.fill(few_services)
    server.script, server.otherwise, server.query_action = ["lose"], lambda batch: 503, 403
    daemon = backlog.start()
    wait_until(lambda: server.requests, "an answer is lost")

    backlog.configuration.write_text('{"label": {"host": "renamed"}}')
    assert "reloaded" in daemon.reload()
    count = len(server.requests)
    wait_until(lambda: len(server.requests) > count, "it tries again")
    assert server.requests[-1][3] == server.requests[0][3]


def assert_only_chain_is_missing(backlog, daemon, windows=1):
    services = stored_by_service(daemon, "type=offcpu") + stored_by_service(daemon, "type=cpu")
    theirs, ours = backlog.compare(daemon, ["cpu", "offcpu", "page-faults"], services)
    refused = [key for key, total in ours.items() if key[1] == "chain" and total]

    assert len(refused) > 1 and theirs == ours | dict.fromkeys(refused, 0)
    assert figures(daemon)["series"] == {
        "accepted": windows * sum(map(bool, theirs.values())),
        "rejected": windows * len(refused),
    }
    assert "the server refused a profile" in daemon.log
    metric = f'smolder_push_series_total{{outcome="rejected"}} {windows * len(refused)}\n'
    assert metric in daemon.get("/metrics").decode()


@in_each_storage
def test_a_refused_series_costs_no_other_and_is_counted(backlog, server, few_services):
    """The other series of the first request are found on the server, and not sent again."""
    backlog.fill(few_services, 3)
    server.refused = {"chain"}
    daemon = backlog.start()
    assert_only_chain_is_missing(backlog, daemon, 3)

    counts = figures(daemon)
    assert counts["requests"]["rejected"] == counts["series"]["rejected"] + 1
    assert "real" in STORAGES or len(server.pushes) == counts["series"]["accepted"]


@pytest.mark.parametrize("reason", ["refused", "over_limit"])
def test_a_refused_series_is_found_though_no_error_or_query_tells_which(
    make_backlog, make_receiver, few_services, reason
):
    receiver = make_receiver(waits=False)
    receiver.quotes_labels, receiver.query_action = False, 403
    getattr(receiver, reason).add("chain")
    backlog = make_backlog(receiver)
    backlog.fill(few_services)
    assert_only_chain_is_missing(backlog, backlog.start())


def test_a_position_with_no_labels_beside_it_goes_on_within_its_window(
    make_backlog, receiver, few_services
):
    """The order is the one in which the first version sent them, one in each request."""
    backlog = make_backlog(receiver)
    backlog.fill(few_services, parts_done=2)
    daemon = backlog.start()
    await_backlog(daemon)

    sent = [(push.labels["__name__"], push.labels["service_name"]) for push in receiver.pushes]
    assert sent == [
        ("process_cpu", "recurse"),
        *(("offcpu", name) for name in ["chain", "dash", "faults", "python3.11", "recurse"]),
        *(("page_faults", name) for name in ["faults", "python3.11"]),
    ]
    assert "cannot read" not in daemon.log and figures(daemon)["windows"] == 1
