"""Tenants' files: mounts that hang, are slow or are unmounted, and names that are huge."""
import itertools
import os
import shutil
import signal
import time

import pytest

from support.programs import children_of, run, stopped, wait_until
from support.tenants.huge_names import start_fresh_copy
from support.tenants.mounts import bind_mount, can_unmount, fuse_mount

RATE = 199


@pytest.fixture
def start_host(start_daemon):
    return lambda: start_daemon("--hz", RATE, "--type", "cpu")


@pytest.fixture
def check_neighbour(start, chain, scratch):
    """Runs a program that the daemon has never seen, so that it needs workers and inspectors."""
    numbers = itertools.count()

    def check(daemon):
        name = f"neighbour{next(numbers)}"
        assert start(shutil.copy(chain, scratch / name), 0.7).wait() == 0
        daemon.catch_up()

        daemon.folded(f"comm={name}").matching(";spin").assert_chain("a", "b", "spin", least=1)
        assert daemon.folded(f"comm={name}").under("spin").seconds > 0.35
        assert daemon.status()["hz"] == RATE and daemon.request("/healthz").status == 200

    return check


def await_report(daemon, mount):
    wait_until(lambda: "is not responding" in daemon.log, "the log tells")
    assert f"the mount {mount.path} (fuse, from test-server) is not responding" in daemon.log
    assert daemon.log.count("is not responding") == 1 and "crashed or hung" not in daemon.log


def check_sigterm_ends_all(daemon):
    collector = daemon.status()["pids"]["collector"]
    ours = [collector, *children_of(collector)]
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0

    def live_threads():
        states = run("ps", "-L", "-o", "stat=", "-p", ",".join(map(str, ours))).stdout.split()
        return [state for state in states if state[0] != "Z"]

    wait_until(lambda: not live_threads(), "every thread has ended")


def test_a_mount_that_hangs_after_its_program_ran_costs_nothing(
    start_host, start, scratch, chain, check_neighbour
):
    daemon = start_host()
    with fuse_mount(start, scratch, chain, 2) as mount:
        ended, running = mount.run(0, 0.3), mount.run(1, 600)
        ended.wait()
        daemon.catch_up()
        mount.hang()

        # Neither closing the first one's file nor starting an inspector may wait for the server.
        os.kill(daemon.status()["pids"]["unwinder"], signal.SIGKILL)
        check_neighbour(daemon)
        check_neighbour(daemon)

        daemon.folded("comm=app0").assert_chain("a", "b", "spin", least=0.9)
        assert running.poll() is None
        check_sigterm_ends_all(daemon)


def test_nine_programs_on_a_hung_mount_cost_only_their_own_frames(
    start_host, start, scratch, chain, check_neighbour
):
    with fuse_mount(start, scratch, chain, 9) as mount:
        for number in range(9):
            mount.run(number, 600)
        mount.hang()
        daemon = start_host()

        check_neighbour(daemon)
        await_report(daemon, mount)
        check_neighbour(daemon)
        stranded = daemon.folded().matching(r"^app\d;")
        assert stranded.share(stranded.matching("file unavailable")) > 0.9
        assert not daemon.status()["truncated"]["unwinder busy"]

        mount.release()
        wait_until(
            lambda: (recent := daemon.folded("seconds=0.3").matching(r"^app\d;")).stacks
            and recent.share(recent.under("main", "a", "b", "spin")) > 0.9,
            "they are whole again",
        )


def test_the_collector_ends_though_its_workers_wait_for_a_mount(start_host, start, scratch, chain):
    with fuse_mount(start, scratch, chain) as mount:
        mount.run(0, 600)
        mount.hang()
        daemon = start_host()
        await_report(daemon, mount)
        check_sigterm_ends_all(daemon)


def test_an_unwinder_that_is_stuck_on_a_mount_holds_up_no_neighbour(
    start_host, start, scratch, chain, check_neighbour
):
    daemon = start_host()
    with fuse_mount(start, scratch, chain) as mount:
        # It gets the file while the mount answers, and reads it when the mount no longer does.
        with stopped(daemon.status()["pids"]["unwinder"]):
            mount.run(0, 600)
            time.sleep(0.1)
            mount.hang()

        check_neighbour(daemon)
        await_report(daemon, mount)
        check_neighbour(daemon)


def test_a_namer_that_is_stuck_on_a_mount_holds_up_no_neighbour(
    start_host, start, scratch, workload, check_neighbour
):
    daemon = start_host()
    with fuse_mount(start, scratch, workload("two_phases.c")) as mount:
        program = mount.run(0)
        wait_until(lambda: daemon.folded("comm=app0").under("main", "before").stacks, "it is named")
        daemon.catch_up()
        mount.hang()
        program.send_signal(signal.SIGUSR1)

        check_neighbour(daemon)
        await_report(daemon, mount)
        check_neighbour(daemon)
        assert daemon.folded("comm=app0").matching(r";_start;.*;app0\+0x").stacks
        check_sigterm_ends_all(daemon)


def test_a_tenant_with_slow_files_loses_only_its_own_detail_and_is_named(
    start_host, start, scratch, workload, check_neighbour
):
    # The rules and the symbols lie in pages that the program itself never reads.
    program = workload("chain.c", "-static")
    with fuse_mount(start, scratch, program, 2, delay=0.5) as mount:
        for number in range(2):
            mount.run(number, 600)
        mount.slow_down()
        daemon = start_host()

        check_neighbour(daemon)
        wait_until(lambda: "went over its share" in daemon.log, "it is named")
        check_neighbour(daemon)
        assert {entry["tenant"] for entry in daemon.status()["over_share"]} <= {"app0", "app1"}


@pytest.mark.parametrize("is_bound_first", [False, True])
def test_a_bind_mount_can_be_unmounted_while_its_file_runs_by_another_path(
    start_host, start, scratch, workload, is_bound_first
):
    (scratch / "opt").mkdir()
    program = shutil.copy(workload("chain.c", "-g"), scratch / "opt" / "app")
    run("objcopy", "--only-keep-debug", program, f"{program}.debug", check=True)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program, check=True)
    daemon = start_host()

    with bind_mount(scratch / "opt", scratch / "bound") as bound:
        programs = [bound / "app", program] if is_bound_first else [program, bound / "app"]
        processes = {}
        for path in programs:
            processes[path] = start(path, 600)
            wait_until(lambda: daemon.folded(f"pid={processes[path].pid}").stacks, "it is named")

        processes[bound / "app"].kill()
        processes[bound / "app"].wait()
        began = time.monotonic()
        wait_until(lambda: can_unmount(bound), "it can be unmounted")
        print(f"figure: busy for {time.monotonic() - began:.1f} s")

    daemon.catch_up()
    daemon.folded(f"pid={processes[program].pid}").assert_chain("a", "b", "spin")


def test_a_mount_that_was_a_programs_root_can_be_unmounted(start_host, start, scratch, workload):
    daemon = start_host()
    (scratch / "jail").mkdir()
    shutil.copy(workload("chain.c", "-static"), scratch / "jail" / "jailed")

    with bind_mount(scratch / "jail", scratch / "root") as root:
        assert start("chroot", root, "/jailed", 0.5).wait() == 0
        began = time.monotonic()
        wait_until(lambda: can_unmount(root), "it can be unmounted")
        print(f"figure: busy for {time.monotonic() - began:.1f} s")

    daemon.catch_up()
    assert daemon.folded("comm=jailed").under("main", "a", "b", "spin").seconds > 0.25


def test_names_that_would_demangle_hugely_are_cut_and_main_keeps_its_name(
    start_host, start, scratch, workload, check_neighbour
):
    daemon = start_host()
    for process in [start_fresh_copy(start, workload, scratch, 0.4) for _ in range(4)]:
        process.wait()
    check_neighbour(daemon)

    profile = daemon.folded().matching(r"^huge\d+;")
    assert profile.share(profile.matching(r";main;.*;void hot<\d+, Pair<Pair<")) > 0.9
    assert max(len(name) for stack, _ in profile.stacks for name in stack.split(";")) <= 16384
    assert not daemon.status()["incidents"]["inspector restarted"]


@pytest.mark.statistical
def test_a_tenant_with_megabytes_of_names_has_them_cut_short_and_is_named(
    start_daemon, start, workload
):
    program = workload("huge_names.cc", "-std=c++17", "-DCOUNT=800", "-DSTEP=0.001", name="wordy")
    daemon = start_daemon("--hz", 997, "--type", "cpu")

    assert start(program, 2).wait() == 0
    daemon.catch_up()

    profile = daemon.folded("comm=wordy")
    assert profile.share(profile.matching(r";void hot<\d+, Pair<")) > 0.9
    assert profile.matching(r";void hot<[^;]{91}\.\.\.(;|$)").stacks
    assert "wordy went over its share of the memory for names" in daemon.log
    assert not daemon.status()["incidents"]["inspector restarted"]


@pytest.mark.parametrize("mebibytes, has_lines", [(160, True), (180, False)])
def test_dwarf_is_read_up_to_its_bound_and_a_larger_file_keeps_its_names(
    start_host, start, scratch, workload, mebibytes, has_lines
):
    program = shutil.copy(workload("chain.c", "-g"), scratch / "bulky")
    strings = scratch / "strings"
    run("objcopy", f"--dump-section=.debug_str={strings}", program, check=True)
    os.truncate(strings, mebibytes << 20)
    run("objcopy", f"--update-section=.debug_str={strings}", program, check=True)
    run("objcopy", "--compress-debug-sections=zlib", program, check=True)

    daemon = start_host()
    start(program, 600)
    if has_lines:
        # `burn` is inlined, so only DWARF has it.
        wait_until(lambda: daemon.folded("seconds=0.2").under("spin", "burn").stacks, "it is read")
    else:
        wait_until(lambda: "bulky went over its share of the memory" in daemon.log, "it is named")
        daemon.folded("comm=bulky&seconds=0.2").assert_chain("a", "b", "spin")
    assert not daemon.status()["incidents"]["inspector restarted"]
