"""smolder trace record, against the kernel's own counts and workloads whose doings are known."""
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.programs import await_status, children_of, run, wait_until
from support.timelines import having, kernel_switches, read_trace, traced_switches
from support.waits import reported

SERVICE = """
import time
def compute():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sorted(range(1000), key=abs)
def nap():
    time.sleep(0.2)
compute()
nap()
"""


class Trips:
    """The workload, with both of its threads asleep until it is told to go."""

    def __init__(self, start, program, count):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = start(program, count, **pipes)
        self.await_word(b"ready\n")
        self.asker, self.answerer = self.process.pid, max(self.statuses())

    def statuses(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return {int(task.name): (task / "status").read_text() for task in tasks}

    def await_word(self, word):
        assert self.process.stdout.readline() == word
        wait_until(lambda: all("State:\tS" in s for s in self.statuses().values()), "they sleep")
        time.sleep(0.05)

    def go(self):
        """Returns how often the kernel says that each thread was switched out meanwhile."""
        before = self.statuses()
        self.process.stdin.write(b"\n")
        self.await_word(b"done\n")
        after = self.statuses()
        return {tid: kernel_switches(after[tid]) - kernel_switches(before[tid]) for tid in after}


@pytest.fixture
def make_trips(start, workload):
    return lambda count: Trips(start, workload("trips.c"), count)


def test_switches_agree_with_the_kernel_and_each_sleep_has_its_waker(start_tracer, make_trips):
    trips = make_trips(10000)
    tracer = start_tracer("-p", trips.asker)
    true = trips.go()
    events = tracer.stop().events

    for tid, other in (trips.asker, trips.answerer), (trips.answerer, trips.asker):
        counts, unseen = traced_switches(events, tid)
        print(f"figure: {dict(counts)} and {unseen} not seen, of the kernel's {dict(true[tid])}")
        assert counts.total() + unseen == true[tid].total() > 1000
        assert unseen <= 0.01 * counts.total() and (counts - true[tid]).total() <= 2

        woken = having(events, "wakeup", tid=tid, waker="thread", waker_tid=other)
        assert len(woken) == pytest.approx(counts["voluntary"], abs=2 + unseen)

    assert {event["thread"] for event in events if "tid" in event} == {"asker", "answerer"}
    assert len(having(events, "wakeup", tid=trips.asker, waker="outside")) >= 1

    steps = [e["kind"] for e in events if e.get("tid") == trips.answerer and e["kind"] != "wait"]
    order = " ".join(step for step in steps if step.startswith(("switch", "wakeup", "lost")))
    assert order.count("switch_in") > 1000
    assert order.count("switch_in switch_in") == order.count("switch_out switch_out") == 0


def test_a_command_has_its_forks_execs_exits_labels_and_time(start_tracer):
    began = time.time()
    script = "/bin/sleep 0.1; /bin/sh -c 'kill -9 $$'; exit 3"
    timeline = start_tracer("--label", "run=first", "--", "/bin/sh", "-c", script).finish(3)
    events = timeline.events

    assert timeline.header["labels"] == {"run": "first"} and timeline.header["ending"] == "whole"
    assert began < timeline.header["unix_ns"] / 1e9 < time.time()

    shell, sleep, killed = having(events, "exec")
    assert [e["path"] for e in (shell, sleep, killed)] == ["/bin/sh", "/bin/sleep", "/bin/sh"]
    forks = [(event["parent_pid"], event["pid"]) for event in having(events, "fork")]
    assert forks == [(shell["pid"], sleep["pid"]), (shell["pid"], killed["pid"])]
    exits = [(e["pid"], e.get("code"), e.get("signal")) for e in having(events, "exit")]
    assert exits == [(sleep["pid"], 0, None), (killed["pid"], None, 9), (shell["pid"], 3, None)]


def test_a_timer_ends_a_sleep_from_an_interrupt(start_tracer):
    """Some kernels skip the hook for an interrupt that lands on a task of their own."""
    script = "import time\nfor _ in range(20): time.sleep(0.02)"
    events = start_tracer("--", sys.executable, "-c", script).finish().events
    steps = [event for event in events if event["kind"] in ("switch_out", "switch_in", "wakeup")]

    sleeps = [
        (asleep, after)
        for asleep, after in zip(steps, steps[1:])
        if asleep.get("reason") == "sleep" and after["time_ns"] - asleep["time_ns"] > 0.01e9
    ]
    wakers = [after.get("waker") for _, after in sleeps]
    assert set(wakers) <= {"interrupt", "unknown"} and wakers.count("interrupt") >= 10, sleeps
    assert wakers.count("unknown") <= 3, sleeps


def test_a_switch_says_why(start_tracer, chain):
    cpu = min(os.sched_getaffinity(0))
    script = f"taskset -c {cpu} {chain} 0.1 & taskset -c {cpu} {chain} 0.1; wait; kill -STOP $$"
    tracer = start_tracer("--", "sh", "-c", script)

    def stopped():
        states = {p: Path(f"/proc/{p}/status").read_text() for p in children_of(tracer.process.pid)}
        return [pid for pid, status in states.items() if "State:\tT" in status]

    os.kill(wait_until(stopped, "it has stopped")[0], signal.SIGCONT)
    events = tracer.finish().events
    assert len(having(events, "switch_out", comm="chain", reason="preempted")) > 10
    assert {"sleep", "stopped"} <= {e["reason"] for e in having(events, "switch_out", comm="sh")}
    assert having(events, "switch_out", reason="exit")


@pytest.mark.statistical
def test_samples_and_long_waits_have_mixed_stacks(start_tracer):
    events = start_tracer("--", sys.executable, "-c", SERVICE).finish().events
    samples = [event for event in having(events, "sample") if "compute" in event["stack"]]
    naps = [event for event in having(events, "wait") if "nap" in event["stack"]]

    assert len(samples) > 100 and all(event["stack"][0] == "_start" for event in samples[50:])
    assert sum(event["value"] for event in naps) >= 0.2e9
    assert max(naps, key=lambda event: event["value"])["cause"] == "timer"
    assert min(e["time_ns"] for e in naps) >= max(e["time_ns"] for e in samples)


@pytest.mark.statistical
def test_every_switch_can_have_its_stack(start_tracer, make_trips):
    trips = make_trips(2000)
    tracer = start_tracer("-p", trips.asker, "--switch-stacks")
    trips.go()
    events = tracer.stop().events

    waits = [e for e in having(events, "wait", tid=trips.answerer) if e["state"] != "stolen"]
    ends = {e["time_ns"] + e["duration_ns"] for e in waits if "answer" in e["stack"]}
    resumed = [event["time_ns"] for event in having(events, "switch_in", tid=trips.answerer)]
    assert len(resumed) > 500 and len(ends.intersection(resumed)) > 0.9 * len(resumed)
    assert all(event["value"] == event["duration_ns"] for event in waits)


def test_counters_add_up_to_the_kernels_own(start_tracer, workload):
    events = ["-e", "page-faults", "-e", "derived:kilo=page-faults/1000"]
    timeline = start_tracer(*events, "--", "sh", "-c", f"{workload('faults.c')} 5000; :").finish()
    counters = [event["counters"] for event in having(timeline.events, "counters", comm="faults")]

    assert timeline.header["counters"] == ["page-faults", "kilo"]
    faults = sum(each["page-faults"] for each in counters)
    assert faults == pytest.approx(reported(timeline.stdout)["faults"], rel=0.05)
    assert sum(each["kilo"] for each in counters) == pytest.approx(faults / 1000)


@pytest.mark.statistical
def test_interrupts_and_queued_work_come_only_on_request(start_tracer, chain):
    # The kernel feeds a terminal from a work queue.
    script = f"{chain} 0.2; script -qec 'echo hello' /dev/null </dev/null; sleep 0.1"
    kinds = {"hard_interrupt", "soft_interrupt", "queued_work"}
    assert not kinds & {e["kind"] for e in start_tracer("--", "sh", "-c", script).finish().events}

    events = start_tracer("--interrupts", "--work-queues", "--", "sh", "-c", script).finish().events
    timers = having(events, "hard_interrupt", name="local timer", comm="chain")
    assert len(timers) >= len(having(events, "sample", comm="chain")) > 100
    assert {e["name"] for e in having(events, "soft_interrupt")} & {"TIMER", "SCHED", "RCU"}
    assert having(events, "queued_work", name="flush_to_ldisc")
    assert all("pid" in event for event in events if event["kind"] in kinds)


def test_events_that_found_no_room_are_counted_and_marked(start_tracer, make_trips, smolder):
    trips = make_trips(150000)

    # Lost samples and waits are counted too, and the kernel has no figure for those.
    tracer = start_tracer("-F", 10, "-p", trips.asker)
    (collector,) = children_of(tracer.process.pid)
    os.kill(collector, signal.SIGSTOP)
    true = trips.go()
    os.kill(collector, signal.SIGCONT)
    tracer.process.terminate()
    stderr = await_status(tracer.process, 0)[1]

    info = json.loads(run(smolder, "trace", "info", "--json", tracer.path, check=True).stdout)
    assert info["losses"]["ring full"] > 1000 and f" {info['lost_events']} lost\n" in stderr

    # A switch is two events, and most have a wake-up too.
    switches = sum(counts.total() for counts in true.values())
    seen = sum(info["kinds"].get(kind, 0) for kind in ("switch_in", "switch_out", "wakeup"))
    sleeps = sum(counts["voluntary"] for counts in true.values())
    assert seen + info["lost_events"] == pytest.approx(2 * switches + sleeps, rel=0.02)


def test_time_on_a_cpu_that_is_not_traced_is_marked(start_tracer):
    first, second, *_ = sorted(os.sched_getaffinity(0))
    script = f"import os\nfor cpu in {first}, {second}, {first}: os.sched_setaffinity(0, [cpu])"
    events = start_tracer("-c", first, "--", sys.executable, "-c", script).finish().events

    assert having(events, "lost", reason="CPU not traced")
    assert {event["cpu"] for event in having(events, "switch_out")} == {first}


def test_a_recorder_that_is_killed_leaves_all_but_its_last_moment(
    start_tracer, start, chain, smolder
):
    tracer = start_tracer("-p", start(chain, 60).pid)

    def has_a_second():
        info = run(smolder, "trace", "info", "--json", tracer.path)
        return info.returncode == 0 and json.loads(info.stdout)["duration_ns"] >= 1e9

    wait_until(has_a_second, "a second is in the file")
    tracer.process.kill()
    tracer.process.wait()
    header, events = read_trace(smolder, tracer.path)
    assert header["ending"] == "cut" and len(having(events, "sample", comm="chain")) > 100


def test_a_full_disk_ends_the_recording_and_says_so(smolder, start, chain):
    result = run(smolder, "trace", "record", "-o", "/dev/full", "-p", start(chain, 60).pid)
    assert result.returncode == 1 and "cannot write /dev/full: No space" in result.stderr
    assert "collector" not in result.stderr


def test_an_old_trace_outlives_a_command_that_cannot_be_run(smolder, scratch):
    (scratch / "old.trace").write_text("old")
    for name in "old.trace", "new.trace":
        assert run(smolder, "trace", "record", "-o", scratch / name, "--", "/no").returncode == 127
    assert {path.name: path.read_text() for path in scratch.iterdir()} == {"old.trace": "old"}


def test_a_trace_can_go_down_a_pipe(smolder):
    script = '"$0" trace record -o - -- echo hello | "$0" trace info -'
    result = run("bash", "-o", "pipefail", "-c", script, smolder)
    assert result.returncode == 0 and "exec" in result.stdout and "hello" in result.stderr


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--", "true"], 2, "with -o FILE"),
        (["-o", "x.pftrace", "--", "true"], 2, "smolder trace export"),
        (["-o", "x.jsonl.gz", "--", "true"], 2, "smolder trace export"),
        (["-o", "x.trace"], 2, "say what to profile"),
        (["-o", "/no/x.trace", "--", "true"], 1, "cannot write /no/x.trace"),
    ],
)
def test_a_mistake_is_explained(smolder, scratch, arguments, status, message):
    result = run(smolder, "trace", "record", *arguments, cwd=scratch)
    assert result.returncode == status and message in result.stderr
    assert not list(scratch.iterdir())
