"""PHP's frames, against the workloads' own source and PHP's own backtraces."""

import itertools
import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from support.interpreters import counts_under, patched_copy, php_settings
from support.known_calls import Verdict, has_marker, line_of, managed, names
from support.programs import wait_until
from support.web_services import free_port
from support.workloads import SOURCES

PHP = "[php]"
SCRIPTS = SOURCES / "php"

# From 8.4, a closure's name says where it is.
BUILT_INS = {
    "array_map": ["Shop\\Cart::Shop\\{closure}", "Shop\\Cart::{closure:Shop\\Cart::total():30}"]
}

PAGE = """<?php{blank}
class Page{n} {{
    function work{n}() {{ for ($i = 0; $i < 200000; $i++); }}
}}
"""

ROUTER = """<?php
function call0() { (new Page0)->work0(); }
function call1() { (new Page1)->work1(); }
function call2() { (new Page2)->work2(); }
$n = $_GET['n'];
require __DIR__ . "/page$n.php";
"call$n"();
"""


@pytest.mark.statistical
@pytest.mark.parametrize("jit", [None, "off", "tracing", "function"])
def test_samples_have_exactly_the_workloads_frames(php, record, jit):
    recording = record(php.path, *php_settings(php, jit), SCRIPTS / "known.php", 1.5)
    entry = "php_execute_script" if php.version < "8.4" else "php_execute_script_ex"
    verdict = Verdict(recording.pprof, PHP, entry, "{main}", BUILT_INS)
    verdict.assert_exact(f"PHP {php.version}, JIT {jit}")

    assert f"found PHP {php.version} in " in recording.stderr
    for stack in (
        r"Shop\\Cart::build;Shop\\Cart::__construct;Shop\\tax",
        r"Shop\\Cart::total;array_map;(.*;)?zend_call_function;Shop\\Cart::.*closure.*;Shop\\tax",
        r"Shop\\aisle;Shop\\shelf;.*;zend_generator_resume;Shop\\prices;Shop\\tax",
        r"Shop\\ring;Shop\\large;Shop\\two",
    ):
        assert recording.folded.matching(r";{main};{include};Shop\\serve;" + stack).stacks, stack

    lines = verdict.lines_of("Shop\\tax")
    if jit in ("tracing", "function"):
        assert lines[""] > 0.9 * lines.total()
    else:
        assert (
            lines.most_common(1)[0][0].startswith("$sum = ($sum")
            and lines[""] < 0.05 * lines.total()
        )


@pytest.fixture
def park(php, start, start_recorder):
    """Gives the one stack of a process that was already asleep, and PHP's own backtrace."""

    def park_one(kind):
        target = start(php.path, "-n", SCRIPTS / "parked.php", kind, stdout=subprocess.PIPE)
        backtrace = json.loads(target.stdout.readline())
        profile = start_recorder("-t", "wall", "-p", target.pid, "-d", 0.3).finish().pprof
        return max(profile.samples, key=lambda sample: sample.values[-1]), backtrace

    return park_one


def test_a_parked_process_has_phps_own_stack(park):
    sample, backtrace = park("names")
    *callers, leaf, sleep = managed(sample, PHP)

    assert not has_marker(sample)
    assert (leaf.name, line_of(leaf).strip(), sleep.name) == ("Shop\\park", "sleep(600);", "sleep")
    assert callers[0].name == "{main}" and len(callers) == len(backtrace)
    for (caller, callee), call in zip(itertools.pairwise([*callers, leaf]), reversed(backtrace)):
        name = "::".join(filter(None, [call.get("class", "").split("\0")[0], call["function"]]))
        assert callee.name == name.replace("eval", "{eval}")

        # PHP gives this built-in function the place of its own caller.
        place = {} if caller.name == "Closure::__invoke" else call
        assert (caller.file, caller.line) == (place.get("file", ""), place.get("line", 0))


def test_a_deep_stack_keeps_its_innermost_frames(park):
    sample, _ = park("deep")
    assert names(sample, PHP).count("Shop\\recurse") == 1022
    assert sample.frames[-1].name == "[truncated: PHP stack too deep]"


def test_a_fiber_is_whole_from_its_own_start(park):
    sample, _ = park("fiber")
    assert names(sample, PHP) == ("Shop\\in_fiber", "Shop\\park", "sleep") and not has_marker(
        sample
    )


def test_memory_that_requests_reuse_never_gives_a_stale_name(php, scratch, start, start_recorder):
    (scratch / "router.php").write_text(ROUTER)
    for n in range(3):
        (scratch / f"page{n}.php").write_text(PAGE.format(n=n, blank="\n" * (n == 2)))

    address = f"127.0.0.1:{free_port()}"
    log = scratch / "server.log"
    with log.open("w") as output:
        server = start(php.path, "-n", "-S", address, scratch / "router.php", stderr=output)
    wait_until(lambda: "started" in log.read_text(), "the server listens")

    recorder = start_recorder("-p", server.pid)
    for request in range(300):
        urllib.request.urlopen(f"http://{address}/?n={request % 3}").close()

    pairs = {
        (outer.name, inner.name, Path(inner.file).name, inner.start_line)
        for sample in recorder.stop().pprof.samples
        for outer, inner in itertools.pairwise(managed(sample, PHP))
        if "work" in inner.name
    }
    assert pairs == {
        (f"call{n}", f"Page{n}::work{n}", f"page{n}.php", 3 + n // 2) for n in range(3)
    }


@pytest.mark.statistical
def test_the_code_of_pcres_jit_is_not_taken_for_phps(php, record):
    settings = php_settings(php, "tracing")
    recording = record(php.path, *settings, SCRIPTS / "lifecycle.php", "matches")
    generated = recording.folded.matching(r"\[anonymous code\]$")

    assert counts_under(recording.pprof, PHP, "{main}", "matches") > 300
    assert generated.stacks and not generated.without(r"pcre|\[truncated").stacks


@pytest.mark.parametrize(
    "options, stack",
    [
        (["-t", "offcpu"], "nap;usleep;.*;entry_SYSCALL"),
        (["-e", "page-faults"], "touch_pages;str_repeat"),
        (["--probe", "tp:syscalls:sys_enter_getpid (stack)"], "ask;getmypid"),
    ],
)
def test_other_types_of_profile_have_the_frames(start_recorder, options, stack):
    command = "/usr/bin/php", "-n", SCRIPTS / "lifecycle.php", "events"
    folded = start_recorder(*options, "--", *command).finish().folded
    assert folded.matching(r";{main};events;" + stack).stacks


def test_an_unsupported_version_is_reported_once_and_has_no_frames(scratch, record):
    build = re.search(rb"API20\d{6},", Path("/usr/bin/php").read_bytes())[0]
    copy = patched_copy("/usr/bin/php", scratch, build, b"API20991231,")
    recording = record("sh", "-c", '"$@"; "$@"', "sh", copy, "-n", SCRIPTS / "known.php", 0.2)

    assert recording.stderr.count("whose frames smolder cannot read") == 1
    assert "unknown PHP version" in recording.stderr and "100.0% named" not in recording.stderr
    assert not any(names(sample, PHP) for sample in recording.pprof.samples)
