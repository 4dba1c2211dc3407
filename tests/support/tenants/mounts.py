"""Tenants whose programs lie on a mount that hangs, is slow, or is wanted back.

The mounts are made in the tests' own mount namespace.
"""
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.programs import cpu_seconds, run, wait_until
from support.workloads import SOURCES


class FuseMount:
    """Has copies of a program, called app0, app1 and so on."""

    def __init__(self, start, directory, program, count, delay):
        self.start, self.path = start, directory / "mount"
        for folder in self.path, directory / "contents":
            folder.mkdir(parents=True)
        for number in range(count):
            shutil.copy(program, directory / "contents" / f"app{number}")

        command = SOURCES / "fuse_server.py", directory / "contents", self.path, delay
        self.server = start(sys.executable, "-B", *command, stdout=subprocess.PIPE)
        assert self.server.stdout.readline() == b"mounted\n"

    def run(self, number, *arguments):
        """Returns the process once it has read all of the program that it needs."""
        process = self.start("nice", self.path / f"app{number}", *arguments)
        wait_until(lambda: cpu_seconds(process.pid) > 0.02, "it runs")
        return process

    def hang(self):
        self.server.send_signal(signal.SIGSTOP)

    def release(self):
        self.server.send_signal(signal.SIGCONT)

    def slow_down(self):
        self.server.send_signal(signal.SIGUSR1)


@contextmanager
def fuse_mount(start, directory, program, count=1, delay=0):
    if "fuse" not in open("/proc/filesystems").read() or not os.path.exists("/dev/fuse"):
        pytest.skip("the kernel has no FUSE")

    mount = FuseMount(start, directory, program, count, delay)
    try:
        yield mount
    finally:
        # Every call that waits for the server then fails.
        mount.server.kill()
        mount.server.wait()
        run("umount", "--lazy", "--no-canonicalize", mount.path)


@contextmanager
def bind_mount(source, target):
    target.mkdir(exist_ok=True)
    run("mount", "--bind", source, target, check=True)
    try:
        yield target
    finally:
        run("umount", "--lazy", target)


def can_unmount(path):
    return run("umount", "--no-canonicalize", path).returncode == 0
