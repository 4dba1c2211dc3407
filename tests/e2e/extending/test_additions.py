"""Builds a copy of the source with the folders in tests/extending and docs/extending.md's rows."""
import re
import shutil
import subprocess
from collections import Counter

import pytest

from support.gpu import names
from support.programs import run
from support.python_frames import count
from support.workloads import ROOT, SOURCES

ADDITIONS = ROOT / "tests" / "extending"
HOST = "/usr/bin/python3", SOURCES / "python" / "toy_host.py"
HEAVY = ["<module>", "host", "script", "heavy", "callback", "leaf"]
LIGHT = ["<module>", "host", "script", "light"]

# Each table, how its rows begin, and what the new one goes before.
TABLES = [
    ("lib/profile/streams.h", "X", "X(GPU,"),
    ("lib/runtime/terms.h", "ROW", "ROW(X, PYTHON,"),
    ("lib/format/format.h", "NEXT", 'LAST("text",'),
]


@pytest.fixture(scope="session")
def tree(prefix):
    tree = prefix / "tree"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns("build", ".git"))
    shutil.copytree(ADDITIONS, tree, dirs_exist_ok=True)

    page = (ROOT / "docs" / "extending.md").read_text()
    for path, macro, later in TABLES:
        [row] = re.findall(rf"^{macro}\(.*\)$", page, re.MULTILINE)
        before, after = (tree / path).read_text().split(later)
        (tree / path).write_text(before + f"{row} {later}" + after)

    command = ["make", "-s", "-j2", "-C", tree, "CFLAGS=-Og", "all"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return tree


@pytest.fixture(scope="session")
def smolder(tree):
    return tree / "build" / "bin" / "smolder"


@pytest.fixture
def toy(workload):
    return workload("toy.c", "-shared", "-fPIC", name="libtoy.so")


def managed(sample):
    frames = reversed(sample.frames)
    return [frame.name for frame in frames if frame.mapping in ("[python]", "[toy]")]


def test_the_additions_pass_the_linters(tree):
    sources = [path.relative_to(ADDITIONS) for path in ADDITIONS.rglob("*.c")]
    objects = [f"build/lint/{path.with_suffix('.o')}" for path in sources]

    for command in ["make", "-j2", *objects, "build/lint/bpf/programs/sampler.bpf.o"], [
        "/usr/bin/python3",
        ".make/check_includes.py",
    ]:
        result = run(*command, cwd=tree)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_new_source_counts_every_event_and_the_new_format_writes_that(smolder, toy, scratch):
    total = scratch / "forks.total"
    run(smolder, "record", "-t", "forks", "-o", total, "--", *HOST, toy, "fork", check=True)

    assert total.read_text() == "forks 100 count\n"
    usage = run(smolder, "record", "--help").stdout
    types = usage.split("\nTypes:\n")[1].split("\n\n")[0]
    assert "  forks: processes and threads started" in types.splitlines()
    assert "forks, " in run(smolder, "record", "-a", "-t", "spoons").stderr


@pytest.mark.statistical
def test_the_new_source_has_the_frames_of_every_runtime(start_recorder, toy):
    profile = start_recorder("-t", "forks", "--", *HOST, toy, "fork").finish().pprof
    totals = Counter()

    for sample in profile.samples:
        totals[tuple(managed(sample))] += sample.values[-1]
    assert sum(totals.values()) == 100 and totals[(*LIGHT, "fork")] == 25


@pytest.mark.statistical
def test_two_languages_are_woven_into_one_stack(record, toy):
    samples = record(*HOST, toy, "spin").pprof.samples
    spinning = [sample for sample in samples if managed(sample)[-1:] == ["spin"]]
    whole = [sample for sample in spinning if not names(sample)[0].startswith("[truncated")]

    assert {tuple(managed(sample)) for sample in whole} == {(*HEAVY, "spin"), (*LIGHT, "spin")}
    assert count(whole) > 340
    assert all("native_map" in names(sample) for sample in whole if "heavy" in names(sample))
    assert not any("toy_eval" in names(sample) for sample in whole)


def test_a_blocked_thread_has_both_and_either_can_be_shown_alone(start, start_recorder, toy):
    process = start(*HOST, toy, "block", stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"

    for view, expected in ("all", [*HEAVY, "block"]), ("toy", HEAVY[2:]):
        arguments = "-t", "offcpu", "--frames", view, "-p", process.pid, "-d", 0.3
        samples = start_recorder(*arguments).finish().pprof.samples
        assert managed(max(samples, key=lambda sample: sample.values[-1])) == expected
