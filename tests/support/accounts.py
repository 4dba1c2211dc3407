"""The kernel's account of some CPU time, against Unix time."""
import bisect
import time
from pathlib import Path


class Account:
    def __init__(self, read_seconds):
        self.read_seconds, self.readings = read_seconds, []

    @classmethod
    def of_cgroup(cls, directory):
        return cls(lambda: int((directory / "cpu.stat").read_text().split()[1]) / 1e6)

    @classmethod
    def of_process(cls, pid):
        """It must have one thread."""
        return cls(lambda: int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9)

    def read(self):
        reading = time.time(), self.read_seconds()
        bisect.insort(self.readings, reading)
        return reading[1]

    def at(self, moment):
        index = bisect.bisect(self.readings, (moment,))
        (begin, low), (end, high) = self.readings[index - 1 : index + 1]
        return low + (high - low) * (moment - begin) / (end - begin)
