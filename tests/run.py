"""Runs cmocka programs and then pytest, and ends with one line that counts both.

Usage: run.py [UNIT_PROGRAM]... (-- PYTEST_ARGUMENT...)...

Each group of arguments is a pytest of its own. They run at once, and are shown one after another.
"""
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

NOTHING_SELECTED = 5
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


def run_unit(program: str, tally: "Counter[str]") -> None:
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

    print(f"{program} {'.' * passed}{'F' * failed}", flush=True)
    tally.update(passed=passed, failed=failed)


def run_pytest(arguments: "list[str]", is_shown_live: bool) -> "tuple[Counter[str], str]":
    tally: "Counter[str]" = Counter()
    needs_root = any(argument.startswith(PRIVILEGED_SUITES) for argument in arguments)
    if needs_root and os.geteuid() != 0:
        return Counter(failed=1), "The end-to-end tests load BPF programs. Run them with sudo.\n"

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
            tally["failed" if tags & {"failure", "error"} else outcome] += 1

    if result.returncode not in (0, NOTHING_SELECTED) and tally["failed"] == 0:
        tally.update(failed=1)
    return tally, result.stdout or ""


def main() -> int:
    groups: "list[list[str]]" = [[]]
    for argument in sys.argv[1:]:
        if argument == "--":
            groups.append([])
        else:
            groups[-1].append(argument)

    units, *selections = groups
    tally: "Counter[str]" = Counter()
    for program in units:
        run_unit(program, tally)

    with ThreadPoolExecutor(len(selections)) as pool:
        results = list(pool.map(run_pytest, selections, (s is selections[0] for s in selections)))
    for part, output in results:
        print(output, end="")
        tally.update(part)
    if not any(part for part, _ in results):
        tally.update(failed=1)

    print(f"{tally['passed']} passed, {tally['failed']} failed, {tally['skipped']} skipped")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
