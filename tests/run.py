"""Runs cmocka programs and then pytest, and ends with one line that counts both.

Usage: run.py [UNIT_PROGRAM]... (-- PYTEST_ARGUMENT...)...

Each group of arguments is a pytest of its own. They run at once, and are shown one after another.

A test that is marked as statistical can fail when a virtual machine's host stalls a CPU. If only
a few of those fail an assertion, with no sign of a crash (see conftest.py), they are run once more
with nothing beside them, and the last lines name them. No other failure gets a second try.
"""
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from xml.etree import ElementTree

NOTHING_SELECTED = 5
SECOND_TRY_LIMIT = 8
SECOND_TRY = "properties/property[@name='second try']"
PRIVILEGED_SUITES = "tests/e2e", "tests/soak", "tests/threads"

# In a PID namespace of its own, a host-wide profile sees only what the tests started, and nothing
# outlives them. The shell is there to be the namespace's init, which has to reap orphans.
NAMESPACE = [
    "unshare",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
    "sh",
    "-c",
    '"$@"; exit $?',
    "sh",
]


def run_unit(program: str) -> "Counter[str]":
    result = subprocess.run(
        [program],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
    )
    lines = result.stdout.splitlines()
    passed = sum(line.startswith("ok ") for line in lines)
    failed = sum(line.startswith("not ok ") for line in lines)

    # A sanitizer's report comes with no failing case.
    if result.returncode != 0 or passed == 0:
        failed = max(failed, 1)
        print(result.stdout)

    print(f"{program} {'.' * passed}{'F' * failed}\n", end="", flush=True)
    return Counter(passed=passed, failed=failed)


class Outcome(NamedTuple):
    counts: "Counter[str]"
    output: str
    failures: "list[str]"
    # Those of the failures that may have a second try.
    doubtful: "list[str]"


def run_pytest(arguments: "list[str]", is_shown_live: bool) -> Outcome:
    counts: "Counter[str]" = Counter()
    failures = []
    doubtful = []
    needs_root = any(argument.startswith(PRIVILEGED_SUITES) for argument in arguments)
    if needs_root and os.geteuid() != 0:
        advice = "The end-to-end tests load BPF programs. Run them with sudo.\n"
        return Outcome(Counter(failed=1), advice, [], [])

    with tempfile.NamedTemporaryFile(suffix=".xml") as report:
        command = [sys.executable, "-B", "-m", "pytest", f"--junitxml={report.name}", *arguments]
        result = subprocess.run(
            NAMESPACE + command if needs_root else command,
            stdout=None if is_shown_live else subprocess.PIPE,
            text=True,
            errors="replace",
        )
        cases = ElementTree.parse(report).iter("testcase") if os.path.getsize(report.name) else []

        for case in cases:
            tags = {child.tag for child in case}
            outcome = "skipped" if "skipped" in tags else "passed"
            counts["failed" if tags & {"failure", "error"} else outcome] += 1
            if tags & {"failure", "error"} and case.get("classname"):
                path = case.attrib["classname"].replace(".", "/")
                failures.append(f"tests/{path}.py::{case.attrib['name']}")
                if "error" not in tags and case.find(SECOND_TRY) is not None:
                    doubtful.append(failures[-1])

    if result.returncode not in (0, NOTHING_SELECTED) and counts["failed"] == 0:
        counts.update(failed=1)

    # A test that fails again while it is cleaned up is listed twice.
    doubtful = [name for name in doubtful if failures.count(name) == 1]
    return Outcome(counts, result.stdout or "", failures, doubtful)


def try_again(failures: "list[str]", counts: "Counter[str]") -> None:
    if not 0 < len(failures) <= SECOND_TRY_LIMIT:
        return

    second = run_pytest(failures, True)
    counts.update(passed=second.counts["passed"], failed=-second.counts["passed"])
    for name in failures:
        if second.counts["passed"] and name not in second.failures:
            print(f"passed only at the second try: {name}")


def main() -> int:
    groups: "list[list[str]]" = [[]]
    for argument in sys.argv[1:]:
        if argument == "--":
            groups.append([])
        else:
            groups[-1].append(argument)

    units, *selections = groups
    counts: "Counter[str]" = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for unit_counts in pool.map(run_unit, units):
            counts.update(unit_counts)

    with ThreadPoolExecutor(max(len(selections), 1)) as pool:
        results = list(pool.map(run_pytest, selections, (s is selections[0] for s in selections)))
    for result in results:
        print(result.output, end="", flush=True)
        counts.update(result.counts)
    if results and not any(result.counts for result in results):
        counts.update(failed=1)
    try_again([name for result in results for name in result.doubtful], counts)

    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
