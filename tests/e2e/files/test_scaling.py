"""How flamegraph diff scales its base."""
import json
import re

import pytest

from support.pprof import Profile
from support.synthetic import Writer, field, message

SECOND = 10**9
START = 1767236400 * SECOND


def steady(seconds, step_share, gap=0):
    """A service that spends half of each second in `serve`, and a share of it in `step`."""
    writer = Writer().add("main serve", seconds * SECOND // 2)
    writer.add("main step", round(seconds * SECOND * step_share))
    writer.parts += [field(9, START), field(10, (seconds + gap) * SECOND)]
    if gap:
        writer.parts.append(field(1001, message(START + SECOND, START + (1 + gap) * SECOND)))
    return writer


@pytest.fixture
def step(save):
    """One function becomes 4.8 times as costly."""
    return "diff", save(steady(120, 0.05)), save(steady(20, 0.24))


def test_the_base_is_scaled_by_the_time_covered_and_every_format_says_so(flamegraph, step, scratch):
    words = "scaled by 0.167, from the 120.00 s that it covers to 20.00 s"
    for name in "text", "svg", "json":
        assert words in flamegraph(*step, "--format", name).stdout
    assert re.search(r"1.00 s +4.80 s +\+3.80 s .* step", flamegraph(*step).stdout)

    folded = flamegraph(*step, "--format", "folded")
    assert words in folded.stderr
    assert folded.stdout == "main;serve 10000000000 10000000000\nmain;step 1000000000 4800000000\n"

    sides = json.loads(flamegraph(*step, "--format", "json").stdout)["profiles"]
    assert sides[1]["weights"] == [10 * SECOND, SECOND]

    flamegraph(*step, "-o", scratch / "change.pb.gz", check=True)
    change = Profile((scratch / "change.pb.gz").read_bytes())
    assert sum(sample.values[1] for sample in change.samples) % 2**64 == 3.8 * SECOND
    assert f"base: {words}" in change.comments


@pytest.mark.parametrize(
    "option, base_total",
    [
        (["--normalize=rate"], 11),
        (["--normalize"], 14.8),
        (["--normalize", "total"], 14.8),
        (["--normalize", "none"], 66),
    ],
)
def test_the_scaling_can_be_chosen_and_the_gate_ignores_it(flamegraph, step, option, base_total):
    result = flamegraph("diff", *option, *step[1:], "--format", "folded", "--fail-over", "5%")
    assert sum(int(line.split()[1]) for line in result.stdout.splitlines()) == base_total * SECOND
    assert result.returncode == 3 and "+23.34 points of self share: step" in result.stderr


def test_a_gap_is_not_time_covered(fold, save):
    change = fold("diff", save(steady(20, 0.05, gap=100)), save(steady(20, 0.05)))
    assert "main;step 1000000000 1000000000\n" in change


def test_a_side_of_unknown_length_is_not_scaled(flamegraph, save):
    untimed = Writer().add("main step", SECOND)
    table = flamegraph("diff", save(untimed), save(steady(20, 0.1))).stdout
    assert "not scaled, since the duration of one profile is unknown" in table
    assert re.search(r"1.00 s +2.00 s +\+1.00 s .* step", table)


def test_whole_runs_are_compared_by_their_totals(start_recorder, flamegraph, chain, scratch):
    """By rate, a command that takes three times as long would show no change."""
    recordings = []
    for seconds in 0.1, 0.3:
        recorder = start_recorder("--", chain, seconds)
        recordings.append((recorder.pprof_path, recorder.finish().pprof.seconds))
    (short, short_seconds), (long, _) = recordings
    flamegraph(short, "-o", scratch / "copy.pb.gz", check=True)

    result = flamegraph("diff", scratch / "copy.pb.gz", long, "--format", "folded")
    assert sum(int(line.split()[-2]) for line in result.stdout.splitlines()) / 1e9 == short_seconds
    assert "a whole run of a command" in result.stderr
    assert "scaled by" in flamegraph("diff", short, long, "--normalize=rate").stdout

    recorder = start_recorder("-d", 0.3, "--", chain, 30)
    recorder.finish()
    assert "scaled by" in flamegraph("diff", short, recorder.pprof_path).stdout
