"""Ruby's frames, against the workloads' own source and Ruby's own backtraces."""

import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.interpreters import counts_under, patched_copy
from support.known_calls import Verdict, has_marker, managed, names
from support.programs import run
from support.workloads import SOURCES

RUBY = "[ruby]"
SCRIPTS = SOURCES / "ruby"
LIFECYCLE = "--disable-gems", SCRIPTS / "lifecycle.rb"

BUILT_INS = {
    "Class#new": ["Cart#initialize", "BasicObject#initialize"],
    "Array#each": ["block in Cart#total"],
    "Enumerable#map": ["Range#each"],
    "Range#each": ["block in Shop::Till#audit"],
}

PARKED = {
    "names": r"Logging#save;Ledger#save;Array#each;block in Ledger#save;Array#each;"
    r"block \(2 levels\) in Ledger#save;Audit#check;block \(3 levels\) in Ledger#save;Ledger#合計;"
    r"Ledger\.close;Audit\.open;block in Ledger\.close;Kernel#sleep",
    "alias": r"Ledger#original;rescue in Ledger#original;Thread::Queue#pop",
    "late": r"Late#wait;unnamed;Kernel#sleep",
    "long": r"Object#long;Kernel#sleep",
    "bytes": r"Object#bytes..;Kernel#sleep",
    "links": ";".join(f"Ledger#link{n}" for n in range(41)) + ";Kernel#sleep",
    "eval": r"Ledger#evaluate;Kernel#eval;Ledger#evaluate;Array#each;block in Ledger#evaluate;"
    r"Kernel#sleep",
    "fiber": r"^block \(2 levels\) in <main>;Object#in_fiber;Kernel#sleep",
}


def library_of(ruby):
    return re.search(r"libruby\S* => (/\S+)", run("ldd", ruby.path).stdout)[1]


def jit_flags(ruby):
    """conda-forge's 3.2 is built without YJIT."""
    return ["--yjit"] * ("+YJIT" in run(ruby.path, "--yjit", "-v").stdout)


def judge(ruby, record, *flags, environment=()):
    script = SCRIPTS / "known.rb"
    recording = record("env", *environment, ruby.path, "--disable-gems", *flags, script, 1.5)
    verdict = Verdict(recording.pprof, RUBY, "ruby_run_node", "<main>", BUILT_INS)
    verdict.assert_exact(" ".join(["Ruby", ruby.version, *flags]))

    for leaf in "Cart#initialize", "block in Cart#total", "Cart#discount":
        assert any(stack[-2:] == (leaf, "Pricing#tax") for stack in verdict.exact)
    assert any(stack[-2:] == ("Shop::Till#large", "Shop::Till#two") for stack in verdict.exact)
    return recording, verdict.lines_of("Pricing#tax")


@pytest.mark.statistical
def test_a_stripped_interpreter_has_exactly_the_workloads_frames(ruby, scratch, record):
    library = shutil.copy(library_of(ruby), scratch)
    run("strip", library, check=True)
    libraries = f"LD_LIBRARY_PATH={Path(library_of(ruby)).parent}"
    recording, lines = judge(ruby, record, environment=[f"LD_PRELOAD={library}", libraries])

    assert f"found Ruby {ruby.version} in {library}: supported" in recording.stderr
    assert lines.most_common(1)[0][0].startswith("sum = (sum * 31") and not lines[""]
    assert recording.folded.matching(
        r";Array#each;.*rb_ary_each;rb_yield;block in Cart#total;"
    ).stacks


@pytest.mark.statistical
def test_yjit_has_the_same_frames_and_no_line_in_the_leaf(ruby, record):
    recording, lines = judge(ruby, record, *jit_flags(ruby))

    assert (lines[""] > 0.9 * lines.total()) == bool(jit_flags(ruby))
    if run("nm", library_of(ruby)).stdout:
        order = (
            r";Enumerable#map;.*enum_collect;.*;Range#each;range_each;.*;block in Shop::Till#audit"
        )
        assert recording.folded.matching(order).stacks


def test_threads_that_were_already_parked_have_rubys_own_stacks(ruby, start, start_recorder):
    script = SCRIPTS / "parked.rb"
    target = start(ruby.path, script, stdout=subprocess.PIPE)
    own_lines = json.loads(target.stdout.readline())
    profile = start_recorder("-t", "wall", "-p", target.pid, "-d", 0.3).finish().pprof
    samples = {sample.labels["thread"]: sample for sample in profile.samples}

    for thread, pattern in PARKED.items():
        assert re.search(f"{pattern}$", ";".join(names(samples[thread], RUBY))), thread
        assert not has_marker(samples[thread])

    # Ruby gives a C function its caller's line, and from 3.4 merges a rescue into its method.
    for thread in "names", "late", "long", "fiber", "sort":
        lines = [
            frame.line for frame in managed(samples[thread], RUBY) if frame.file == str(script)
        ]
        assert [*dict.fromkeys(lines)] == [*dict.fromkeys(own_lines[thread])]

    deep = [frame.name for frame in samples["deep"].frames]
    assert deep.count("Object#recurse") == 1023 and deep[-1] == "[truncated: Ruby stack too deep]"
    assert managed(samples["long"], RUBY)[-2].start_line == 1000


@pytest.mark.statistical
def test_forked_workers_have_frames_from_their_first_sample(ruby, record):
    profile = record(ruby.path, *jit_flags(ruby), *LIFECYCLE, "forks").pprof
    parent = min(profile.label_values("pid"))

    # No one can read a page while the kernel is copying it for the worker.
    running = [
        sample
        for sample in profile.samples
        if parent != sample.labels["pid"] == sample.labels.get("tid")
        and not any(frame.name in ("do_exit", "do_wp_page") for frame in sample.frames)
    ]
    assert len({sample.labels["pid"] for sample in running}) == 20
    for sample in running:
        assert names(sample, RUBY)[:2] == ("<main>", "Object#forks"), sample
        assert sample.frames[-1].name == "_start", sample


@pytest.mark.statistical
@pytest.mark.parametrize("shares_threads", ["0", "1"])
def test_each_thread_and_fiber_has_only_its_own_frames(ruby, record, shares_threads):
    environment = {**os.environ, "RUBY_MN_THREADS": shares_threads}
    profile = record(ruby.path, *LIFECYCLE, "threads", env=environment).pprof
    roots = "Object#ping", "Object#pong", "Object#switch", "Object#spin", "Object#threads"

    assert all(counts_under(profile, RUBY, root) > 0 for root in roots[:4])
    assert all(len(set(names(sample, RUBY)) & set(roots)) <= 1 for sample in profile.samples)
    assert counts_under(profile, RUBY, "Object#count") > 0.6 * sum(
        s.values[0] for s in profile.samples
    )


def test_code_in_reused_memory_never_has_an_earlier_name(ruby, record):
    profile = record(ruby.path, *LIFECYCLE, "reloads").pprof
    pairs = {
        (outer.name, inner.name, inner.file, inner.line)
        for sample in profile.samples
        for outer, inner in itertools.pairwise(managed(sample, RUBY))
        if "#work" in inner.name or inner.name.startswith("work")
    }
    assert pairs == {
        (f"Object#call{n}", f"Page{n}#work{n}", f"page{n}.rb", n + 1) for n in range(5)
    }


def test_workers_that_define_different_classes_alike_keep_their_own_names(ruby, record):
    profile = record(ruby.path, *LIFECYCLE, "siblings").pprof
    methods = {
        (name, sample.labels["pid"])
        for sample in profile.samples
        for name in names(sample, RUBY)
        if name.endswith("work")
    }
    assert sorted(name for name, _ in methods) == [
        "Also#work",
        "Else#work",
        "Left#work",
        "More#work",
    ]


@pytest.mark.parametrize(
    "options, stack",
    [
        (["-t", "offcpu"], "Object#nap;Kernel#sleep;.*;entry_SYSCALL"),
        (["-e", "page-faults"], r"Object#touch;String#\*"),
        (
            ["--probe", "tp:syscalls:sys_enter_getpriority (stack)"],
            r"Object#ask;Process\.getpriority",
        ),
    ],
)
def test_other_types_of_profile_have_the_frames(start_recorder, options, stack):
    folded = start_recorder(*options, "--", "/usr/bin/ruby", *LIFECYCLE, "events").finish().folded
    assert folded.matching(f";Object#events;Integer#times;.*;block in Object#events;{stack}").stacks


def test_an_unsupported_version_is_reported_once_and_has_no_frames(scratch, record):
    library = next(Path("/usr/lib").glob("*/libruby-*.so.?.?"))
    version = run("/usr/bin/ruby", "-e", "print RUBY_VERSION").stdout
    copy = patched_copy(library, scratch, f"\0{version}\0".encode(), b"\0009.9.9\0")
    twice = "sh", "-c", '"$@"; "$@"', "sh", "env", f"LD_PRELOAD={copy}", "/usr/bin/ruby"
    recording = record(*twice, "--disable-gems", SCRIPTS / "known.rb", 0.2)

    assert recording.stderr.count("is Ruby 9.9.9, whose frames smolder cannot read") == 1
    assert "unknown Ruby version" in recording.stderr and "100.0% named" not in recording.stderr
    assert not any(names(sample, RUBY) for sample in recording.pprof.samples)
