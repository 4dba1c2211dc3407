"""Every kind of probe, on a kernel that has them all. probes.sh records, and these judge."""
import re

import pytest

from machine import SERIES, boot
from support.folded import Folded
from support.probes import Trace
from support.programs import run
from support.workloads import BUILD, SOURCES

WORKLOADS = [["probed.c", SOURCES / "probed.S"], ["pinned_filter.c", "-lbpf"]]
NOWHERE = "/probed/nowhere"


@pytest.fixture(scope="module", params=SERIES)
def guest(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("probes")
    (directory / "root").mkdir()
    flags = "-target bpf -O2 -g -idirafter /usr/include/x86_64-linux-gnu -c".split()
    output = directory / "root" / "probed_filter.o"
    run("clang", *flags, "-o", output, SOURCES / "probed_filter.bpf.c", check=True)
    return boot(request.param, directory, "probes.sh", WORKLOADS)


# With a wider scope, pytest would boot each kernel again for each parameter.
@pytest.fixture(params=["first", "twins"])
def trace(request, guest):
    path = guest / f"{request.param}.trace"
    log = path.with_suffix(".log").read_text()
    assert path.with_suffix(".status").read_text() == "0\n" and "refused" not in log, log[-4000:]
    return Trace(BUILD / "bin" / "smolder", path)


def stack_of(trace, name, **arguments):
    events = reversed(trace.of_kind("probe", name))
    return next(";".join(e["stack"]) for e in events if arguments.items() <= e["args"].items())


def test_a_stepper_is_loaded_only_for_its_runtime(guest):
    assert int((guest / "first.steppers").read_text()) == 0
    assert int((guest / "twins.steppers").read_text()) > 0


def test_a_kernel_span_has_its_arguments_by_name_and_type(trace):
    assert (-100, NOWHERE, -2) in trace.calls("do_sys_openat2")
    assert len(trace.of_kind("probe", "entered")) == len(trace.of_kind("probe", "returned"))


def test_a_kernel_probe_has_both_stacks(trace):
    stack = stack_of(trace, "entered", path=NOWHERE)
    assert re.fullmatch(r"_start;.*;main;run;open;entry_SYSCALL.*openat;do_sys_openat2", stack)
    assert trace.of_kind("probe", "returned")[0]["stack"][-1] == "__x64_sys_openat"


def test_other_processes_are_not_read(trace):
    assert NOWHERE in str(trace.events) and "/outsider" not in str(trace.events)


@pytest.mark.parametrize("type", ["cpu", "offcpu"])
def test_kernel_stacks_inside_a_span_are_whole(trace, type):
    profile = Folded.parse(trace.read("export", "-t", type, "--format=folded", "-o-"))
    inside = profile.matching(";(vfs_read|hrtimer_nanosleep);")

    assert inside.stacks and not inside.without(";entry_SYSCALL[^;]*;do_syscall_64;").stacks
    assert not inside.matching("rethook|irq_work").without("sysvec").stacks


def test_tracepoints_have_their_fields(trace):
    # Later kernels give this tracepoint their own frames too.
    stack = stack_of(trace, "syscalls:sys_enter_openat", filename=NOWHERE)
    assert re.search(";run;open(;entry_SYSCALL.*;perf_syscall_enter)?$", stack)
    for event in trace.of_kind("probe", "sched_process_exec"):
        assert event["args"] == {"old_pid": event["pid"]}
    assert len(trace.of_kind("probe", "sched_process_exec")) >= 3


def test_a_bpf_program_and_its_function_are_probed(trace):
    assert trace.arguments("weigh") == [{"length": n, "bias": -3} for n in (10, 20, 30)]
    assert trace.calls("filter_packets_by_length") == [(14,), (34,), (54,)]

    stack = trace.of_kind("span_begin", "filter_packets_by_length")[0]["stack"]
    assert "main" in stack and stack[-1].endswith("filter_packets_by_length")


def test_user_probes_work_on_the_oldest_kernel(trace):
    assert [each["arg0"] for each in trace.arguments("parse")][:2] == ["plain", "far"]
    assert trace.calls("pick") == [(0, -1), (3, 6)]
    assert trace.arguments("app:forms")[:2] == [{"arg1": -7, "arg2": -20}, {"arg1": 1, "arg2": -40}]


def test_descendants_keep_their_probes_though_tasks_trade_events(guest, trace):
    assert len(trace.of_kind("probe", "tiny")) == 79
    is_widened = "now also slow down other processes" in trace.path.with_suffix(".log").read_text()
    assert is_widened == (guest / "release").read_text().startswith("6.1.")


def test_a_descendant_that_forks_late_keeps_its_probes(guest):
    assert len(Trace(BUILD / "bin" / "smolder", guest / "elders.trace").of_kind("probe")) == 5


def test_nothing_is_left_in_the_kernel(guest):
    assert (guest / "left").read_text() == ""
