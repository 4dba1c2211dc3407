"""smolder stat, and the same counts on the daemon's /metrics."""
import json
import re
import resource
import shutil

import pytest

from support.programs import cpu_seconds, run, stolen_seconds, wait_until
from support.waits import reported


@pytest.fixture(scope="module")
def waits(workload):
    return workload("waits.c")


@pytest.fixture
def stat(smolder):
    def count(*arguments):
        result = run(smolder, "stat", "--json", *arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout), result.stderr

    return count


def by_name(result):
    return {process["comm"]: process for process in result["processes"]}


def assert_agrees_with_perf(stat, scratch, events, *command):
    """Both count the one run, so perf's own process is left out of ours."""
    names = ",".join(events)
    perf = ["perf", "stat", "-x,", "-o", scratch / "perf", "-e", names]
    result, _ = stat("-e", names, "--per-pid", "--", *perf, *command)
    lines = (line.split(",") for line in (scratch / "perf").read_text().splitlines()[2:])

    for (value, unit, *_), event in zip(lines, events, strict=True):
        theirs = float(value) * (1e6 if unit == "msec" else 1)
        ours = sum(p["events"][event]["count"] for p in result["processes"] if p["comm"] != "perf")
        print(f"figure: {event} is {ours}, and for perf {theirs:.0f}")
        assert theirs > 0 and ours == pytest.approx(theirs, rel=0.05)


@pytest.mark.statistical
def test_counts_agree_with_perf_stat(stat, scratch, workload, waits):
    script = f"{workload('faults.c')} 50000; {waits} lock; taskset 1 {waits} pipe 0.02"
    events = ["page-faults", "context-switches", "task-clock"]
    assert_agrees_with_perf(stat, scratch, events, "sh", "-c", script)


@pytest.mark.statistical
def test_hardware_counts_agree_with_perf_stat(smolder, stat, scratch, chain):
    if "instructions" not in run(smolder, "record", "--list-events", check=True).stdout.split():
        pytest.skip("this machine has no hardware counters")

    assert_agrees_with_perf(stat, scratch, ["instructions", "cycles"], chain, 1)
    assert 0.1 < stat("--", chain, 0.2)[0]["total"]["derived"]["ipc"] < 10


def test_switches_agree_with_getrusage(stat, waits):
    script = (
        "import os, resource, sys\n"
        "pid = os.spawnvp(os.P_NOWAIT, 'taskset', ['taskset', '1', *sys.argv[1:]])\n"
        "usage = os.wait4(pid, 0)[2]\n"
        "print('voluntary', usage.ru_nvcsw, '\\npreempted', usage.ru_nivcsw)"
    )
    result, output = stat("--per-pid", "--", "python3", "-c", script, waits, "pipe", 0.5)
    true = reported(re.sub("(?m)^smolder: .*\n", "", output))

    for reason in "voluntary", "preempted":
        assert by_name(result)["waits"]["switches"][reason] == pytest.approx(true[reason], abs=20)
    assert true["voluntary"] + true["preempted"] > 1000 and result["missed_switches"] < 50


@pytest.mark.statistical
def test_rivals_wait_on_the_run_queue_for_as_long_as_the_other_runs(stat, waits):
    def count_even_slices():
        """A burst of a stranger's wake-ups makes many short slices, which move the median."""
        total = stat("--", "taskset", 1, waits, "rivals", 1)[0]["total"]
        return total["time_slice_ns"]["p99"] < 3 * total["time_slice_ns"]["p50"] and total

    total = wait_until(count_even_slices, "the rivals take even turns")
    slices, latencies = total["time_slice_ns"], total["run_queue_latency_ns"]

    assert total["switches"]["preempted"] > 3 * total["switches"]["voluntary"]
    assert slices["count"] == latencies["count"] == sum(total["switches"].values())
    assert slices["p50"] <= slices["p99"] <= slices["max"]
    assert slices["p50"] * slices["count"] == pytest.approx(total["cpu_ns"], rel=0.5)
    assert latencies["p50"] >= 0.7 * slices["p50"]


@pytest.mark.statistical
def test_a_process_that_is_never_switched_is_counted(stat, start, chain):
    pid = start(chain, 60).pid
    before, stolen_before = cpu_seconds(pid), stolen_seconds()
    result, _ = stat("-p", pid, "-d", 0.5, "-e", "task-clock")
    stolen = stolen_seconds() - stolen_before

    assert result["duration_ns"] == 500000000
    assert 0.05 < result["total"]["cpu_ns"] / 1e9 <= cpu_seconds(pid) - before

    # The kernel's event goes on while the hypervisor has the CPU.
    used, clock = result["total"]["cpu_ns"], result["total"]["events"]["task-clock"]
    assert 0.98 * used <= clock["count"] <= 1.02 * used + stolen * 1e9
    assert clock["counted_share"] == 1.0


def test_a_derived_figure_counts_its_own_events(stat, workload):
    figures = (
        "derived:each=(page-faults - minor-faults + faults)/1000,derived:none=1/emulation-faults"
    )
    total = stat("-e", figures, "--", workload("faults.c"), 10000)[0]["total"]

    assert list(total["events"]) == ["page-faults", "minor-faults", "emulation-faults"]
    assert total["derived"] == {"each": pytest.approx(40, rel=0.01), "none": None}


def test_the_table_has_the_total_and_each_process(smolder, workload):
    script = f"{workload('faults.c')} 1000 >/dev/null; exit 7"
    result = run(smolder, "stat", "--per-pid", "-e", "page-faults", "--", "sh", "-c", script)

    assert result.returncode == 7
    assert re.search(r"^ +4\d\d\d  page-faults$", result.stdout, re.M)
    assert re.search(r"^ +pid +cpu +page-faults .* latency-max  comm$", result.stdout, re.M)
    assert re.search(r"^ +\d+ +[\d.]+ ms +4\d\d\d .*  faults$", result.stdout, re.M)


@pytest.mark.statistical
def test_the_daemon_counts_for_each_service(start_daemon, workload, scratch):
    daemon = start_daemon("--window", "1s", "--count", "page-faults,derived:per-switch=faults/cs")
    program = shutil.copy(workload("faults.c"), scratch / 'odd"name\\')
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    true = reported(run(program, 20000).stdout)["faults"]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)

    def figure(name, labels=""):
        series = f'smolder_service_{name}{{service="odd\\"name\\\\"{labels}}} '
        text = daemon.get("/metrics").decode()
        return float(text.split(series)[1].split()[0]) if series in text else 0

    wait_until(lambda: figure("derived", ',name="per-switch"') > 0, "its window has closed")
    assert figure("time_slice_seconds", ',quantile="0.5"') > 0
    daemon.catch_up()
    assert figure("events_total", ',event="page-faults"') == pytest.approx(true, rel=0.01)
    assert figure("run_queue_latency_seconds_count") >= 1

    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    assert figure("cpu_seconds_total") == pytest.approx(used, rel=0.3)


def test_processes_that_end_within_one_turn_are_counted(stat, scratch):
    loop = "for i in $(seq 300); do /bin/true; done"
    assert_agrees_with_perf(stat, scratch, ["page-faults"], "bash", "-c", loop)


@pytest.mark.statistical
def test_the_daemons_counts_stay_unbiased_in_a_storm_of_switches(start_daemon, waits):
    daemon = start_daemon()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run("taskset", 1, waits, "pipe", 1.5, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    daemon.catch_up()

    pattern = r'^smolder_service_switches_total\{service="waits",.*\} (.*)'
    counted = sum(map(float, re.findall(pattern, daemon.get("/metrics").decode(), re.M)))
    true = after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw
    assert true > 20000 and counted == pytest.approx(true, rel=0.05)


def test_a_command_whose_first_switch_is_its_last_is_counted(stat):
    """About half of these runs end without having been preempted."""
    for _ in range(8):
        result, _ = stat("-e", "page-faults", "--", "/bin/true")
        assert result["total"]["events"]["page-faults"]["count"] > 20, result
