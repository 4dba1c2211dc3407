"""Programs on a file system that only their own user may touch, as an AppImage is."""
import os
import re
import shutil
import signal
import subprocess

import pytest

from support.programs import cpu_seconds, run, wait_until

TENANT = 1234
AS_TENANT = f"setpriv --reuid {TENANT} --regid {TENANT} --clear-groups"

# With only its real ids changed, squashfuse may still mount, and the mount is the tenant's.
PRIVATE = f"setpriv --ruid {TENANT} --rgid {TENANT} --clear-groups squashfuse"


@pytest.fixture
def image(chain, scratch):
    if "fuse" not in open("/proc/filesystems").read() or not os.path.exists("/dev/fuse"):
        pytest.skip("the kernel has no FUSE")

    for name in "contents", "mount":
        (scratch / name).mkdir()
    shutil.copy(chain, scratch / "contents")
    run("mksquashfs", "contents", "image", "-all-root", "-processors", 1, cwd=scratch, check=True)
    return scratch / "image"


@pytest.fixture
def start_mounted(start, image, scratch):
    """Starts a shell in a mount namespace, which runs the program from the mount for each line."""

    def start_shell(mounter=PRIVATE, outer="", inner=AS_TENANT):
        script = f"""
            {mounter} -f image mount &
            until grep -q {scratch}/mount /proc/mounts; do sleep 0.02; done
            echo $!
            while read seconds; do {inner} mount/chain $seconds & done
            wait
        """
        shell = start(
            *("unshare", "-m", "sh", "-ec", f'{outer} sh -c "$0"', script),
            cwd=scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        shell.mounter = int(shell.stdout.readline())
        return shell

    return start_shell


def start_program(shell):
    def programs():
        return set(map(int, run("pgrep", "-s", shell.pid, "-x", "chain").stdout.split()))

    earlier = programs()
    print(60, file=shell.stdin, flush=True)
    (pid,) = wait_until(lambda: programs() - earlier, "it starts")
    wait_until(lambda: cpu_seconds(pid) > 0.02, "it spins")
    return pid


def record_briefly(start_recorder, *pids):
    return start_recorder("-p", ",".join(map(str, pids)), "-d", "400ms").finish()


def test_programs_on_another_users_fuse_mount_are_whole(start_mounted, start_recorder, scratch):
    shell = start_mounted()
    pids = [start_program(shell) for _ in range(2)]
    with pytest.raises(PermissionError):
        open(f"/proc/{pids[0]}/exe")

    recording = record_briefly(start_recorder, *pids)
    recording.folded.assert_chain("a", "b", "spin")
    assert recording.pprof.label_values("pid") == set(pids)
    assert "crashed" not in recording.stderr and "denied" not in recording.stderr


def test_a_program_on_a_rootless_containers_fuse_mount_is_whole(start_mounted, start_recorder):
    # The tenant gets a device node of its own, whatever the mode of the host's.
    device = "mount -t tmpfs none contents; mknod -m 666 contents/fuse c 10 229"
    outer = f"{device}; mount --bind contents/fuse /dev/fuse; exec {AS_TENANT} unshare -Urm"
    pid = start_program(start_mounted("squashfuse -o allow_other", outer, ""))
    with pytest.raises(PermissionError):
        open(f"/proc/{pid}/exe")

    record_briefly(start_recorder, pid).folded.assert_chain("a", "b", "spin")


def test_a_collector_that_cannot_change_user_says_so(start_mounted, smolder):
    pid = start_program(start_mounted())
    kept = "-all,+sys_admin,+sys_ptrace,+dac_read_search"
    result = run(
        *("setpriv", "--reuid", 4321, f"--inh-caps={kept}", f"--ambient-caps={kept}", smolder),
        *("record", "-F", 997, "-p", pid, "-d", "400ms", "--format", "folded", "-o", "-"),
        check=True,
    )

    assert "[truncated: file unavailable]" in result.stdout
    assert len(re.findall(r"cannot symbolize or unwind \S*mount/chain:", result.stderr)) == 1
    assert "FUSE" in result.stderr and "CAP_SETUID" in result.stderr
    assert "crashed" not in result.stderr


def test_a_private_mount_that_hangs_costs_no_other_process(
    start_mounted, start, start_recorder, workload
):
    shell = start_mounted()
    stranded = start_program(shell)
    neighbour = start(workload("chain.c", name="neighbour"), 60)
    wait_until(lambda: cpu_seconds(neighbour.pid) > 0.02, "it spins")
    os.kill(shell.mounter, signal.SIGSTOP)

    profile = record_briefly(start_recorder, stranded, neighbour.pid).folded
    profile.of("neighbour").assert_chain("a", "b", "spin")
    assert profile.of("chain").unfinished.stacks
    wait_until(lambda: not run("pgrep", "-r", "DRS", "smolder-reader").stdout, "the reader ends")
