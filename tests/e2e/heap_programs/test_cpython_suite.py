"""CPython's own tests of threads, fork and subprocess, under `smolder record`."""
import ast
import functools
from pathlib import Path
from xml.etree import ElementTree

from support.heap_programs import assert_whole, record_memory, size, with_interval
from support.programs import run
from support.python_frames import python_frames

TESTS = "/usr/lib/python3.11/test/"


def regrtest(scratch):
    """Its own directory has its pid for a name, which another PID namespace may have too."""
    return "/usr/bin/python3", "-B", "-m", "test", "--tempdir", scratch


def run_modules(smolder, scratch, interval, *modules):
    """Asserts that they pass, and returns the samples of what they allocated."""
    report = scratch / "report.xml"
    # Most of their time is sleep, so each has a process of its own.
    command = *regrtest(scratch), f"-j{len(modules)}", "-W", "--junit-xml", report, *modules
    profile, result = record_memory(
        smolder, scratch, "alloc", "--", *command, cwd=scratch, env=with_interval(interval)
    )

    # A module that crashes reports nothing.
    suites = ElementTree.parse(report).findall("testsuite")
    assert len(suites) == len(modules), result.stdout + result.stderr

    cases = [case for suite in suites for case in suite]
    failed = [case.get("name") for case in cases if {"failure", "error"} & {x.tag for x in case}]
    skipped = [case for case in cases if case.find("skipped") is not None]
    print(f"figure: of {len(cases)} tests, {len(skipped)} are skipped and {len(failed)} fail")
    assert len(skipped) < len(cases) / 4
    assert failed or result.returncode == 0, result.stdout + result.stderr
    for name in failed:
        assert fails_without_the_shim(scratch, name), result.stdout + result.stderr

    assert_whole(profile.samples)
    assert_lines_match_the_source(profile.samples)
    return profile.samples


def fails_without_the_shim(scratch, name):
    module = name.split(".")[1]
    return "FAILURE" in run(*regrtest(scratch), "-m", name, module, cwd=scratch).stdout


@functools.cache
def definitions_in(path):
    """The name and the lines of each function and class, from the syntax tree."""
    return [
        (node.name, range(min(x.lineno for x in [node, *node.decorator_list]), node.end_lineno + 1))
        for node in ast.walk(ast.parse(Path(path).read_bytes()))
        if isinstance(node, (ast.FunctionDef, ast.ClassDef))
    ]


def assert_lines_match_the_source(samples):
    # The instructions that make a function's cells have no line.
    frames = {
        (frame.file, frame.name.split(".")[-1], frame.line or frame.start_line)
        for sample in samples
        for frame in python_frames(sample)
        if frame.file.startswith(TESTS) and ".test_" in frame.name and frame.name[-1] != ">"
    }
    print(f"figure: {len(frames)} lines of tests have samples")
    assert frames

    for path, name, line in frames:
        assert name in [own for own, lines in definitions_in(path) if line in lines], (path, line)


def with_frame(samples, file, name):
    return [
        sample
        for sample in samples
        if any(x.name == name and x.file.endswith(file) for x in python_frames(sample))
    ]


def pids(samples):
    return {sample.labels["pid"] for sample in samples}


def test_threads(smolder, scratch):
    modules = "test_thread test_threading test_threading_local test_threadsignals".split()
    samples = run_modules(smolder, scratch, 16384, *modules, "test_threadedtempfile")

    # Python starts each of these threads in the same function.
    threaded = with_frame(samples, "/threading.py", "Thread._bootstrap_inner")
    rooted = [sample for sample in threaded if sample.frames[-1].name.lstrip("_")[:5] == "clone"]
    assert size(with_frame(threaded, "/test_threadedtempfile.py", "TempFileGreedy.run")) > 0
    assert size(rooted) >= 0.99 * size(threaded)


def test_fork(smolder, scratch):
    samples = run_modules(smolder, scratch, 1024, "test_fork1", "test_wait3", "test_wait4")

    # Only the child of a fork runs this. There are six, but the collector thins small stacks out
    # while the modules are being imported.
    children = with_frame(samples, "/threading.py", "_after_fork")
    children = with_frame(children, "/fork_wait.py", "ForkWait.test_wait")
    assert 2 <= len(pids(children)) <= 6
    assert not pids(children) & pids(with_frame(samples, "/fork_wait.py", "ForkWait.setUp"))


def test_subprocess(smolder, scratch):
    samples = run_modules(smolder, scratch, 65536, "test_subprocess")

    # Each Python that it starts inherits the shim, and allocates many intervals' worth.
    print(f"figure: {len(pids(samples))} processes have samples")
    assert len(pids(samples)) > 200
