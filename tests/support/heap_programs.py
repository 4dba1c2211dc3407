"""Runs real programs with the heap shim, and reads their profiles."""
import os

from support.folded import Folded
from support.pprof import Profile
from support.programs import run


def with_interval(interval):
    return {**os.environ, "SMOLDER_HEAP_INTERVAL": str(interval)}


def with_shim(prefix, interval):
    return {**with_interval(interval), "LD_PRELOAD": str(prefix / "lib" / "libsmolder-heap.so")}


def record_memory(smolder, directory, kind, *arguments, **options):
    """Returns the profile of one type, and the result of `smolder record`."""
    output = directory / f"{kind}.pb.gz"
    output.unlink(missing_ok=True)
    result = run(smolder, "record", "-t", kind, "-o", output, *arguments, **options)
    assert output.exists(), result.stderr
    return Profile(output.read_bytes()), result


def heap_of(smolder, directory, pid):
    """The samples of a running process that has the shim, and of its descendants."""
    profile, result = record_memory(smolder, directory, "heap", "-p", pid, "-d", 0.2)
    assert result.returncode == 0, result.stderr
    return profile.samples


def size(samples):
    return sum(sample.values[1] for sample in samples)


def of_process(samples, pid):
    return [sample for sample in samples if sample.labels["pid"] == pid]


def under(samples, name):
    return [sample for sample in samples if any(frame.name == name for frame in sample.frames)]


def assert_whole(samples, least=0.99):
    stacks = Folded((";".join(frame.name for frame in s.frames), s.values[1]) for s in samples)
    share = 1 - stacks.share(stacks.unfinished)
    print(f"figure: {share:.2%} of {size(samples) / 1e6:.1f} MB has whole stacks")
    assert share >= least, stacks.unfinished


def assert_near(what, observed, expected, tolerance):
    print(f"figure: {what} is {observed:,} bytes, {observed / expected:.2%} of {expected:,}")
    assert abs(observed - expected) <= tolerance * expected
