"""Runs cmocka programs and then pytest, and ends with one line that counts both.

Usage: run.py [UNIT_PROGRAM]... -- PYTEST_ARGUMENT...
"""
import os
import subprocess
import sys
import tempfile
from collections import Counter
from xml.etree import ElementTree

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


def run_pytest(arguments: "list[str]", tally: "Counter[str]") -> None:
    needs_root = any(argument.startswith("tests/e2e") for argument in arguments)
    if needs_root and os.geteuid() != 0:
        print("The end-to-end tests load BPF programs. Run them with sudo.")
        tally.update(failed=1)
        return

    with tempfile.NamedTemporaryFile(suffix=".xml") as report:
        command = [sys.executable, "-B", "-m", "pytest", f"--junitxml={report.name}", *arguments]
        status = subprocess.call(NAMESPACE + command if needs_root else command)
        cases = ElementTree.parse(report).iter("testcase") if os.path.getsize(report.name) else []

        for case in cases:
            tags = {child.tag for child in case}
            outcome = "skipped" if "skipped" in tags else "passed"
            tally["failed" if tags & {"failure", "error"} else outcome] += 1

    if status != 0 and tally["failed"] == 0:
        tally.update(failed=1)


def main() -> int:
    divider = sys.argv.index("--")
    tally: "Counter[str]" = Counter()

    for program in sys.argv[1:divider]:
        run_unit(program, tally)
    run_pytest(sys.argv[divider + 1 :], tally)

    print(f"{tally['passed']} passed, {tally['failed']} failed, {tally['skipped']} skipped")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
