"""A profile in which the program's own code has no names says so, and gives the remedy."""
import re
import subprocess
from pathlib import Path

import pytest

from support.javascript import unsupported_node
from support.programs import run
from support.workloads import SOURCES

LOOPS = {
    "perl": ("-e", "$x = ($x * 31 + 1) % 1000003 while 1"),
    "luajit": ("-e", "local x = 0 while true do x = (x * 31 + 1) % 1000003 end"),
    "node": (SOURCES / "chain.js", 60),
    "java": (SOURCES / "Chain.java",),
    "python3": ("-c", "while True: sum(range(1000))"),
}


def share_and_remedy(text):
    found = re.search(r"; ([\d.]+)% named(?: \((.*?)\)(?:\n|\"))?", text)
    return float(found.group(1)), found.group(2)


def start_loop(start, program):
    process = start(f"/usr/bin/{program}", *LOOPS[program], stdout=subprocess.PIPE)
    if program == "java":
        assert b"warm" in process.stdout.readline()
    return process


@pytest.mark.parametrize(
    "program, remedy",
    [
        ("perl", "Perl code.*Devel::NYTProf"),
        ("luajit", "Lua code.*LUAJIT_USE_PERFTOOLS.*luajit -jp"),
    ],
)
def test_a_runtime_that_hides_its_program_is_named(start, start_recorder, program, remedy):
    recording = start_recorder("-d", 2, "-p", start_loop(start, program).pid).finish()
    share, advice = share_and_remedy(recording.stderr)

    print(f"figure: {program} is {share}% named ({advice})")
    assert share < 50 and re.search(remedy, advice)


def test_stripped_postgresql_is_told_to_get_its_symbols(start_recorder, scratch):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    run(*nobody, programs / "initdb", "-N", scratch / "data", cwd=scratch, check=True)
    query = "select count(distinct n % 9973) from generate_series(1, 3000000) n"
    server = [programs / "postgres", "--single", "-D", scratch / "data", "postgres"]

    recorder = start_recorder("--", "sh", "-c", f'echo "{query}" | "$@"', "sh", *nobody, *server)
    share, advice = share_and_remedy(recorder.finish().stderr)

    print(f"figure: PostgreSQL is {share}% named ({advice})")
    assert share < 90 and re.search("in postgres, which lacks symbols: .*debuginfod", advice)


@pytest.mark.statistical
@pytest.mark.parametrize("program, language", [("java", "Java"), ("node", "JavaScript")])
def test_a_supported_jit_needs_no_flag(start, start_recorder, smolder, program, language):
    pid = start_loop(start, program).pid
    assert share_and_remedy(start_recorder("-d", 2, "-p", pid).finish().stderr)[0] > 80

    table = run(smolder, "doctor", "-p", pid, check=True).stdout
    assert re.search(rf"^ok +runtime +{language} \S.* its frames were read$", table, re.M)
    assert f"{language} code needs no perf map" in table
    assert ("-XX:+DebugNonSafepoints" in table) == (program == "java")


@pytest.mark.statistical
def test_the_remedy_for_an_unsupported_node_works(start, start_recorder, scratch):
    command = unsupported_node("/usr/bin/node", scratch)
    node = start(*command, *LOOPS["node"], cwd=scratch)
    share, advice = share_and_remedy(start_recorder("-d", 2, "-p", node.pid).finish().stderr)
    node.kill()
    assert share < 50 and re.search("JavaScript code.*--perf-basic-prof", advice)

    flags = "--perf-basic-prof", "--interpreted-frames-native-stack"
    node = start(*command, *flags, *LOOPS["node"], cwd=scratch)
    recording = start_recorder("-d", 2, "-p", node.pid).finish()
    Path(f"/tmp/perf-{node.pid}.map").unlink()
    assert share_and_remedy(recording.stderr)[0] > 50


@pytest.mark.statistical
def test_a_stripped_python_counts_as_named(start, start_recorder):
    recording = start_recorder("-d", 2, "-p", start_loop(start, "python3").pid).finish()
    assert share_and_remedy(recording.stderr)[0] > 80


def test_the_daemon_says_it_in_its_status_its_tables_and_its_pages(start, start_daemon, workload):
    stripped = start(workload("chain.c", "-s", name="stripped"), 60)
    named = start(workload("chain.c"), 60)
    daemon = start_daemon("--pid", f"{stripped.pid},{named.pid}")
    daemon.get("/profile?seconds=1")

    status = daemon.status()
    assert 0 < status["named"]["share"] < 1 and 0 < status["named_samples"] < status["samples"]
    assert "is in stripped, which lacks symbols" in status["named"]["remedy"]

    for form in "format=text", "format=html", "format=text&from=now-1h":
        share, advice = share_and_remedy(daemon.get(f"/profile?comm=stripped&{form}").decode())
        assert share == 0 and advice.startswith("100% is in stripped")
        assert share_and_remedy(daemon.get(f"/profile?comm=chain&{form}").decode())[0] > 80
