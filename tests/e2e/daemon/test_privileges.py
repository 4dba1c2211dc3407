"""What docs/daemon/security.md says of the service's capabilities, and of each process."""
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support.programs import Daemon, run, wait_until
from support.workloads import ROOT

UNIT = (ROOT / "systemd" / "smolderd.service.in").read_text()
CAPABILITIES = re.search("^AmbientCapabilities=(.*)", UNIT, re.M).group(1).split()
SERVICE, TENANT = 4321, 1234


def holding(capabilities):
    """What systemd does with the unit's User and AmbientCapabilities."""
    names = "-all" + "".join(f",+{name[4:].lower()}" for name in capabilities)
    return [
        *("setpriv", "--reuid", SERVICE, "--regid", SERVICE, "--clear-groups", "--no-new-privs"),
        *(f"--{kind}={names}" for kind in ("inh-caps", "ambient-caps", "bounding-set")),
    ]


@pytest.fixture
def service(smolderd, start, scratch):
    command = [*holding(CAPABILITIES), smolderd, "--listen", "127.0.0.1:0", "--hz", 499]
    return Daemon(start, command, scratch / "log")


@pytest.fixture
def works_with(smolder, start, scratch):
    """Whether these give a named stack, kernel and all, of a file that only its owner may read."""
    program = shutil.copy("/bin/cat", scratch)
    os.chown(program, TENANT, TENANT)
    os.chmod(program, 0o700)
    target = start(program, "/dev/urandom", stdout=subprocess.DEVNULL, user=TENANT, group=TENANT)
    options = "-F", 499, "-d", "200ms", "-p", target.pid, "--format", "folded", "-o", "-"

    def record(capabilities):
        stacks = run(*holding(capabilities), smolder, "record", *options).stdout
        return bool(re.search(";__libc_start_main.*;do_syscall_64;", stacks))

    return record


def test_the_units_capabilities_are_enough_and_each_is_needed(works_with):
    assert works_with(CAPABILITIES)
    assert not [name for name in CAPABILITIES if works_with(set(CAPABILITIES) - {name})]


def test_the_narrower_capabilities_in_the_manual_work(works_with):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel keeps perf events for CAP_SYS_ADMIN")

    manual = (ROOT / "docs/daemon/security.md").read_text()
    narrower = re.search("^AmbientCapabilities=(.+)", manual, re.M).group(1).split()
    assert "CAP_SYS_ADMIN" not in narrower and works_with(narrower)


def test_only_the_collector_keeps_any_and_the_server_cannot_reach_into_it(service, start, chain):
    tenant = start(chain, 60, user=TENANT, group=TENANT)
    assert service.folded(f"seconds=0.3&pid={tenant.pid}").under("a", "b", "spin").stacks
    pids = wait_until(lambda: (found := service.status()["pids"])["namer"] and found, "all run")

    for role in "server", "unwinder", "namer":
        for thread in Path(f"/proc/{pids[role]}/task").iterdir():
            # A connection's thread may end meanwhile.
            with suppress(FileNotFoundError, ProcessLookupError):
                status = (thread / "status").read_text()
                assert re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\s(\w+)", status) == ["0" * 16] * 4

    def can_read(role):
        return run(*holding([]), "cat", f"/proc/{pids[role]}/maps").returncode == 0

    assert not [role for role in ("collector", "unwinder", "namer") if can_read(role)]
    assert run(*holding([]), "cat", "/proc/self/maps").returncode == 0
