"""Our own processes being killed, stopped and overrun."""
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support.programs import children_of, cpu_seconds, is_running, read_until, run, wait_until
from support.steppers import BPFTOOL
from support.workloads import BUILD


def descendants(pid):
    return [found for child in children_of(pid) for found in [child, *descendants(child)]]


def bpf_objects(pid):
    text = run("sh", "-c", f"cat /proc/{pid}/fdinfo/*").stdout
    return set(re.findall(r"^(prog|map|link|btf)_id:\s+([1-9]\d*)", text, re.M))


def check_nothing_is_left(front_end, victim_of, signal_number):
    wait_until(lambda: len(descendants(front_end.pid)) >= 3, "they all run")
    ours = [front_end.pid, *descendants(front_end.pid)]
    objects = bpf_objects(ours[1])
    assert {kind for kind, _ in objects} >= {"prog", "map", "link"}
    run(BPFTOOL, "prog", "show", "id", dict(objects)["prog"], check=True)

    os.kill(victim_of(ours), signal_number)
    wait_until(lambda: not any(map(is_running, ours)), "every process has ended")
    wait_until(
        lambda: all(
            run(BPFTOOL, kind, "show", "id", number).returncode for kind, number in objects
        ),
        "every BPF object is gone",
    )


@pytest.mark.parametrize(
    "victim, signal_number, status",
    [
        (0, signal.SIGTERM, 0),
        (0, signal.SIGINT, 0),
        (0, signal.SIGKILL, -9),
        (1, signal.SIGKILL, 1),
    ],
)
def test_ending_the_daemon_or_its_collector_leaves_nothing(
    start_daemon, start, chain, victim, signal_number, status
):
    daemon = start_daemon("--pid", start(chain, 60).pid)
    check_nothing_is_left(daemon.process, lambda ours: ours[victim], signal_number)
    assert daemon.process.wait() == status
    assert ("the collector has ended" in daemon.log) == (victim == 1)


@pytest.mark.parametrize("victim", [0, 1])
def test_killing_record_or_its_collector_leaves_nothing(start_recorder, start, chain, victim):
    target = start(chain, 60)
    recorder = start_recorder("-p", target.pid)
    time.sleep(2.5)
    check_nothing_is_left(recorder.process, lambda ours: ours[victim], signal.SIGKILL)
    assert target.poll() is None

    if victim == 1:
        recording = recorder.finish(status=1)
        assert "ended early" in recording.stderr and recording.folded.seconds > 0


def test_a_stopped_inspector_does_not_outlive_the_collector(start_daemon, start, chain):
    daemon = start_daemon("--pid", start(chain, 60).pid)
    os.kill(daemon.status()["pids"]["unwinder"], signal.SIGSTOP)
    check_nothing_is_left(daemon.process, lambda ours: ours[1], signal.SIGKILL)


def test_sigterm_answers_a_waiting_request(daemon):
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(daemon.request, "/profile?seconds=600")
        wait_until(lambda: daemon.status()["waiting_requests"], "it is waiting")
        daemon.process.terminate()
        assert reply.result().status == 503
    assert daemon.process.wait() == 0


@pytest.mark.statistical
def test_killing_the_inspectors_loses_no_sample(start_daemon, start, workload):
    # Each program is new to the inspectors, so both have work to do all along.
    programs = [workload("chain.c", f"-DSPIN=spin{number}") for number in range(8)]
    script = "read line;" + "".join(f"{path} 0.1;" * 5 for path in programs)
    shell = start("sh", "-c", script, stdin=subprocess.PIPE)
    daemon = start_daemon("--hz", 997, "--type", "cpu", "--pid", shell.pid)
    collector = daemon.status()["pids"]["collector"]

    shell.stdin.close()
    while shell.poll() is None:
        for inspector in children_of(collector):
            with suppress(ProcessLookupError):
                os.kill(inspector, signal.SIGKILL)
        time.sleep(0.3)

    daemon.catch_up()
    profile, status = daemon.folded("comm=chain"), daemon.status()
    assert status["incidents"]["inspector restarted"] >= 10
    assert not any(status["lost"].values())
    assert not profile.matching("unwinder busy").stacks
    profile.assert_whole()
    assert profile.matching(r";main;a;b;spin\d").seconds == pytest.approx(4, rel=0.05)


@pytest.fixture
def stopped_chain(start, chain):
    """A target that gives the inspectors no work until it gets SIGCONT."""
    target = start(chain, 60)
    wait_until(lambda: cpu_seconds(target.pid) > 0.05, "it spins")
    target.send_signal(signal.SIGSTOP)
    return target


def inject_fault(start, pid, call, fault, *options):
    tracer = start(
        *("strace", "-o", "/dev/null", "-p", pid, *options),
        *("-e", f"trace={call}", "-e", f"inject={call}:{fault}"),
        stderr=subprocess.PIPE,
        text=True,
    )
    read_until(tracer, "attached")
    return tracer


def test_a_hung_inspector_is_replaced_and_its_samples_are_marked(
    start_daemon, start, stopped_chain
):
    daemon = start_daemon("--hz", "997", "--type", "cpu", "--pid", stopped_chain.pid)
    hung = daemon.status()["pids"]["unwinder"]

    # Its first message says which file it is about to read.
    inject_fault(start, hung, "sendmsg", "signal=STOP")
    stopped_chain.send_signal(signal.SIGCONT)

    wait_until(lambda: daemon.status()["pids"]["unwinder"] not in (hung, None), "it is replaced")
    daemon.folded("seconds=0.5").assert_chain("a", "b", "spin")
    assert daemon.folded().under("[truncated: unwinder busy]", "spin").seconds > 0
    assert not daemon.folded().matching("bad unwind info").stacks


def test_a_file_that_was_blamed_for_crashes_is_tried_again(
    start_daemon, start, stopped_chain, chain
):
    daemon = start_daemon("--hz", "199", "--type", "cpu", "--pid", stopped_chain.pid)
    pids = daemon.status()["pids"]

    # libelf makes this call when it is given the file. The collector never does.
    tracer = inject_fault(
        start, pids["collector"], "fcntl", "signal=KILL", "-f", "-p", pids["unwinder"], "-P", chain
    )
    stopped_chain.send_signal(signal.SIGCONT)
    wait_until(lambda: daemon.folded("seconds=0.2").matching("bad unwind").stacks, "it is blamed")
    tracer.terminate()

    wait_until(
        lambda: (recent := daemon.folded("seconds=0.2")).stacks and not recent.unfinished.stacks,
        "its stacks are whole again",
    )


@pytest.mark.statistical
def test_a_full_ring_is_counted_and_the_total_stays_right(daemon, start, workload):
    collector = daemon.status()["pids"]["collector"]
    target = start(workload("recurse.c"), 4, 1000)
    wait_until(lambda: cpu_seconds(target.pid) > 0.5, "BPF can walk it")

    # Each sample is 16 KB, so even the largest ring is full in the end.
    os.kill(collector, signal.SIGSTOP)
    target.wait()
    os.kill(collector, signal.SIGCONT)
    daemon.catch_up()

    profile = daemon.folded("comm=recurse")
    assert profile.under("recurse", "[lost: ring full]").seconds > 0
    assert profile.seconds == pytest.approx(4, rel=0.05)
    assert daemon.status()["lost"]["ring full"] > 0


def test_lost_mapping_records_are_counted_and_no_name_is_wrong(daemon, start, workload):
    collector = daemon.status()["pids"]["collector"]
    old, new = (workload("chain.c", "-no-pie", f"-DSPIN={name}", name=name) for name in "xy")

    os.kill(collector, signal.SIGSTOP)
    run(workload("remap.c"), 40000, check=True)
    start("sh", "-c", f"{old} 0.2; exec {new} 60")
    time.sleep(0.6)
    os.kill(collector, signal.SIGCONT)
    daemon.catch_up()

    assert daemon.status()["incidents"]["mapping ring full"] > 0
    daemon.folded("comm=y&seconds=1").assert_chain("a", "b", "y")
    earlier = daemon.folded("comm=x")
    assert earlier.stacks and not earlier.under("y").stacks


def status_field(pid, name):
    return re.search(rf"^{name}:\s+(.*)", Path(f"/proc/{pid}/status").read_text(), re.M).group(1)


def test_only_the_collector_keeps_any_privilege(daemon, start, chain):
    start(chain, 60)
    pids = wait_until(lambda: (found := daemon.status()["pids"])["namer"] and found, "all run")

    threads = os.listdir(f"/proc/{pids['server']}/task")
    for pid in threads[0], threads[1], pids["unwinder"], pids["namer"]:
        assert "0" not in status_field(pid, "Uid").split() + status_field(pid, "Gid").split()
        assert int(status_field(pid, "CapPrm"), 16) == 0 and status_field(pid, "NoNewPrivs") == "1"
    assert {status_field(pids[role], "Seccomp") for role in ("unwinder", "namer")} == {"2"}

    collector_maps = Path(f"/proc/{pids['collector']}/maps").read_text()
    assert "libdw" not in collector_maps and "libmicrohttpd" not in collector_maps
    assert "libbpf" not in Path(f"/proc/{pids['server']}/maps").read_text()


def test_the_sandbox_allows_no_file_socket_or_process():
    outcomes = run(BUILD / "tests/workloads/sandboxed", check=True).stdout.splitlines()
    assert len(outcomes) == 7
    assert [line for line in outcomes if "refused" not in line] == ["allocate: allowed"]


@pytest.mark.statistical
def test_lost_time_goes_to_the_profile_that_it_belongs_to(start_daemon, start, workload):
    target = start(workload("recurse.c"), 60, 1000)
    daemon = start_daemon("--hz", 997, "--pid", target.pid)
    daemon.get("/profile?seconds=0.3")
    collector = daemon.status()["pids"]["collector"]

    os.kill(collector, signal.SIGSTOP)
    time.sleep(1)
    with ThreadPoolExecutor() as pool:
        during = pool.submit(daemon.folded, "seconds=2")
        before = cpu_seconds(target.pid)
        time.sleep(2)
        used = cpu_seconds(target.pid) - before
        time.sleep(1)
        os.kill(collector, signal.SIGCONT)
        assert 0.5 * used < during.result().seconds < 1.2 * used
