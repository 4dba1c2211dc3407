"""Whole stacks, however a program was compiled, linked or written."""
import pytest

from support.programs import cpu_seconds, run, wait_until
from support.workloads import SOURCES

NO_CFI = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


@pytest.fixture
def shape(record, workload):
    program = workload(
        "shapes.c", "-falign-functions=1", "-fno-toplevel-reorder", "-fno-reorder-functions"
    )
    return lambda name, seconds=1: record(program, seconds, name).folded


@pytest.mark.statistical
def test_a_call_that_never_returns_is_not_named_as_its_neighbour(shape):
    shape("noreturn").assert_chain("a", "b", "noreturn", "spin_and_exit")


@pytest.mark.statistical
@pytest.mark.parametrize("name, frames", [("signalled", ""), ("altstack", "altstack;")])
def test_a_signal_handler_stands_on_the_interrupted_frames(shape, name, frames):
    profile = shape(name, 3)
    profile.assert_whole()
    expected = profile.matching(f";main;a;b;{frames}signalled;trap;[^;]+;handler;spin")
    assert profile.share(expected) >= 0.99, profile


@pytest.mark.statistical
@pytest.mark.parametrize("name", ["realigned", "huge"])
def test_an_unusual_frame_is_whole(shape, name):
    shape(name, 3).assert_chain("a", "b", name, "spin")


@pytest.mark.statistical
def test_a_coroutines_stack_is_whole_from_its_own_start(shape):
    profile = shape("coroutine")
    profile.assert_whole()
    assert profile.share(profile.matching(r"^shapes;[^;]+;neighbour;spin")) >= 0.99, profile


@pytest.mark.statistical
def test_a_probed_frame_over_old_return_addresses_invents_no_caller(record, workload):
    program = workload("shapes.c", *NO_CFI, "-fstack-clash-protection")
    profile = without_marks(record(program, 0.5, "littered").folded)
    profile.assert_chain("a", "b", "littered", "large_frame", "spin_and_exit", least=0.98)


@pytest.mark.statistical
def test_a_vfork_loop_is_whole(shape):
    profile = shape("vforks")
    profile.assert_whole()
    assert profile.matching(r";main;a;b;vforks;_*vfork;entry_SYSCALL").stacks


@pytest.mark.statistical
@pytest.mark.parametrize(
    "name, frames",
    [
        ("orphan", ["thread_main", "spin"]),
        ("threads", ["thread_main", "spin"]),
        ("forks", ["main", "a", "b", "forks", "spin_and_exit"]),
    ],
)
def test_threads_and_forks_that_come_and_go_are_whole(shape, name, frames):
    profile = shape(name)
    profile.assert_whole()
    assert profile.under(*frames).seconds == pytest.approx(1, rel=0.1)


@pytest.mark.statistical
def test_the_vdso_and_system_calls_are_whole(record, workload):
    profile = record(workload("syscalls.c"), 1).folded
    profile.assert_whole()
    assert profile.matching(
        r";main;ask_time;_*clock_gettime;(\[vdso\]|__vdso_|clock_gettime)"
    ).stacks
    assert profile.share(profile.matching(r";main;ask_kernel;_*getrandom;entry_SYSCALL")) > 0.4


@pytest.mark.statistical
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-shared"])
def test_every_linker_gives_the_same_stacks(record, workload, linker, kind):
    if kind == "-shared":
        library = workload("plugin.c", "-shared", "-fPIC", f"-fuse-ld={linker}")
        record(workload("host.c"), 0.5, 1, library).folded.assert_chain("visit", "run", "spin")
    else:
        record(workload("chain.c", kind, f"-fuse-ld={linker}"), 0.5).folded.assert_chain(
            "a", "b", "spin"
        )


@pytest.mark.statistical
def test_two_executable_segments(record, workload):
    program = workload(
        "chain.c",
        '-DSPIN_ATTRIBUTES=__attribute__((section("far")))',
        "-Wl,--section-start=far=0x800000",
    )
    assert run("readelf", "-lW", program).stdout.count(" R E ") == 2
    record(program, 0.5).folded.assert_chain("a", "b", "spin")


@pytest.mark.statistical
@pytest.mark.parametrize(
    "flags",
    [
        ["-static"],
        ["-static-pie"],
        ["-Wl,--no-eh-frame-hdr"],
        [*NO_CFI, "-g"],
        [*NO_CFI, "-g", "-gz"],
    ],
    ids=" ".join,
)
def test_cfi_is_found_wherever_it_is(record, workload, flags):
    profile = record(workload("chain.c", *flags), 0.5).folded
    profile.assert_chain("a", "b", "spin")
    assert not profile.under("main").under("[inferred]").stacks


def without_marks(profile):
    return type(profile)(
        (stack.replace(";[inferred]", ""), value) for stack, value in profile.stacks
    )


@pytest.mark.statistical
@pytest.mark.parametrize("flags", [["-static"], []], ids=["static", "dynamic"])
def test_musl_is_whole_with_no_invented_frame(record, workload, flags):
    program = workload("shapes.c", *flags, compiler="musl-gcc")

    profile = without_marks(record(program, 0.5, "neighbour").folded)
    expected = profile.matching(r"^shapes;_start;[^;]+;main;a;b;neighbour;spin")
    assert profile.share(expected) >= 0.99, profile

    profile = without_marks(record(program, 0.5, "orphan").folded)
    assert profile.share(profile.matching(r"^shapes;[^;]+;[^;]+;thread_main;spin")) >= 0.99, profile

    profile = without_marks(record(program, 0.5, "signalled").folded)
    profile.assert_whole()
    assert profile.share(profile.matching(";b;signalled;trap;[^;]+;handler;spin")) >= 0.99, profile


@pytest.mark.statistical
@pytest.mark.parametrize(
    "name, frames",
    [("neighbour", ["neighbour", "spin"]), ("noreturn", ["noreturn", "spin_and_exit"])],
)
def test_a_program_with_no_cfi_has_every_link_inferred(record, workload, name, frames):
    profile = record(workload("shapes.c", *NO_CFI), 0.5, name).folded
    assert profile.share(profile.under("a", "[inferred]", "b")) > 0.95, profile
    assert profile.share(without_marks(profile).under("main", "a", "b", *frames)) >= 0.99, profile


@pytest.mark.statistical
@pytest.mark.parametrize("place", ["file", "anonymous"])
@pytest.mark.parametrize("kernel", ["pushes", "aligns", "mixes", "untouched"])
def test_assembly_has_its_caller_inferred_once(start_daemon, start, workload, kernel, place):
    # The callers keep frame pointers, so they need the rbp that the kernel has put aside.
    program = workload("call_kernel.c", SOURCES / "kernels.S", "-fno-omit-frame-pointer")
    target = start(program, 60, kernel, *([0] if place == "anonymous" else []))
    daemon = start_daemon("--hz", 997, "--pid", target.pid)

    profile = daemon.folded("seconds=0.7")
    profile.assert_chain(
        "a", "b", "[inferred]", kernel if place == "file" else "[anonymous code]", least=0.98
    )
    status = daemon.status()
    assert status["finished_in_bpf"] > 0.9 * status["samples"]


@pytest.mark.statistical
@pytest.mark.parametrize("is_older", [False, True])
def test_anonymous_code_among_60000_mappings(start, start_recorder, workload, is_older):
    command = [workload("call_kernel.c", SOURCES / "kernels.S"), 1.5, "pushes", 60000]
    if is_older:
        target = start(*command)
        wait_until(lambda: cpu_seconds(target.pid) > 0.3, "it has made them")

    recorder = start_recorder("-p", target.pid) if is_older else start_recorder("--", *command)
    recording = recorder.finish()
    recording.folded.under("[anonymous code]").assert_chain("a", "b", "[inferred]", least=0.98)
    # On a busy machine so many mappings may overflow their ring, which costs no sample.
    assert "lost:" not in recording.stderr


@pytest.mark.statistical
def test_a_32_bit_program_keeps_its_leaf_and_says_why(record, scratch):
    (scratch / "old.s").write_text(
        ".globl _start\n.type _start, @function\n"
        "_start: mov $500000000, %ecx\n1: dec %ecx\njnz 1b\n"
        "mov $1, %eax\nxor %ebx, %ebx\nint $0x80\n.size _start, . - _start\n"
    )
    run("gcc", "-m32", "-nostdlib", "-static", "-o", scratch / "old", scratch / "old.s", check=True)
    if "Exec format error" in run("bash", "-c", f"{scratch}/old", env={"LC_ALL": "C"}).stderr:
        pytest.skip("the kernel does not run 32-bit programs")

    profile = record(scratch / "old").folded
    assert profile.share(profile.under("old", "[truncated: 32-bit program]", "_start")) > 0.9
