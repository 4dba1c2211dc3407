"""True names while processes, files and mappings come and go."""
import os
import shutil

import pytest

from support.programs import children_of, cpu_seconds, run, wait_until


@pytest.fixture
def version(workload):
    return lambda name, *flags: workload("chain.c", f"-DSPIN={name}", *flags)


@pytest.fixture
def plugin(workload):
    def build(name, *flags):
        return workload(
            "plugin.c",
            "-shared",
            "-fPIC",
            "-fno-toplevel-reorder",
            f"-DSPIN={name}",
            *flags,
            name=f"{name}.so",
        )

    return build


def leaves(profile, pid):
    """The functions that b calls in a process."""
    return {
        callee.name
        for sample in profile.samples
        if sample.labels["pid"] == pid
        for callee, caller in zip(sample.frames, sample.frames[1:])
        if caller.name == "b"
    }


def record_running(start_recorder, *processes):
    pids = [getattr(process, "pid", process) for process in processes]
    wait_until(lambda: all(cpu_seconds(pid) > 0.05 for pid in pids), "they all spin")
    recording = start_recorder("-p", ",".join(map(str, pids)), "-d", "700ms").finish()
    recording.folded.assert_whole()
    return recording.pprof


@pytest.mark.parametrize("removal", ["moved over", "removed"])
def test_a_replaced_program_keeps_its_own_names(start, start_recorder, version, scratch, removal):
    path = scratch / "a folder" / "app"
    path.parent.mkdir()
    first = start(shutil.copy(version("v1"), path), 60)

    if removal == "removed":
        path.unlink()
    os.replace(shutil.copy(version("v2"), scratch / "new"), path)
    second = start(path, 60)

    profile = record_running(start_recorder, first, second)
    assert (leaves(profile, first.pid), leaves(profile, second.pid)) == ({"v1"}, {"v2"})
    assert profile.label_values("exe") == {str(path)}
    assert not any("(deleted)" in text for text in profile.strings)


def test_programs_in_memfds_have_their_own_names(start, start_recorder, version):
    processes = []
    for name in "v1", "v2":
        with open(os.memfd_create("app"), "wb") as memory:
            memory.write(version(name).read_bytes())
            memory.flush()
            processes.append(
                start(f"/proc/self/fd/{memory.fileno()}", 60, pass_fds=[memory.fileno()])
            )

    profile = record_running(start_recorder, *processes)
    assert [leaves(profile, process.pid) for process in processes] == [{"v1"}, {"v2"}]
    assert not any("(deleted)" in text for text in profile.strings)


@pytest.mark.statistical
def test_a_library_truncated_and_rewritten_in_place(daemon, workload, plugin, scratch):
    host, library = workload("host.c"), scratch / "library.so"
    for _ in range(3):
        shutil.copyfile(plugin("first"), library)
        run(host, 0.2, 1, library, check=True)
        os.truncate(library, 0)
        daemon.catch_up()

    shutil.copyfile(plugin("second", "-DPADDING=64"), library)
    run(host, 0.5, 1, library, check=True)
    daemon.catch_up()
    assert daemon.folded().under("main", "visit", "run", "second").seconds == pytest.approx(
        0.5, rel=0.1
    )


@pytest.mark.statistical
def test_a_library_that_is_reloaded_from_one_inode_is_never_misnamed(
    record, workload, plugin, scratch
):
    libraries = [plugin("brief"), plugin("other", "-DPADDING=64")]
    recording = record(
        workload("host.c"),
        0.03,
        20,
        *libraries,
        env={**os.environ, "VIA": str(scratch / "live.so")},
    )

    # An unknown name is tolerable, but neither may have more than its half.
    assert recording.folded.seconds > 1.2 * 0.85
    for name in "brief", "other":
        assert recording.folded.under(name).seconds < 0.6 * 1.15


def test_touching_a_running_program_costs_its_names_only_briefly(daemon, start, workload, scratch):
    program = shutil.copy(workload("syscalls.c"), scratch / "touched")
    target = start(program, 4)
    daemon.get("/profile?seconds=0.5")
    os.utime(program)

    # From here on it runs code that has not been named yet.
    wait_until(lambda: cpu_seconds(target.pid) > 2, "it has moved on")
    wait_until(
        lambda: daemon.folded("seconds=0.2").under("main", "ask_kernel").stacks, "it is named"
    )


def test_two_mount_namespaces_with_different_programs_at_one_path(
    start, start_recorder, version, scratch
):
    script = 'mount -t tmpfs none "$1" && cp "$2" "$1/app" && exec "$1/app" 60'
    (scratch / "root").mkdir()
    first, second = (
        start("unshare", "-m", "sh", "-c", script, "sh", scratch / "root", version(name))
        for name in ("v1", "v2")
    )

    profile = record_running(start_recorder, first, second)
    assert (leaves(profile, first.pid), leaves(profile, second.pid)) == ({"v1"}, {"v2"})


@pytest.mark.statistical
def test_a_chroot_with_another_program_at_a_path_of_the_host(
    start, start_recorder, record, version, scratch
):
    (scratch / "usr/bin").mkdir(parents=True)
    shutil.copy(version("jailed", "-static"), scratch / "usr/bin/xz")

    older = start("chroot", scratch, "/usr/bin/xz", 60)
    profile = record_running(start_recorder, older)
    assert leaves(profile, older.pid) == {"jailed"} and profile.label_values("exe") == {
        "/usr/bin/xz"
    }
    record("chroot", scratch, "/usr/bin/xz", 0.5).folded.of("xz").assert_chain(
        "a", "b", "jailed", least=0.98
    )


@pytest.mark.statistical
def test_an_overlay_whose_layers_are_on_different_file_systems(record, version, scratch):
    if "overlay" not in open("/proc/filesystems").read():
        pytest.skip("the kernel has no overlayfs")

    # Each is the first file of its own tmpfs, so both have the same inode number.
    script = f"""
        cd {scratch} && mkdir one two merged
        mount -t tmpfs none one && cp {version("v1")} one/first
        mount -t tmpfs none two && cp {version("v2")} two/second
        mount -t overlay -o lowerdir=one:two,xino=off none merged
        for i in $(seq 25); do merged/first 0.02; merged/second 0.02; done
    """
    profile = record("unshare", "-m", "sh", "-ec", script).folded
    for comm, leaf in ("first", "v1"), ("second", "v2"):
        profile.of(comm).assert_whole()
        assert profile.of(comm).under("main", "a", "b", leaf).seconds == pytest.approx(
            0.5, rel=0.15
        )


@pytest.mark.parametrize("thread", ["main", "thread"])
@pytest.mark.statistical
def test_an_exec_to_the_same_addresses_splits_between_the_programs(
    record, workload, version, thread
):
    relay, chain = workload("relay.c", "-no-pie"), version("after_exec", "-no-pie")
    profile = record(relay, 0.5, thread, chain, 0.5).folded

    profile.of("relay").assert_chain("before_exec", least=0.98)
    profile.of("chain").assert_chain("a", "b", "after_exec", least=0.98)
    assert profile.share(profile.of("relay")) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("seconds, rounds", [(0.33, 2), (0.01, 40)])
def test_two_libraries_that_take_turns_at_one_address_are_always_whole(
    record, workload, plugin, seconds, rounds
):
    libraries = plugin("left"), plugin("right", "-DPADDING=64")
    recording = record(workload("host.c"), seconds, rounds, *libraries)
    assert len(set(recording.stdout.split())) == 1

    assert not recording.folded.matching("mapping changed").stacks
    for name in "left", "right":
        recording.folded.under(name).assert_chain("visit", "run", name, least=1)


@pytest.mark.statistical
def test_two_libraries_that_take_turns_at_one_address_get_their_own_time(record, workload, plugin):
    libraries = plugin("left"), plugin("right", "-DPADDING=64")
    profile = record(workload("host.c"), 0.05, 30, *libraries).folded

    for name in "left", "right":
        assert profile.under("main", "visit", "run", name).seconds == pytest.approx(1.5, rel=0.07)


@pytest.mark.statistical
def test_a_stripped_function_never_takes_its_neighbours_name(record, workload, plugin, scratch):
    full, stripped = plugin("hot_static"), scratch / "stripped.so"
    run("strip", "-o", stripped, full, check=True)
    profile = record(workload("host.c"), 0.3, 1, stripped).folded
    assert profile.share(profile.matching(r";run;stripped\.so\+0x\w+")) > 0.95
    assert not profile.matching("cold_export").stacks

    run(
        "sh",
        "-ec",
        f"""objcopy --only-keep-debug {full} mini; objcopy -S -K hot_static mini; xz mini
                         objcopy --add-section .gnu_debugdata=mini.xz {stripped}""",
        cwd=scratch,
        check=True,
    )
    record(workload("host.c"), 0.3, 1, stripped).folded.assert_chain(
        "visit", "run", "hot_static", least=0.95
    )


def test_a_process_older_than_us_whose_main_thread_has_gone(start, start_recorder, workload):
    target = start(workload("shapes.c"), 60, "orphan")
    profile = record_running(start_recorder, target)
    assert any(sample.frames[0].name == "spin" for sample in profile.samples)


def test_short_forks_of_a_process_older_than_us(start, start_recorder, workload):
    target = start(workload("shapes.c"), 1.5, "forks")
    wait_until(lambda: children_of(target.pid), "it forks")
    start_recorder("-p", target.pid).finish().folded.assert_whole()


@pytest.mark.statistical
def test_a_pid_that_is_used_again_is_another_process(record, version):
    first, second = version("v1", "-no-pie"), version("v2", "-no-pie", "-O1")
    script = "".join(
        f"echo 99 >/proc/sys/kernel/ns_last_pid; {program} 0.05;"
        for program in [first, second] * 10
    )
    profile = record("unshare", "-pf", "--mount-proc", "sh", "-ec", script).folded
    for name in "v1", "v2":
        assert profile.under("main", "a", "b", name).seconds == pytest.approx(0.5, rel=0.1)
