"""smolder record: targets, outputs, signals and sudo."""
import os
import pty
import re
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import children_of, cpu_seconds, run, wait_until

NOBODY = 65534


def comms(recording):
    return recording.pprof.label_values("comm")


@pytest.fixture
def bystander(start, workload):
    return start(workload("chain.c", name="bystander"), 60)


@pytest.mark.statistical
def test_a_command_is_profiled_with_its_orphans_and_nothing_else(record, chain, bystander):
    recording = record("sh", "-c", f"({chain} 0.5 &) | cat")
    assert "bystander" not in comms(recording)
    assert recording.folded.of("chain").seconds == pytest.approx(0.5, rel=0.3)


@pytest.mark.statistical
def test_a_pid_includes_children_from_before_and_after(start, start_recorder, workload, bystander):
    before, after = workload("chain.c", name="before"), workload("chain.c", name="after")
    shell = start("sh", "-c", f"{before} 60 & read line; {after} 0.4", stdin=subprocess.PIPE)
    wait_until(lambda: children_of(shell.pid), "the first child runs")

    recorder = start_recorder("-p", shell.pid)
    shell.stdin.close()
    recording = recorder.finish()
    assert comms(recording) - {"sh"} == {"before", "after"}
    recording.folded.of("before").assert_chain("a", "b", "spin", least=0.97)


@pytest.mark.parametrize("spelling", ["name", "path", "link"])
def test_an_image_includes_processes_from_before_and_after(
    start, start_recorder, chain, scratch, bystander, spelling
):
    program = shutil.copy(chain, scratch / "a-program-with-a-long-name")
    (scratch / "link").symlink_to(program)
    image = {"name": program.name, "path": scratch / "link", "link": "link"}[spelling]

    before = start(scratch / "link", 60)
    recorder = start_recorder("--image", image)
    after = start(scratch / "link", 0.3)
    after.wait()
    assert recorder.stop().pprof.label_values("pid") == {before.pid, after.pid}


@pytest.mark.parametrize("spelling", [0, 1])
def test_a_cgroup_includes_those_below_it(make_cgroup, start_recorder, chain, bystander, spelling):
    recorder = start_recorder("--cgroup", make_cgroup("outer")[spelling])
    _, inner = make_cgroup("outer/inner")
    run("sh", "-c", f"echo $$ > {inner}/cgroup.procs; exec {chain} 0.3", check=True)
    assert comms(recorder.stop()) - {"sh"} == {"chain"}


def test_all_cpus_are_sampled_unless_some_are_chosen(start, start_recorder, workload):
    cpus = sorted(os.sched_getaffinity(0))[:4]
    pids = [start("taskset", "-c", cpu, workload("chain.c"), 60).pid for cpu in cpus]

    everywhere = start_recorder("-a", "-d", "500ms").finish().pprof
    assert everywhere.label_values("pid") >= set(pids)
    assert everywhere.duration == 500_000_000

    chosen = start_recorder("-a", "-d", "500ms", "-c", cpus[-1]).finish().pprof
    assert chosen.label_values("pid") & set(pids) == {pids[-1]}


def test_with_no_output_the_hot_functions_are_printed(smolder, chain):
    result = run(smolder, "record", "--", chain, 0.5)
    assert result.returncode == 0
    assert re.match(r"( *\d+\.\d\d%){2} +\d+ ms +\d+  chain +spin$", result.stdout.splitlines()[3])
    assert re.search(r"\d+ samples, \d+\.\d% whole stacks.*; nothing lost", result.stderr)


def test_a_profile_on_standard_output_is_kept_apart_from_the_commands(smolder, chain):
    result = run(
        smolder,
        "record",
        "-o",
        "-",
        "--format",
        "folded",
        "--",
        "sh",
        "-c",
        f"echo hello; {chain} 0.2",
    )
    assert "hello" in result.stderr and "hello" not in result.stdout
    assert ";main;a;b;spin " in result.stdout


def test_labels_are_added_to_every_sample(start_recorder, chain):
    profile = start_recorder("--label", "my-key=a=b", "--", chain, 0.2).finish().pprof
    assert profile.label_values("my-key") == {"a=b"}


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -USR1 $$", 138)])
def test_the_commands_status_is_passed_on(start_recorder, script, status):
    assert "wrote " in start_recorder("--", "sh", "-c", script).finish(status).stderr


def test_a_duration_ends_the_command(start_recorder, chain):
    assert start_recorder("-d", "0.5", "--", chain, 600).finish().pprof.duration == 500_000_000


def test_on_a_terminal_there_is_progress_and_ctrl_c_still_writes(smolder, chain, scratch, start):
    terminal, far_end = pty.openpty()
    process = start(
        "python3",
        "-c",
        "import fcntl, os, sys, termios\n"
        "fcntl.ioctl(0, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])",
        smolder,
        "record",
        "-o",
        scratch / "out.folded",
        "--",
        chain,
        600,
        stdin=far_end,
        stdout=far_end,
        stderr=far_end,
    )
    shown = bytearray()

    def has_shown(pattern):
        if select.select([terminal], [], [], 0)[0]:
            shown.extend(os.read(terminal, 4096))
        return re.search(pattern, shown)

    wait_until(lambda: has_shown(rb"1 s, \d+ samples"), "there is progress")
    os.write(terminal, b"\x03")
    wait_until(lambda: has_shown(rb"wrote .*out.folded"), "the file is written")
    assert process.wait() == 128 + signal.SIGINT
    assert ";main;a;b;spin " in (scratch / "out.folded").read_text()


@pytest.mark.statistical
def test_stopping_early_leaves_a_running_target_alone(start, start_recorder, chain):
    target = start(chain, 600)
    recorder = start_recorder("-p", target.pid)
    began = cpu_seconds(target.pid)
    wait_until(lambda: cpu_seconds(target.pid) > began + 0.3, "it has run")

    recorder.process.send_signal(signal.SIGINT)
    assert recorder.finish().folded.seconds > 0.2
    assert target.poll() is None


def test_under_sudo_the_command_and_the_files_are_the_callers(start_recorder):
    environment = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    recorder = start_recorder("--", "sh", "-c", "id -u; id -G; echo $USER", env=environment)
    assert recorder.finish().stdout.split() == [str(NOBODY), str(NOBODY), "nobody"]

    status = recorder.pprof_path.stat()
    assert (status.st_uid, status.st_gid) == (NOBODY, NOBODY)


def test_a_profile_that_cannot_be_written_is_saved_elsewhere(smolder, chain):
    result = run(smolder, "record", "-o", "/dev/full", "--format", "folded", "--", chain, 0.2)
    saved = Path(re.search(r"No space left.*saved the profile as (\S+)", result.stderr).group(1))
    contents = saved.read_text()
    saved.unlink()
    assert result.returncode == 1 and ";spin " in contents
