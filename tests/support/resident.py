"""A process that holds a known amount of memory, and what the kernel says of it."""
import re
import subprocess
from pathlib import Path

MIB = 1 << 20


class Holder:
    """Runs tests/workloads/resident.c."""

    def __init__(self, start, *command, mebibytes, **options):
        self.process = start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.pid = self.process.pid
        self.hold(mebibytes)

    def hold(self, mebibytes):
        self.process.stdin.write(b"%d\n" % mebibytes)
        self.process.stdin.flush()
        assert self.process.stdout.readline() == b"held\n"

    def resident_bytes(self):
        statuses = [path.read_text() for path in Path(f"/proc/{self.pid}/task").glob("*/status")]
        return int(re.search(r"VmRSS:\s+(\d+) kB", "".join(statuses)).group(1)) * 1024
