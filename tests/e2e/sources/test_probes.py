"""Probes, on programs and libraries that are the tests' own, so that no other gets a breakpoint."""
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.folded import Folded
from support.probes import Trace, options_for, with_own_libc
from support.programs import await_status, children_of, run
from support.steppers import steppers_of
from support.workloads import SOURCES, compile_go

ENTRY = "probed;_start;__libc_start_main[^;]*;[^;]+;main;run"


@pytest.fixture(scope="module")
def probed(workload):
    return workload("probed.c", SOURCES / "probed.S")


@pytest.fixture(scope="module")
def own_libc(prefix):
    directory = prefix / "own-libc"
    directory.mkdir()
    return with_own_libc(directory)


@pytest.fixture
def trace(smolder, scratch):
    def trace_command(definitions, *command, **options):
        path = scratch / "probes.trace"
        arguments = ["trace", "record", "-o", path, *options_for(*definitions), "--", *command]
        result = run(smolder, *arguments, **options)
        assert result.returncode == 0, result.stderr

        traced = Trace(smolder, path)
        traced.stdout, traced.stderr = result.stdout, result.stderr
        return traced

    return trace_command


@pytest.fixture
def start_obedient(start):
    """Starts probed so that it does what it is told, and returns a function that tells it."""

    def start_one(*command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = start(*command, **pipes, **options)

        def tell(words=""):
            print(words, "report", file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        tell.pid = process.pid
        assert tell() == "untouched 0"
        return tell

    return start_one


def total(folded):
    return sum(value for _, value in folded.stacks)


@pytest.mark.statistical
def test_the_slow_request_comes_first_and_its_profile_shows_why(trace, probed):
    traced = trace(
        [
            "uspan:serve (arg:0:s32/name(id), arg:ret:s32, stack)",
            "usdt:app:begin (arg:0) ~~ usdt:app:end | name:'request {arg0}', id:requests |",
        ],
        probed,
        "server",
    )
    call, request, *rest = traced.spans()
    assert (call["name"], call["args"]) == ("serve", {"id": 73, "ret": -73})
    assert request["name"] == "request 73" and len(rest) == 198
    assert call["running_ns"] > 0.25e9

    range_ = "--from", call["start"], "--to", call["end"]
    profile = Folded.parse(traced.read("export", *range_, "-t", "cpu", "--format=folded", "-o-"))
    assert profile.share(profile.matching(f"^{ENTRY};serve;rebuild_index")) > 0.95
    assert {event["stack"][-1] for event in traced.of_kind("span_begin", "serve")} == {"serve"}


def test_arguments_have_their_true_values(trace, probed, scratch):
    (scratch / "list").write_bytes(
        b"\xef\xbb\xbf# In user code.\r\n\r\n"
        b"u:parse (arg:0:str/name(text), path:./probed)\r\n"
        b"u:eight (arg:*, arg:6:u8, arg:7:s32)  # The last two are on the stack.\r\n"
        b"usdt:app:forms (arg:0, arg:1, arg:2, arg:3, arg:4:str)\r\n"
    )
    definitions = [f"@{scratch}/list", "tp:sched:sched_process_exec (arg:*)"]
    traced = trace(
        definitions + ["raw_tp:sys_enter (arg:id, stack)"],
        "./probed",
        "arguments",
        cwd=probed.parent,
    )

    texts = [arguments["text"] for arguments in traced.arguments("parse")]
    assert texts == ["plain", "far", "x" * 256 + "…", None]
    assert [list(each.values()) for each in traced.arguments("eight")] == [[*range(1, 8), -8]]
    assert [list(each.values()) for each in traced.arguments("app:forms")] == [
        [-5, -7, -20, 251, "first"],
        [6, 1, -40, 1, "second"],
    ]

    (execution,) = traced.arguments("sched:sched_process_exec")
    assert execution["filename"] == "./probed" and execution["pid"] == execution["old_pid"]
    last_call = traced.of_kind("probe", "sys_enter")[-1]
    assert last_call["args"] == {"id": 231} and "exit" in last_call["stack"]
    assert not any(re.match("bpf_|__bpf_", frame) for frame in last_call["stack"])


def test_a_call_ends_where_it_really_does(trace, probed):
    names = "count_down", "relay", "pick", "dispatch", "factorial"
    definitions = [f"uspan:{name} (arg:0, arg:ret)" for name in names] + ["uspan:only_returns"]
    traced = trace(definitions, probed, "shapes")

    assert traced.calls("count_down") == [(5, 77)]
    assert traced.calls("relay") == [(1, 2)]
    assert traced.calls("pick") == [(0, -1), (3, 6)]
    assert traced.calls("dispatch") == [(0, 55), (4, 8), (5, None, 1)]
    assert traced.calls("factorial") == [(4, 24), (3, 6), (2, 2), (1, 1)]
    assert traced.calls("only_returns") == [()]
    assert len(traced.of_kind("span_begin")) == len(traced.of_kind("span_end")) == 12
    assert "dispatch may end with a jump" in traced.stderr


def test_exceptions_pass_through_probed_functions(trace, workload):
    definitions = [
        "uspan:shop::Till::charge (arg:1:s32, arg:ret:s32) | name:charge |",
        "uret:shop::attempt(int) (arg:ret:s32) | name:attempt |",
        "u:_ZN4shop5checkEi (stack) | name:check |",
    ]
    traced = trace(definitions, workload("probed_throw.cc"))

    assert traced.stdout == "3\n"
    assert traced.calls("charge") == [(id, 100 + id) for id in range(1, 10) if id % 3]
    results = [arguments["ret"] for arguments in traced.arguments("attempt")]
    assert results == [100 + id if id % 3 else -1 for id in range(1, 10)]
    assert len(traced.of_kind("probe", "check")) == 9
    for event in traced.of_kind("probe", "check"):
        assert event["stack"][0] == "_start" and "charge" in event["stack"][-2]


def test_a_go_call_is_one_span_though_its_stack_and_thread_change(trace, prefix):
    program = compile_go("./probed", prefix / "go-probed", prefix, 0, "-ldflags=-s -w")
    definitions = [
        "uspan:main.(*Server).handle (arg:1, arg:2:str, arg:ret, stack) | name:handle |",
        "uret:main.descend (arg:ret)",
    ]
    traced = trace(definitions, program)

    assert traced.stdout == "19069\n"
    assert sorted(traced.calls("handle")) == [
        (id, "abcdefghijklmnopqrstuvwxyz"[:id], id * 1001 + 50) for id in range(20)
    ]
    assert sorted(each["ret"] for each in traced.arguments("main.descend")) == sorted(
        [*range(51)] * 20
    )
    assert [event["stack"][0] for event in traced.of_kind("span_begin")] == ["runtime.goexit"] * 20
    assert min(span["latency_ns"] for span in traced.spans()) >= 5e6


@pytest.mark.statistical
def test_samples_taken_while_a_breakpoint_is_handled_are_whole(trace, probed):
    traced = trace(["uspan:tiny", "uspan:parse"], probed, 20000)
    profile = Folded.parse(traced.read("export", "-t", "cpu", "--format=folded", "-o-"))
    profile = profile.without("unwinder busy|;_dl_|execve|do_exit")

    assert len(traced.of_kind("span_end")) == 40000
    assert profile.share(profile.matching(r"int3|debug|uprobe")) > 0.3
    true = profile.matching(f"^{ENTRY};hammer(;tiny(;parse)?)?(;(asm_|bpf_|.*irq|.*exc_).*)?$")
    assert profile.share(true) > 0.97, profile
    profile.assert_whole(0.99)


def test_allocations_are_drawn_by_size_with_python_frames(start_recorder, own_libc):
    probe = "u:malloc (arg:0/weight, path:libc.so.6)"
    script = SOURCES / "python" / "allocate.py"
    profile = start_recorder("--probe", probe, "--", sys.executable, script, env=own_libc).finish()

    assert total(profile.folded.matching(";<module>;large;.*malloc$")) == 200 * 1_000_000
    assert total(profile.folded.matching(";<module>;small;.*malloc$")) == 200 * 10_000


def test_a_weight_in_bytes_is_shown_as_a_size(smolder, probed):
    arguments = "--probe", "u:allocate (arg:0/weight(bytes))", "--", probed, "family"
    table = run(smolder, "record", *arguments, check=True).stdout

    assert "# allocate: 1.08 KiB in the " in table
    assert "\n# 3 samples, " in table and " size  samples " in table


@pytest.mark.parametrize("option", ["arg:0", "stack"])
def test_a_probe_on_native_code_loads_no_stepper(start_tracer, start_obedient, probed, option):
    tracer = start_tracer("-p", start_obedient(probed).pid, "--probe", f"u:tiny ({option})")

    assert steppers_of(tracer.process.pid) == set()
    tracer.stop()


def test_a_rate_is_announced_only_if_something_is_sampled(smolder, probed):
    arguments = "--probe", "u:tiny", "--", probed, "report"

    assert "at every probe hit;" in run(smolder, "record", *arguments, check=True).stderr
    assert "at 99 Hz;" in run(smolder, "record", "-t", "cpu", *arguments, check=True).stderr


def test_children_and_threads_are_probed_from_their_start(start_recorder, probed, own_libc):
    probe = "u:malloc (arg:0/weight)"
    family = start_recorder("--probe", probe, "--", probed, "family", env=own_libc).finish()
    assert total(family.folded.under("allocate")) == 10 * (1000 + 100 + 10)

    command = "taskset", "-c", min(os.sched_getaffinity(0)), probed, "generations", "threads=1000"
    many = start_recorder("--probe", f"u:tiny (path:{probed})", "--", *command).finish()
    assert total(many.folded) == 79 + 8 * 1000


def test_only_the_target_is_changed_and_only_meanwhile(start_recorder, start_obedient, probed):
    target, other = start_obedient(probed), start_obedient(probed)
    probes = options_for(f"u:allocate (arg:0/weight, pid:{target.pid})", "usdt:app:forms")
    recorder = start_recorder(*probes, "-p", target.pid)

    assert target("leaf arguments") == "probed 2"  # The marker is in two places.
    assert other("leaf arguments") == "untouched 0"
    recorder.process.terminate()
    await_status(recorder.process, 0)
    assert target() == "untouched 0"

    directory = recorder.folded_path.parent
    assert total(Folded.parse((directory / "out.allocate.folded").read_text())) == 10
    assert total(Folded.parse((directory / "out.forms.folded").read_text())) == 2


def test_a_file_is_found_through_a_containers_root(start_recorder, start_obedient, probed, scratch):
    script = f"mount -t tmpfs none {scratch}/in && cp {probed} {scratch}/in/app && exec $0/app"
    (scratch / "in").mkdir()
    target = start_obedient("unshare", "-m", "sh", "-c", script, scratch / "in")
    recorder = start_recorder("--probe", f"u:tiny (path:{scratch}/in/app)", "-p", target.pid)

    target("7")
    assert total(recorder.stop().folded.under("hammer", "tiny")) == 7


def test_a_cgroup_is_probed_and_its_neighbours_are_not_read(
    start_recorder, start_obedient, make_cgroup, probed, own_libc
):
    name, directory = make_cgroup("probed")
    target, other = start_obedient(probed, env=own_libc), start_obedient(probed, env=own_libc)
    (directory / "cgroup.procs").write_text(str(target.pid))
    recorder = start_recorder(
        "--probe", "u:malloc (arg:0/weight, path:libc.so.6)", "--cgroup", name
    )

    target("leaf")
    other("leaf leaf")
    assert total(recorder.stop().folded.under("allocate")) == 100


def test_what_the_ring_has_no_room_for_is_still_in_the_total(
    start_recorder, start_obedient, probed
):
    target = start_obedient(probed)
    recorder = start_recorder("--probe", "u:tiny (arg:0/weight)", "-p", target.pid)
    (collector,) = children_of(recorder.process.pid)
    count = 100_000 * max(1, os.cpu_count() // 8)

    os.kill(collector, signal.SIGSTOP)
    target(count)
    os.kill(collector, signal.SIGCONT)
    folded = recorder.stop().folded
    assert total(folded) == 3 * count and folded.under("[lost: ring full]").stacks


@pytest.mark.parametrize(
    "before, after, status, message",
    [
        ("u:parse (arg:0:", "string)", 2, "expected a type"),
        ("u:", "parce", 2, "there is no function parce"),
        ("u:parse (path:", "./absent)", 2, "cannot find ./absent"),
        ("u:parse (pid:", "1)", 2, "no process of the target has pid 1"),
        ("usdt:", "app:start", 2, "did you mean 'app:begin'"),
        ("usdt:app:begin (arg:", "1)", 2, "it has arg0"),
        ("tp:", "sched:absent", 2, "no tracepoint sched:absent"),
        ("raw_tp:sys_enter (arg:", "number)", 2, "it has regs, id"),
        ("u:", "choose_one", 1, "IFUNC"),
        ("u:", "locks_at_once", 1, "cannot safely step over"),
        ("uret:", "has_data", 1, "data among its instructions"),
    ],
)
def test_a_probe_that_cannot_be_had_is_pointed_at(smolder, probed, before, after, status, message):
    result = run(smolder, "record", "--probe", before + after, "--", probed, "report")
    first, text, caret = result.stderr.splitlines()

    assert (result.returncode, result.stdout) == (status, "")
    assert message in first and text[caret.index("^") :] == after


def test_a_mistake_in_a_file_has_its_line(smolder, workload, scratch):
    (scratch / "list").write_text("u:main\n\nu:shop::price\n")
    command = "--probe", "@list", "--", workload("probed_throw.cc")
    result = run(smolder, "record", *command, cwd=scratch)

    assert result.returncode == 2 and "list:3: shop::price is ambiguous" in result.stderr
    assert "'shop::price(int)'" in result.stderr


def test_a_kind_that_the_kernel_lacks_is_refused_by_name(smolder, probed):
    if Path("/sys/bus/event_source/devices/kprobe").exists():
        pytest.skip("this kernel has kprobes")

    result = run(smolder, "record", "--probe", "kspan:vfs_read", "--", probed, "report")
    assert result.returncode == 1 and "no kprobes, which kspan needs" in result.stderr


def test_a_probe_that_never_fires_says_so(start_recorder, probed):
    recording = start_recorder("--probe", "u:serve", "--", probed, "leaf").finish()
    assert "serve was never reached" in recording.stderr


def test_the_daemon_takes_no_probe(smolderd, daemon):
    result = run(smolderd, "--probe", "u:main")
    assert result.returncode == 2 and "--probe" in result.stderr
    assert daemon.request("/profile?probe=u:main").status == 400
