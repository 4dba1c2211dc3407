"""flamegraph, on the files that record writes."""
import gzip
import random
import subprocess

import pytest

from support.folded import Folded
from support.pprof import Profile
from support.workloads import SOURCES


@pytest.fixture
def saved(start_recorder, workload):
    script = f"/usr/bin/python3 {SOURCES}/python/spin.py 0.3; {workload('recurse.c')} 0.1 2000"
    recorder = start_recorder("--", "sh", "-c", script)
    return recorder.pprof_path, recorder.finish()


def test_a_round_trip_keeps_stacks_labels_and_losses(flamegraph, saved, scratch):
    path, recording = saved
    assert (
        Folded.parse(flamegraph(path, "--format", "folded").stdout).stacks
        == recording.folded.stacks
    )

    flamegraph(path, "-o", scratch / "copy.pb.gz", check=True)
    copy = Profile((scratch / "copy.pb.gz").read_bytes())
    assert copy.samples == recording.pprof.samples and "(too deep)" in copy.comments[0]
    assert (copy.time, copy.duration) == (recording.pprof.time, recording.pprof.duration)


@pytest.mark.statistical
def test_several_files_are_merged_and_python_can_be_shown_alone(flamegraph, saved, scratch):
    path, recording = saved
    (scratch / "plain").write_bytes(gzip.decompress(path.read_bytes()))
    with open(scratch / "plain") as plain:
        result = flamegraph(path, "-", "--frames", "python", "--format", "folded", stdin=plain)

    merged = Folded.parse(result.stdout)
    assert merged.seconds == pytest.approx(2 * recording.folded.seconds)
    assert merged.under("python3", "<module>", "outer", "inner").seconds > 0.4
    assert flamegraph(path).stdout.startswith("<!DOCTYPE html>")


def test_a_damaged_file_is_read_or_refused_in_one_line(flamegraph, saved, scratch):
    compressed, generator = saved[0].read_bytes(), random.Random(1)
    plain = gzip.decompress(compressed)
    must_fail = [b"", b"main;a\n", compressed[: len(compressed) // 2], plain[: len(plain) // 2]]

    for number in range(60):
        contents = bytearray(must_fail[number] if number < len(must_fail) else plain)
        if number >= len(must_fail):
            contents[generator.randrange(len(contents))] = generator.randrange(256)
        (scratch / "damaged").write_bytes(contents)

        result = flamegraph(scratch / "damaged", "--format", "text")
        assert result.returncode in ((1,) if number < len(must_fail) else (0, 1))
        assert result.stderr.count("\n") == result.returncode


def test_wrong_usage(flamegraph):
    assert flamegraph(stdin=subprocess.DEVNULL).returncode == 2
    refusal = flamegraph("x", "--frames", "cobol").stderr
    assert "--frames: expected all, python, ruby, php, java" in refusal
    assert "unknown option '--zoom'" in flamegraph("x", "--zoom").stderr
    assert "cannot read /no/such: No such file" in flamegraph("/no/such").stderr
