"""Erlang's code has names only with a flag, which the summary and the doctor both give."""

import re
import subprocess
from pathlib import Path

import pytest

from support.programs import run

FLAG = "+JPperf map"
MODULE = """
-module(spin).
-export([main/0]).

main() -> io:nl(), loop().
loop() -> outer(), loop().
outer() -> 1 + inner(1000000, 1).
inner(0, X) -> X;
inner(N, X) -> inner(N - 1, (X * 31 + N) rem 1000003).
"""


@pytest.fixture
def observe(start, start_recorder, smolder, scratch):
    """Gives a recording of a busy Erlang node, and the doctor's table for it."""
    (scratch / "spin.erl").write_text(MODULE)
    run("erlc", "spin.erl", cwd=scratch, check=True)

    def observe_node(*flags):
        command = "erl", *flags, "-noinput", "-s", "spin", "main"
        node = start(*command, cwd=scratch, stdout=subprocess.PIPE)
        node.stdout.readline()
        try:
            recording = start_recorder("-d", 1, "-p", node.pid).finish()
            return recording, run(smolder, "doctor", "-p", node.pid, check=True).stdout
        finally:
            Path(f"/tmp/perf-{node.pid}.map").unlink(missing_ok=True)

    return observe_node


def share_named(recording):
    return float(re.search(r"; ([\d.]+)% named", recording.stderr).group(1))


def test_erlang_without_its_flag_is_told_the_flag(observe):
    recording, table = observe()

    assert share_named(recording) < 50
    assert f"is in Erlang code that has no names: start erl with {FLAG}" in recording.stderr
    assert re.search(r"^limited +runtime +Erlang in .*: its functions have no names", table, re.M)
    assert f"remedy: start erl with {FLAG}\n" in table


def test_the_flag_names_erlang_functions_and_their_callers(observe):
    recording, table = observe(*FLAG.split())

    assert share_named(recording) > 50 and FLAG not in recording.stderr + table
    assert re.search(r"^ok +runtime +Erlang in .*: its perf map names", table, re.M)
    profile = recording.folded
    chain = profile.matching(r";\$spin:loop/0;\$spin:outer/0;(\[inferred\];)?\$spin:inner/2")
    assert profile.share(chain) > 0.5, profile
